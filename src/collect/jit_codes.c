#include "collect/jit_codes.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

static const uint64_t FIRST_PAUSE_NS = 10 * NS_PER_MS;

static struct jit_process describe(const struct jit_codes *codes, pid_t pid)
{
    /* A recorded process's map is sought in profkit's own /tmp. */
    if (codes->is_replay)
        return (struct jit_process){getpid(), pid, geteuid()};
    struct proc_status status = {.inner_pid = pid, .effective_uid = geteuid()};
    proc_read_status(pid, &status);
    const uint64_t clock = proc_namespace(pid, "time");
    return (struct jit_process){pid, status.inner_pid, status.effective_uid, proc_start_time(pid),
                                clock && clock != proc_namespace(getpid(), "time")};
}

/* A child of a fork still maps its parent's file, which says nothing of what it does next. */
static int open_if_dump(const struct jit_code *code, pid_t pid, const struct proc_mapping *mapping)
{
    char name[32];
    snprintf(name, sizeof name, "/jit-%d.dump", code->inner_pid);
    return text_ends_with(mapping->path, name) ? file_cache_open_descriptor(pid, mapping) : -1;
}

static int find_in_space(struct jit_code *code, const struct process *process)
{
    int fd = -1;
    if (code->space_changes == process->space.changes)
        return fd;
    code->space_changes = process->space.changes;
    vector_for_each (module, &process->space.modules)
        if (fd < 0 && module->file && !module->file->image)
            fd = open_if_dump(code, process->pid,
                              &(struct proc_mapping){.start = module->start,
                                                     .end = module->end,
                                                     .inode = module->file->inode,
                                                     .path = module->file->path});
    return fd;
}

/* No sample ever lies in the file, so nothing else would have the map read again. */
static int find_by_polling(struct jit_code *code, const struct process *process)
{
    const uint64_t now_ns = clock_now_ns();
    if (now_ns < code->searched_ns + code->pause_ns)
        return -1;
    code->searched_ns = now_ns;
    code->pause_ns = 2 * code->pause_ns ?: FIRST_PAUSE_NS;
    AUTO_FREE char *maps = proc_read(process->threads.items[0]->tid, "maps");
    struct proc_mapping mapping;
    int fd = -1;
    for (char *at = maps; fd < 0 && at && proc_next_mapping(&at, &mapping);)
        if (mapping.is_executable)
            fd = open_if_dump(code, process->pid, &mapping);
    return fd;
}

const struct jit_code *jit_codes_find(struct jit_codes *codes, struct symbolizer *symbolizer,
                                      const struct process *process)
{
    struct map_entry *const known = map_insert(&codes->by_instance, process->instance);
    if (!known->value) {
        const struct jit_process jit = describe(codes, process->pid);
        vector_push(&codes->list, {symbolizer_jit(symbolizer, &jit, process->instance),
                                   jit.inner_pid ?: process->pid});
        known->value = codes->list.count;
    }
    struct jit_code *const code = &codes->list.items[known->value - 1];
    if (code->has_dump || codes->is_replay)
        return code;
    int fd = find_in_space(code, process);
    if (fd < 0 && process->space.is_polled)
        fd = find_by_polling(code, process);
    code->has_dump = fd >= 0;
    if (code->has_dump)
        symbolizer_set_jit_dump(symbolizer, code->id, fd);
    return code;
}

void jit_codes_clear(struct jit_codes *codes)
{
    map_deinit(&codes->by_instance);
    vector_deinit(&codes->list);
}
