#include "collect/import/recorded_tasks.h"

#include "profile/keys.h"

#include <stdio.h>

/* Of code. Each fork copies its parent's, so a small file could otherwise ask for any memory. */
enum { MOST_MAPPINGS_OF_PROCESS = 1 << 16, MOST_MAPPINGS = 1 << 25 };

struct thread *recorded_tasks_thread(struct recorded_tasks *tasks, pid_t pid, pid_t tid)
{
    struct thread *const thread = process_tree_add_thread(&tasks->tree, pid, tid, NULL);
    if (!*thread->name) {
        char name[THREAD_NAME_SIZE] = "swapper";
        if (tid)
            snprintf(name, sizeof name, ":%d", tid);
        process_tree_rename(thread, name);
    }
    return thread;
}

/* Ids are used again. */
static void forget_earlier(struct recorded_tasks *tasks, pid_t pid, pid_t tid)
{
    struct process_tree *const tree = &tasks->tree;
    struct thread *const thread = process_tree_thread(tree, tid);
    if (thread)
        process_tree_remove_thread(tree, thread);
    for (struct process *process; pid == tid && (process = process_tree_process(tree, pid));)
        process_tree_remove_thread(tree, process->threads.items[0]);
}

struct error *recorded_tasks_fork(struct recorded_tasks *tasks, struct perf_frame frame)
{
    const pid_t pid = (pid_t)cursor_u32(&frame.body);
    cursor_u32(&frame.body); /* the parent process */
    const pid_t tid = (pid_t)cursor_u32(&frame.body), creator_id = (pid_t)cursor_u32(&frame.body);
    /* perf makes these up for what already runs, and follows them with names and mappings. */
    if (frame.body.failed || frame.flags & PERF_RECORD_MISC_FORK_EXEC)
        return NULL;
    forget_earlier(tasks, pid, tid);
    const struct thread *const creator = process_tree_thread(&tasks->tree, creator_id);
    if (creator &&
        creator->process->space.modules.count * tasks->tree.processes.count > MOST_MAPPINGS)
        return error_new("it is too large: its processes have more than the limit of %d mappings",
                         MOST_MAPPINGS);
    process_tree_add_thread(&tasks->tree, pid, tid, creator);
    map_deinit(&tasks->labels);
    return NULL;
}

void recorded_tasks_exit(struct recorded_tasks *tasks, struct perf_frame frame)
{
    cursor_u64(&frame.body); /* the process and its parent */
    const struct thread *const thread =
        process_tree_thread(&tasks->tree, (pid_t)cursor_u32(&frame.body));
    if (frame.body.failed || !thread)
        return;
    struct ended_thread *const slot = &tasks->ended[tasks->ended_count % ENDED_THREADS_KEPT];
    const struct ended_thread oldest = *slot;
    *slot = (struct ended_thread){thread->tid, thread->ordinal};
    struct thread *const gone = process_tree_thread(&tasks->tree, oldest.tid);
    if (tasks->ended_count++ >= ENDED_THREADS_KEPT && gone && gone->ordinal == oldest.ordinal)
        process_tree_remove_thread(&tasks->tree, gone);
}

static bool was_launched(const struct perf_header *header)
{
    vector_for_each (event, &header->events)
        if (event->attributes.enable_on_exec)
            return true;
    return false;
}

void recorded_tasks_rename(struct recorded_tasks *tasks, struct perf_frame frame)
{
    const pid_t pid = (pid_t)cursor_u32(&frame.body), tid = (pid_t)cursor_u32(&frame.body);
    const char *const name = cursor_string(&frame.body);
    if (frame.body.failed)
        return;
    map_deinit(&tasks->labels);
    struct thread *const thread = process_tree_add_thread(&tasks->tree, pid, tid, NULL);
    if (!(frame.flags & PERF_RECORD_MISC_COMM_EXEC)) {
        process_tree_rename(thread, name);
        return;
    }
    process_tree_exec(&tasks->tree, thread->process, name);
    /* If another thread called exec, the main thread's exit was not this one's. */
    process_tree_thread(&tasks->tree, pid)->ordinal = tasks->tree.next_ordinal++;
    if (!tasks->command && was_launched(tasks->files.header)) {
        tasks->command = pid;
        profile_set_property(tasks->profile, PROPERTY_PID, "%d", pid);
        profile_set_property(tasks->profile, PROPERTY_PROCESS, "%s", name);
    }
}

struct error *recorded_tasks_map(struct recorded_tasks *tasks,
                                 const struct recorded_mapping *mapping)
{
    struct process *const process =
        recorded_tasks_thread(tasks, mapping->pid, mapping->tid)->process;
    if (process->space.modules.count >= MOST_MAPPINGS_OF_PROCESS)
        return error_new("it is too large: a process has more than the limit of %d mappings",
                         MOST_MAPPINGS_OF_PROCESS);
    struct mapped_file *const file = recorded_files_open(&tasks->files, mapping);
    address_space_insert(&process->space,
                         &(struct proc_mapping){mapping->start, mapping->end, mapping->file_offset},
                         file);
    if (file && tasks->command && mapping->pid == tasks->command &&
        !profile_property(tasks->profile, PROPERTY_PATH))
        profile_set_property(tasks->profile, PROPERTY_PATH, "%s", file->path);
    return NULL;
}

uint32_t recorded_tasks_labels(struct recorded_tasks *tasks, const struct thread *thread,
                               bool in_kernel)
{
    struct map_entry *const known =
        map_insert(&tasks->labels, map_pair(thread->ordinal, in_kernel));
    if (!known->value) {
        const struct profile_label labels[] = {
            {LABEL_PID, NULL, thread->process->pid},
            {LABEL_TID, NULL, thread->tid},
            {LABEL_THREAD, thread->name},
            {LABEL_PROCESS, *thread->process->name ? thread->process->name : thread->name},
            {LABEL_STATE, in_kernel ? STATE_KERNEL : STATE_RUNNING},
        };
        known->value = profile_intern_labels(tasks->profile, labels, COUNT_OF(labels));
    }
    return (uint32_t)known->value;
}

void recorded_tasks_deinit(struct recorded_tasks *tasks)
{
    process_tree_clear(&tasks->tree);
    recorded_files_deinit(&tasks->files, &tasks->tree.files);
    process_tree_deinit(&tasks->tree);
    map_deinit(&tasks->labels);
}
