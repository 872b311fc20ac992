#include "place/apply.h"

#include "base/clock.h"
#include "base/notice.h"
#include "base/text.h"
#include "place/page_mover.h"
#include "target/ptrace/thread_watch.h"

#include <errno.h>
#include <inttypes.h>

enum {
    /* The pause between sweeps doubles for as long as they find nothing to move. */
    SHORTEST_PAUSE_NS = 5 * NS_PER_MS,
    LONGEST_PAUSE_NS = 500 * NS_PER_MS,
    /* Such sweeps get one part in this many of the time; more when a new thread brings new pages.
     */
    IDLE_SWEEP_SHARE = 50,
    EAGER_SWEEP_SHARE = 4,
};

struct run {
    const struct placement *placement;
    struct nodes nodes;
    struct page_mover mover;
    bool is_verbose, has_new_thread;
    int bind_errnum;
    uint64_t swept_ns, pause_ns, idle_sweep_ns;
};

static bool moves_pages(const struct run *run)
{
    return run->nodes.count > 1 && run->placement->ranges.count;
}

/* A thread that the placement does not name must not inherit its creator's node. */
static void bind_thread(void *context, struct thread *thread)
{
    struct run *const run = context;
    run->has_new_thread = true;
    run->pause_ns = SHORTEST_PAUSE_NS;
    if (!run->nodes.count || (!run->placement->threads.count && !run->placement->distributes))
        return;
    uint64_t memory = 0;
    const struct node *const node = placement_memory_of(run->placement, thread->ordinal, &memory)
                                        ? nodes_of_memory(&run->nodes, memory)
                                        : NULL;
    if (!nodes_bind_thread(node, thread->tid) && errno != ESRCH)
        run->bind_errnum = errno;
    else if (run->is_verbose && node)
        notice("thread %" PRIu32 " (%d) runs on node %d", thread->ordinal, thread->tid, node->id);
}

static void sweep(struct run *run, const struct process_tree *tree)
{
    const uint64_t moved = run->mover.moved, cpu_before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    run->has_new_thread = false;
    map_for_each (entry, &tree->processes) {
        const struct process *const process = entry->pointer;
        page_mover_sweep(&run->mover, process->pid, vector_last(&process->threads)->tid);
    }
    run->swept_ns = clock_now_ns();
    const bool was_idle = moved == run->mover.moved;
    run->idle_sweep_ns = was_idle ? clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before : 0;
    run->pause_ns = was_idle ? MIN(2 * run->pause_ns, LONGEST_PAUSE_NS) : SHORTEST_PAUSE_NS;
}

static uint64_t tick(void *context, const struct process_tree *tree)
{
    struct run *const run = context;
    if (!moves_pages(run))
        return NS_PER_SECOND;
    const uint64_t share = run->has_new_thread ? EAGER_SWEEP_SHARE : IDLE_SWEEP_SHARE;
    const uint64_t due = run->swept_ns + MAX(run->pause_ns, share * run->idle_sweep_ns);
    const uint64_t now = clock_now_ns();
    if (now < due)
        return due - now;
    sweep(run, tree);
    return SHORTEST_PAUSE_NS;
}

static uint64_t count_memories(const struct placement *placement)
{
    uint64_t count = placement->memory_count;
    vector_for_each (thread, &placement->threads)
        count = MAX(count, thread->memory + 1);
    vector_for_each (range, &placement->ranges)
        count = MAX(count, range->memory + 1);
    return count;
}

static void tell_outcome(const struct run *run)
{
    const struct page_mover *const mover = &run->mover;
    if (run->bind_errnum)
        notice("not every thread could be bound: %s", strerror(run->bind_errnum));
    if (mover->errnum)
        notice("not every page could be moved: %s", strerror(mover->errnum));
    if (moves_pages(run) && !mover->has_met_range)
        notice("no range of the placement was seen mapped; was it made for this command?");
    if (run->is_verbose)
        notice("moved %" PRIu64 " pages; %" PRIu64 " stayed, being shared or part of a huge page",
               mover->moved, mover->stuck);
}

struct error *placement_apply(const struct placement *placement, struct launch *launch,
                              bool is_verbose)
{
    struct run run = {placement, .mover = {placement, &run.nodes}, .is_verbose = is_verbose};
    nodes_init(&run.nodes);
    const uint64_t memories = count_memories(placement);
    if (!run.nodes.count)
        notice("the kernel's NUMA interface is missing or denied, so nothing is placed");
    else if (memories > run.nodes.count)
        notice("the placement has %" PRIu64
               " memories but this machine has %zu node%s, so they wrap round",
               memories, run.nodes.count, text_plural(run.nodes.count));
    struct error *const error =
        thread_watch_run(launch, &(struct thread_watch_hooks){&run, bind_thread, tick});
    if (!error)
        tell_outcome(&run);
    page_mover_deinit(&run.mover);
    nodes_deinit(&run.nodes);
    return error;
}
