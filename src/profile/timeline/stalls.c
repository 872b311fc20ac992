#include "profile/timeline/stalls.h"

#include "base/clock.h"
#include "profile/columns_and_labels.h"
#include "profile/keys.h"
#include "profile/timeline/dwells.h"

enum {
    SHORTEST_RESOLUTIONS = 2,
    /* Stalls that take more than this part of the time are the rhythm. Only the far longer count.
     */
    RHYTHM_PART = 10,
    OUTSTANDING_FACTOR = 4,
};

static const uint64_t SHORTEST_NS = 10 * NS_PER_MS;

static uint64_t length_of(const struct stall *stall)
{
    return stall->to_ns - stall->from_ns;
}

static int compare_lengths(const void *left, const void *right)
{
    const struct stall *const a = left, *const b = right;
    return COMPARE(length_of(b), length_of(a)) ?: COMPARE(a->from_ns, b->from_ns);
}

/* Moves those of `found`, from a life of `life_ns`, that stand out. */
static void add_outstanding(struct stall_list *found, uint64_t life_ns, struct stall_list *out)
{
    uint64_t total_ns = 0;
    vector_for_each (stall, found)
        total_ns += length_of(stall);
    vector_sort(found, compare_lengths);
    vector_for_each (stall, found)
        if (total_ns <= life_ns / RHYTHM_PART || found->count == 1 ||
            length_of(stall) / OUTSTANDING_FACTOR >= length_of(&found->items[found->count / 2]))
            vector_push(out, *stall);
    found->count = 0;
}

static bool is_long_wait(const struct tracks *tracks, const struct timed_event *event,
                         uint64_t shortest_ns)
{
    return event->is_unbroken && event->span_ns >= shortest_ns &&
           tracks_facts(tracks, event)->state == TRACK_BLOCKED;
}

/* It runs now and then, and spends most of its life outside long waits. */
static bool is_usually_busy(const struct tracks *tracks, const struct thread_track *thread,
                            uint64_t shortest_ns)
{
    double waited_ns = 0, shown_ns = 0, running_ns = 0;
    vector_for_each (event, &thread->events) {
        const double amount_ns = (*event)->is_left_out ? 0 : (*event)->amount_ns;
        waited_ns += is_long_wait(tracks, *event, shortest_ns) ? amount_ns : 0;
        running_ns += tracks_facts(tracks, *event)->state == TRACK_RUNNING ? amount_ns : 0;
        shown_ns += amount_ns;
    }
    return running_ns >= (double)shortest_ns && 2 * waited_ns < shown_ns;
}

/* A busy thread comes or goes, or begins or ends a long wait. */
struct change {
    const char *program;
    uint64_t time_ns;
    int busy, waiting;
    const struct timed_event *wait;
};

struct change_list {
    struct change *items;
    size_t count, capacity;
};

static int compare_changes(const void *left, const void *right)
{
    const struct change *const a = left, *const b = right;
    return strcmp(a->program, b->program) ?: COMPARE(a->time_ns, b->time_ns);
}

static void list_changes(const struct tracks *tracks, uint64_t shortest_ns, struct change_list *out)
{
    vector_for_each (thread, &tracks->threads) {
        if (!is_usually_busy(tracks, thread, shortest_ns))
            continue;
        vector_push(out, {thread->process, thread->from_ns, .busy = 1});
        vector_push(out, {thread->process, thread->to_ns, .busy = -1});
        vector_for_each (event, &thread->events) {
            /* A wait for the first work interrupts nothing. */
            if ((*event)->is_left_out || !is_long_wait(tracks, *event, shortest_ns) ||
                (*event)->start_ns < thread->from_ns + shortest_ns)
                continue;
            vector_push(out, {thread->process, (*event)->start_ns, 0, 1, *event});
            vector_push(out, {thread->process, event_end_ns(*event), 0, -1});
        }
    }
    vector_sort(out, compare_changes);
}

/* The threads of all processes of one name count together, as a server's workers do. Three in four
 * are enough, since one may be the cause, and the sampling may miss another's wait. */
