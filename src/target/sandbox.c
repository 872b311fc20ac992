#include "target/sandbox.h"

#include "base/file.h"
#include "target/proc.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/stat.h>

struct confinement {
    uint64_t mode, filters; /* `filters` is 0 if they are not counted */
    bool may_add_filters;
    ino_t pid_space, mount_space;
};

static uint64_t field(const char *status, const char *label, int base)
{
    const char *const line = status ? strstr(status, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

static ino_t name_space(pid_t id, const char *kind)
{
    AUTO_FREE char *path = string_format("/proc/%d/ns/%s", id, kind);
    struct stat space;
    return stat(path, &space) == 0 ? space.st_ino : 0;
}

static struct confinement confinement_of(pid_t id)
{
    AUTO_FREE char *status = proc_read(id, "status");
    /* Adding a filter takes one of these two. The first cannot be undone. */
    const bool may_add_filters = !status || !strstr(status, "\nNoNewPrivs:\t0") ||
                                 field(status, "\nCapBnd:", 16) >> CAP_SYS_ADMIN & 1;
    return (struct confinement){field(status, "\nSeccomp:", 10),
                                field(status, "\nSeccomp_filters:", 10), may_add_filters,
                                name_space(id, "pid"), name_space(id, "mnt")};
}

enum sandbox sandbox_of(pid_t tid)
{
    const struct confinement target = confinement_of(tid);
    if (target.mode == SECCOMP_MODE_DISABLED)
        return SANDBOX_NONE;
    const struct confinement own = confinement_of(getpid());
    if (target.mode != own.mode || target.filters > own.filters)
        return SANDBOX_OWN;
    /* In a container whose processes cannot add filters, all have the one that it began with. */
    const bool is_inherited =
        !target.may_add_filters && !own.may_add_filters && target.pid_space == own.pid_space;
    if (!target.filters && !is_inherited)
        return SANDBOX_POSSIBLE;
    return target.mount_space == own.mount_space ? SANDBOX_NONE : SANDBOX_ALIKE;
}
