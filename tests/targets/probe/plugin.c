/* Loaded by loading.c. */
#include "probe/truth.h"

#include <dlfcn.h>
#include <unistd.h>

static int constructed;

PROBED void in_constructor(void)
{
    constructed++;
}

static __attribute__((constructor)) void construct(void)
{
    in_constructor();
    BARRIER();
}

PROBED int in_plugin(int value)
{
    BARRIER();
    return value + constructed;
}

/* dlsym goes by its return address. */
int plugin_main(int value)
{
    CHECK(dlsym(RTLD_NEXT, "getppid") == (void *)getppid && !dlsym(RTLD_NEXT, "in_plugin"));
    return in_plugin(value) + 1;
}
