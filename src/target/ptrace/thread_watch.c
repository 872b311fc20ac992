#include "target/ptrace/thread_watch.h"

#include "base/clock.h"
#include "base/notice.h"
#include "target/ptrace/core/core.h"
#include "target/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>

enum {
    TRACE_OPTIONS =
        PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC,
    LISTING_INTERVAL_NS = 5 * NS_PER_MS,
};

struct watch {
    struct process_tree tree;
    struct trace_core core;
};

static void add_thread(struct process_tree *tree, pid_t tid)
{
    struct proc_status status;
    if (!process_tree_thread(tree, tid) && proc_read_status(tid, &status) && status.state != 'Z')
        process_tree_add_thread(tree, status.pid, tid, NULL);
}

static void remove_thread(struct process_tree *tree, pid_t tid)
{
    struct thread *const thread = process_tree_thread(tree, tid);
    if (thread)
        process_tree_remove_thread(tree, thread);
}

static void on_stopped(void *context, struct tracee *tracee, const struct stop *stop)
{
    struct watch *const watch = context;
    add_thread(&watch->tree, tracee->tid);
    if (stop->child)
        add_thread(&watch->tree, stop->child->tid);
    trace_core_resume(&watch->core, tracee, stop->signal);
}

static void on_ending(void *context, struct tracee *tracee)
{
    remove_thread(&((struct watch *)context)->tree, tracee->tid);
}

/* Without ptrace. */
static void list_threads(struct process_tree *tree, pid_t root)
{
    AUTO_FREE struct pid_list processes = {0}, threads = {0}, ended = {0};
    vector_push(&processes, root);
    for (size_t i = 0; i < processes.count; i++) {
        proc_list_threads(processes.items[i], &threads);
        proc_list_children(processes.items[i], &processes);
    }
    vector_for_each (tid, &threads)
        add_thread(tree, *tid);
    map_for_each (entry, &tree->threads)
        if (kill((pid_t)entry->key, 0) != 0 && errno == ESRCH)
            vector_push(&ended, (pid_t)entry->key);
    vector_for_each (tid, &ended)
        remove_thread(tree, *tid);
}

/* Returns whether the command can be traced. */
static bool trace_launch(struct watch *watch, struct launch *launch)
{
    watch->core.policy = (struct trace_policy){.context = watch,
                                               .stopped = on_stopped,
                                               .ending = on_ending,
                                               .keeps_unannounced = true,
                                               .launch = launch};
    const int refusal = trace_core_seize(&watch->core, launch->pid, launch->pid, TRACE_OPTIONS);
    if (refusal)
        notice("cannot trace the command (%s): its threads are found a few milliseconds late, and "
               "short-lived ones may go uncounted",
               strerror(refusal));
    else
        trace_core_find(&watch->core, launch->pid)->stays_traced = true;
    return !refusal;
}

struct error *thread_watch_run(struct launch *launch, const struct thread_watch_hooks *hooks)
{
    struct watch watch = {.tree.hooks = {hooks->context, hooks->thread_started}};
    const bool is_traced = trace_launch(&watch, launch);
    add_thread(&watch.tree, launch->pid);
    launch_release(launch);
    while (!launch->has_ended) {
        const uint64_t asked_ns = hooks->tick(hooks->context, &watch.tree);
        const uint64_t wait_ns = is_traced ? asked_ns : MIN(asked_ns, LISTING_INTERVAL_NS);
        const uint64_t now_ns = clock_now_ns();
        const uint64_t expiry_ns = trace_core_expire(&watch.core, now_ns);
        if (!launch->has_ended)
            trace_core_sleep(MIN(expiry_ns, now_ns + MIN(wait_ns, UINT64_MAX - now_ns)));
        if (!launch->has_ended)
            launch_forward_signals(launch);
        trace_core_collect(&watch.core);
        if (!is_traced && !launch->has_ended)
            list_threads(&watch.tree, launch->pid);
    }
    trace_core_deinit(&watch.core);
    process_tree_deinit(&watch.tree);
    return launch_confirm(launch);
}
