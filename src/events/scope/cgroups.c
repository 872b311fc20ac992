#include "events/scope/cgroups.h"

#include "base/file.h"
#include "base/text.h"
#include "target/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* Where perf's controller is mounted: on version 1 if it is there, else on version 2. Or NULL. */
static char *find_mount(void)
{
    FILE *const mounts = setmntent("/proc/self/mounts", "re");
    char *found = NULL;
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        if ((text_equal(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event")) ||
            (text_equal(mount->mnt_type, "cgroup2") && !found)) {
            free(found);
            found = string_copy(mount->mnt_dir);
        }
    }
    if (mounts)
        endmntent(mounts);
    return found;
}

static int open_if_cgroup(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs system;
    if (fd >= 0 && (fstatfs(fd, &system) != 0 ||
                    (system.f_type != CGROUP2_SUPER_MAGIC && system.f_type != CGROUP_SUPER_MAGIC)))
        file_close(&fd);
    return fd;
}

struct error *cgroup_open(const char *path, int *fd)
{
    AUTO_FREE char *mount = find_mount();
    AUTO_FREE char *inside = string_format("%s/%s", mount ?: "", path);
    if (*path && ((*fd = open_if_cgroup(path)) >= 0 || (*fd = open_if_cgroup(inside)) >= 0))
        return NULL;
    return error_remedy(error_new("there is no cgroup '%s'", path),
                        "Give its directory, or its path as /proc/PID/cgroup shows it.");
}

static const char *path_of_process(struct cgroup_names *names, pid_t pid)
{
    AUTO_FREE char *text = proc_read(pid, "cgroup");
    const char *found = "";
    char *state = NULL;
    for (char *line = text ? strtok_r(text, "\n", &state) : NULL; line;
         line = strtok_r(NULL, "\n", &state)) {
        char *const path = strstr(line, ":/");
        if (!path)
            continue;
        *path = '\0';
        if (strstr(line, "perf_event"))
            return string_pool_intern(&names->paths, path + 1);
        if (text_equal(line, "0:"))
            found = string_pool_intern(&names->paths, path + 1);
    }
    return found;
}

/* A cgroup's id is the inode of its directory. */
static void learn_hierarchy(struct cgroup_names *names, char *mount)
{
    FTS *const walk =
        fts_open((char *[]){mount, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV | FTS_NOSTAT, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D)
            cgroup_names_add(names, entry->fts_ino,
                             entry->fts_level ? entry->fts_path + strlen(mount) : "/");
    if (walk)
        fts_close(walk);
}

static const char *discover(struct cgroup_names *names, uint64_t id, pid_t pid)
{
    const char *const present = path_of_process(names, pid);
    AUTO_FREE char *mount = find_mount();
    if (!mount)
        return present;
    AUTO_FREE char *directory = string_format("%s%s", mount, present);
    struct stat status;
    if (*present && stat(directory, &status) == 0 && status.st_ino == id)
        return present;
    learn_hierarchy(names, mount); /* the process has ended or moved */
    return map_pointer(&names->by_id, id) ?: "";
}

const char *cgroup_names_find(struct cgroup_names *names, uint64_t id, pid_t pid)
{
    if (!id || id == MAP_NO_KEY)
        return path_of_process(names, pid);
    if (!map_find(&names->by_id, id))
        cgroup_names_add(names, id, discover(names, id, pid));
    /* Until some controller is enabled below the root, perf takes every process to be there. */
    const char *const path = map_pointer(&names->by_id, id);
    const char *const present = text_equal(path, "/") ? path_of_process(names, pid) : "";
    return *present ? present : path;
}

void cgroup_names_add(struct cgroup_names *names, uint64_t id, const char *path)
{
    if (id != MAP_NO_KEY)
        map_insert(&names->by_id, id)->pointer = (void *)string_pool_intern(&names->paths, path);
}

void cgroup_names_deinit(struct cgroup_names *names)
{
    map_deinit(&names->by_id);
    string_pool_deinit(&names->paths);
    *names = (struct cgroup_names){0};
}