static void find_waiting(const struct tracks *tracks, const struct function_tree *tree,
                         uint64_t shortest_ns, struct stall_list *out)
{
    AUTO_FREE struct change_list changes = {0};
    AUTO_FREE struct stall_list found = {0};
    list_changes(tracks, shortest_ns, &changes);
    struct stall stall = {0};
    const struct timed_event *latest = NULL; /* to end, of the waits that have begun */
    int busy = 0, waiting = 0;
    uint64_t begun_ns = 0;
    vector_for_each (change, &changes) {
        begun_ns = busy ? begun_ns : change->time_ns;
        busy += change->busy;
        waiting += change->waiting;
        if (change->wait &&
            (waiting == 1 || !latest || event_end_ns(change->wait) > event_end_ns(latest)))
            latest = change->wait;
        const bool is_stalled = waiting > 0 && busy > 0 && 4 * waiting >= 3 * busy;
        if (is_stalled && !stall.event)
            stall = (struct stall){change->time_ns, .event = latest};
        if (is_stalled && (uint32_t)MIN(waiting, busy) > stall.waiting) {
            stall.waiting = (uint32_t)MIN(waiting, busy);
            stall.busy = (uint32_t)busy;
        }
        if (!is_stalled && stall.event) {
            stall.to_ns = change->time_ns;
            stall.node = tree->node_of_stack[stall.event->stack];
            if (length_of(&stall) >= shortest_ns)
                vector_push(&found, stall);
            stall.event = NULL;
        }
        if (!busy)
            add_outstanding(&found, change->time_ns - begun_ns, out);
    }
}

static void find_dwelling(const struct tracks *tracks, const struct function_tree *tree,
                          uint64_t shortest_ns, struct stall_list *out)
{
    AUTO_FREE struct slice_list slices = {0};
    AUTO_FREE struct dwell_list dwells = {0};
    AUTO_FREE struct stall_list found = {0};
    vector_for_each (thread, &tracks->threads) {
        if (!is_usually_busy(tracks, thread, shortest_ns))
            continue;
        slices_of_thread(tracks, thread, &slices);
        dwells_find_unusual(tree, &slices, tracks->profile->timeline.resolution_ns, shortest_ns,
                            &dwells);
        vector_for_each (dwell, &dwells)
            vector_push(&found, {dwell->from_ns, dwell->to_ns, 0, 0, dwell->event, dwell->node});
        add_outstanding(&found, time_between(thread->from_ns, thread->to_ns), out);
    }
}

/* Whether `stall` is only another view of `known`. */
static bool is_same(const struct stall *known, const struct stall *stall)
{
    const uint64_t shared_ns =
        time_between(MAX(known->from_ns, stall->from_ns), MIN(known->to_ns, stall->to_ns));
    return shared_ns > length_of(stall) / 2 && shared_ns > length_of(known) / 2;
}

/* A thread that ran says more about a stall than those that waited meanwhile, and all that waited
 * say more than one. */
static int rank_of(const struct tracks *tracks, const struct stall *stall)
{
    if (stall->waiting)
        return stall->waiting > 1 ? 2 : 0;
    return tracks_facts(tracks, stall->event)->state == TRACK_BLOCKED ? 1 : 3;
}

void stalls_find(const struct tracks *tracks, const struct function_tree *tree,
                 struct stall_list *out)
{
    /* What a command does once in each run would look like something that it goes back to. */
    if (tracks->profile->timeline.is_of_calls || profile_runs(tracks->profile) > 1 ||
        profile_property(tracks->profile, PROPERTY_HOLDERS))
        return;
    const uint64_t resolution_ns = tracks->profile->timeline.resolution_ns;
    const uint64_t shortest_ns =
        MAX(SHORTEST_NS,
            MIN(resolution_ns, TIMELINE_LATEST_NS / SHORTEST_RESOLUTIONS) * SHORTEST_RESOLUTIONS);
    AUTO_FREE struct stall_list all = {0};
    find_waiting(tracks, tree, MAX(SHORTEST_NS, resolution_ns), &all);
    find_dwelling(tracks, tree, shortest_ns, &all);
    vector_sort(&all, compare_lengths);
    vector_for_each (stall, &all) {
        size_t i = 0;
        while (i < out->count && !is_same(&out->items[i], stall))
            i++;
        if (i == out->count && out->count < MOST_STALLS)
            vector_push(out, *stall);
        else if (i < out->count && rank_of(tracks, stall) > rank_of(tracks, &out->items[i]))
            out->items[i] = *stall;
    }
    vector_sort(out, compare_lengths);
}
