#include "target/own_name.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The words of the command line lie in one row. */
void own_name_hide(const char *name)
{
    prctl(PR_SET_NAME, name);
    const int line = open("/proc/self/cmdline", O_RDONLY);
    char part[256];
    size_t size = 0;
    for (ssize_t more = 0; (more = read(line, part, sizeof part)) > 0;)
        size += (size_t)more;
    close(line);
    memset(program_invocation_name, 0, size);
    if (size > strlen(name))
        memcpy(program_invocation_name, name, strlen(name) + 1);
}
