#include "target/ptrace/thread_watch.h"

#include "base/clock.h"
#include "base/notice.h"
#include "target/ptrace/interrupted_call.h"
#include "target/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    TRACE_OPTIONS =
        PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC,
    LISTING_INTERVAL_NS = 5 * NS_PER_MS,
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

/* A traced thread is woken even by a signal that it ignores. */
static void deliver(pid_t tid, int signal)
{
    struct proc_status status;
    struct saved_registers saved;
    if (proc_read_status(tid, &status) && !(status.caught >> (signal - 1) & 1) &&
        saved_registers_read(tid, &saved))
        interrupted_call_repair(tid, &saved);
    ptrace(PTRACE_CONT, tid, NULL, (long)signal);
}

/* A new thread's first stop and its creator's event come in either order. */
static void handle_stop(struct process_tree *tree, pid_t tid, int status)
{
    const int event = status >> 16;
    unsigned long other = 0;
    add_thread(tree, tid);
    if (!event) {
        deliver(tid, WSTOPSIG(status));
        return;
    }
    if (event != PTRACE_EVENT_STOP && ptrace(PTRACE_GETEVENTMSG, tid, NULL, &other) == 0 &&
        (pid_t)other != tid)
        (event == PTRACE_EVENT_EXEC ? remove_thread : add_thread)(tree, (pid_t)other);
    const bool is_job_stop = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
    ptrace(is_job_stop ? PTRACE_LISTEN : PTRACE_CONT, tid, NULL, NULL);
}

static void handle_events(struct process_tree *tree, struct launch *launch)
{
    int status = 0;
    for (pid_t tid; !launch->has_ended && (tid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        if (WIFSTOPPED(status)) {
            handle_stop(tree, tid, status);
            continue;
        }
        remove_thread(tree, tid);
        if (tid == launch->pid)
            launch_record_end(launch, status);
    }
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

struct error *thread_watch_run(struct launch *launch, const struct thread_watch_hooks *hooks)
{
    struct pollfd signals = {signals_hold(), POLLIN};
    const bool is_traced = ptrace(PTRACE_SEIZE, launch->pid, NULL, (long)TRACE_OPTIONS) == 0;
    if (!is_traced)
        notice("cannot trace the command (%s): its threads are found a few milliseconds late, and "
               "short-lived ones may go uncounted",
               strerror(errno));
    struct process_tree tree = {.hooks = {hooks->context, hooks->thread_started}};
    add_thread(&tree, launch->pid);
    launch_release(launch);
    while (!launch->has_ended) {
        const uint64_t wait_ns = hooks->tick(hooks->context, &tree);
        const struct timespec timeout =
            clock_timespec(is_traced ? wait_ns : MIN(wait_ns, LISTING_INTERVAL_NS));
        ppoll(&signals, 1, &timeout, NULL);
        if (signals_poll())
            signals_forward(launch->pid);
        handle_events(&tree, launch);
        if (!is_traced && !launch->has_ended)
            list_threads(&tree, launch->pid);
    }
    process_tree_deinit(&tree);
    return launch_confirm(launch);
}
