#include "events/perf/cpus.h"

#include "base/file.h"
#include "base/text.h"
#include "target/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#define ONLINE_PATH "/sys/devices/system/cpu/online"
#define PMUS_PATH "/sys/bus/event_source/devices"

enum { MOST_CPUS = 1 << 16, LONGEST_LIST = 1 << 20 };

bool cpu_list_has(const struct cpu_list *list, int cpu)
{
    vector_for_each (member, list)
        if (*member == cpu)
            return true;
    return false;
}

/* Of the form "0-3,8". */
static void read_list(int fd, struct cpu_list *out)
{
    AUTO_FREE char *text = NULL;
    error_destroy(file_read_fd(fd, LONGEST_LIST, &text, NULL));
    for (char *at = text; at && *at >= '0' && *at <= '9'; at += *at == ',') {
        const long first = strtol(at, &at, 10);
        const long last = *at == '-' ? strtol(at + 1, &at, 10) : first;
        for (long cpu = first; cpu <= last && cpu < MOST_CPUS; cpu++)
            vector_push(out, (int)cpu);
    }
}

bool cpus_listed_online(struct cpu_list *out)
{
    AUTO_CLOSE int fd = open(ONLINE_PATH, O_RDONLY | O_CLOEXEC);
    read_list(fd, out);
    struct statfs system;
    return out->count && fstatfs(fd, &system) == 0 && system.f_type == SYSFS_MAGIC;
}

/* Only the PMUs of cores have a file "cpus"; the others call theirs "cpumask". */
static void add_if_core(struct core_kinds *kinds, const char *pmu)
{
    AUTO_FREE char *cpus_path = string_format(PMUS_PATH "/%s/cpus", pmu);
    AUTO_FREE char *type_path = string_format(PMUS_PATH "/%s/type", pmu);
    AUTO_CLOSE int fd = open(cpus_path, O_RDONLY | O_CLOEXEC);
    struct cpu_list cpus = {0};
    if (fd >= 0)
        read_list(fd, &cpus);
    if (cpus.count)
        vector_push(kinds, {string_copy(pmu), (uint32_t)proc_setting(type_path, -1), cpus});
}

static int compare_kinds(const void *left, const void *right)
{
    const struct core_kind *const a = left, *const b = right;
    return COMPARE(a->cpus.items[0], b->cpus.items[0]);
}

void core_kinds_read(struct core_kinds *out)
{
    *out = (struct core_kinds){0};
    DIR *const pmus = opendir(PMUS_PATH);
    if (!pmus)
        return;
    for (const struct dirent *entry; (entry = readdir(pmus));)
        add_if_core(out, entry->d_name);
    closedir(pmus);
    vector_sort(out, compare_kinds);
    if (out->count == 1)
        core_kinds_deinit(out);
}

void core_kinds_deinit(struct core_kinds *kinds)
{
    vector_for_each (kind, kinds) {
        free(kind->name);
        vector_deinit(&kind->cpus);
    }
    vector_deinit(kinds);
}
