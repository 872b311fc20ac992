#include "target/process_tree.h"

#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

/* Of threads' ids, in one search: some thread may be held meanwhile. */
enum { MOST_READINGS = 64 };

struct process *process_tree_process(const struct process_tree *tree, pid_t pid)
{
    return map_pointer(&tree->processes, (uint32_t)pid);
}

struct thread *process_tree_thread(const struct process_tree *tree, pid_t tid)
{
    return map_pointer(&tree->threads, (uint32_t)tid);
}

static uint64_t namespace_of(struct process *process)
{
    if (!process->pid_namespace)
        process->pid_namespace = proc_namespace(process->threads.items[0]->tid, "pid");
    return process->pid_namespace;
}

bool process_has_own_ids(struct process *process)
{
    static uint64_t own_namespace;
    own_namespace = own_namespace ?: proc_namespace(getpid(), "pid");
    return namespace_of(process) == own_namespace;
}

static struct thread *thread_with_inner_id(const struct process *process, pid_t inner_tid,
                                           size_t *readings_left)
{
    struct proc_status status;
    vector_for_each (thread, &process->threads) {
        if (!(*thread)->inner_tid && *readings_left) {
            --*readings_left;
            (*thread)->inner_tid =
                proc_read_status((*thread)->tid, &status) ? status.inner_tid ?: (*thread)->tid : -1;
        }
        if ((*thread)->inner_tid == inner_tid)
            return *thread;
    }
    return NULL;
}

struct thread *process_tree_thread_seen_by(const struct process_tree *tree, struct process *viewer,
                                           pid_t inner_tid)
{
    if (inner_tid <= 0)
        return NULL;
    if (process_has_own_ids(viewer))
        return process_tree_thread(tree, inner_tid);
    size_t readings_left = MOST_READINGS;
    struct thread *thread = thread_with_inner_id(viewer, inner_tid, &readings_left);
    map_for_each (entry, &tree->processes)
        if (!thread && readings_left && viewer->pid_namespace &&
            namespace_of(entry->pointer) == viewer->pid_namespace)
            thread = thread_with_inner_id(entry->pointer, inner_tid, &readings_left);
    return thread;
}

static void set_name(char to[THREAD_NAME_SIZE], const char *name)
{
    if (to != name)
        snprintf(to, THREAD_NAME_SIZE, "%.*s", THREAD_NAME_SIZE - 1, name);
}

static struct process *add_process(struct process_tree *tree, pid_t pid, pid_t parent,
                                   const char *name)
{
    struct process *const process = memory_zeroed(1, sizeof *process);
    *process = (struct process){.pid = pid, .parent = parent, .instance = ++tree->last_instance};
    set_name(process->name, name);
    map_insert(&tree->processes, (uint32_t)pid)->pointer = process;
    return process;
}

static struct thread *add_thread(struct process_tree *tree, struct process *process, pid_t tid,
                                 const char *name)
{
    struct thread *const thread = memory_zeroed(1, sizeof *thread);
    *thread = (struct thread){.tid = tid,
                              .ordinal = tree->next_ordinal++,
                              .process = process,
                              .index = process->threads.count};
    set_name(thread->name, name);
    vector_push(&process->threads, thread);
    process->newest_ordinal = thread->ordinal;
    map_insert(&tree->threads, (uint32_t)tid)->pointer = thread;
    if (tree->hooks.thread_started)
        tree->hooks.thread_started(tree->hooks.context, thread);
    return thread;
}

struct thread *process_tree_adopt_thread(struct process_tree *tree, pid_t tid,
                                         const struct proc_status *status)
{
    struct thread *const known = process_tree_thread(tree, tid);
    if (known || status->state == 'Z' || status->state == 'X' ||
        !process_tree_takes(tree, status->pid))
        return known;
    struct process *process = process_tree_process(tree, status->pid);
    if (!process) {
        process = add_process(tree, status->pid, status->parent, status->name);
        address_space_load(&process->space, &tree->files, tid);
    }
    return add_thread(tree, process, tid, status->name);
}

struct process *process_tree_adopt(struct process_tree *tree, pid_t pid)
{
    AUTO_FREE struct pid_list threads = {0};
    proc_list_threads(pid, &threads);
    struct proc_status status;
    vector_for_each (tid, &threads)
        if (!process_tree_thread(tree, *tid) && proc_read_status(*tid, &status))
            process_tree_adopt_thread(tree, *tid, &status);
    return process_tree_process(tree, pid);
}

struct thread *process_tree_add_thread(struct process_tree *tree, pid_t pid, pid_t tid,
                                       const struct thread *creator)
{
    struct thread *const known = process_tree_thread(tree, tid);
    if (known && known->process->pid == pid)
        return known;
    if (known) { /* its end was missed, and the id is in use again */
        creator = creator == known ? NULL : creator;
        process_tree_remove_thread(tree, known);
    }
    struct process *process = process_tree_process(tree, pid);
    if (!process) {
        process = add_process(tree, pid, creator ? creator->process->pid : 0,
                              creator ? creator->name : "");
        if (creator)
            address_space_copy(&process->space, &creator->process->space);
    }
    return add_thread(tree, process, tid, creator ? creator->name : process->name);
}

void process_tree_exec(struct process_tree *tree, struct process *process, const char *name)
{
    /* Whichever thread called exec is now the main thread, and the only one. */
    struct thread *const main_thread =
        process_tree_add_thread(tree, process->pid, process->pid, NULL);
    for (size_t i = process->threads.count; i-- > 0;)
        if (process->threads.items[i] != main_thread)
            process_tree_remove_thread(tree, process->threads.items[i]);
    address_space_deinit(&process->space);
    process->instance = ++tree->last_instance;
    process_tree_rename(main_thread, name);
    free(TAKE(main_thread->full_name));
}

void process_tree_set_full_name(struct thread *thread, const char *name, size_t size)
{
    if (thread->full_name && strncmp(thread->full_name, name, size) == 0)
        return;
    free(thread->full_name);
    thread->full_name = string_format("%.*s", (int)size, name);
}

void process_tree_rename(struct thread *thread, const char *name)
{
    set_name(thread->name, name);
    if (thread->tid == thread->process->pid)
        set_name(thread->process->name, name);
}

void process_tree_remove_thread(struct process_tree *tree, struct thread *thread)
{
    if (tree->hooks.thread_ending)
        tree->hooks.thread_ending(tree->hooks.context, thread);
    struct process *const process = thread->process;
    struct thread *const last = process->threads.items[--process->threads.count];
    process->threads.items[thread->index] = last;
    last->index = thread->index;
    map_remove(&tree->threads, (uint32_t)thread->tid);
    free(thread->full_name);
    free(thread->runtime_data);
    free(thread);
    if (process->threads.count)
        return;

    if (tree->hooks.process_ending)
        tree->hooks.process_ending(tree->hooks.context, process);
    map_remove(&tree->processes, (uint32_t)process->pid);
    if (process->runtime_data)
        tree->release_runtimes(process->runtime_data);
    address_space_deinit(&process->space);
    vector_deinit(&process->threads);
    free(process);
}

void process_tree_clear(struct process_tree *tree)
{
    AUTO_VECTOR(struct thread *) threads = {0};
    map_for_each (entry, &tree->threads)
        vector_push(&threads, entry->pointer);
    vector_for_each (thread, &threads)
        process_tree_remove_thread(tree, *thread);
}

void process_tree_deinit(struct process_tree *tree)
{
    process_tree_clear(tree);
    map_deinit(&tree->processes);
    map_deinit(&tree->threads);
    file_cache_deinit(&tree->files);
}
