/* V8, in a build for a CPU on which profkit does not know its frames. */
#include "image/dynamic.h"
#include "runtimes/v8/v8.h"

static bool claims(struct image *image)
{
    return image_find_export(image, "v8dbg_HeapObjectTag");
}

static void *decline(struct runtime_host *host)
{
    runtime_notice(host, "On " ARCH_NAME_IN_TEXT " JavaScript is shown as native frames. For their "
                         "names, run node with --perf-basic-prof.");
    return NULL;
}

const struct runtime_class v8_runtime = {"JavaScript", "[javascript]", claims, decline};
