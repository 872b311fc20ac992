#include "base/clock.h"
#include "profile/heap/heap_profile.h"
#include "profile/heap/reshape.h"
#include "profile/heap_keys.h"
#include "profile/merge.h"
#include "profile/pprof/pprof.h"
#include "unit.h"

#include <math.h>

enum { ACCOUNTS = 5, EVENTS = 3000 };

struct event {
    uint64_t time_ns;
    uint32_t account;
    double bytes; /* below zero for a free */
};

struct run {
    struct profile *profile;
    struct event events[EVENTS];
};

static void run_deinit(struct run *run)
{
    profile_destroy(run->profile);
}

static uint32_t labels_of(struct profile *profile, uint32_t account)
{
    return heap_profile_labels(profile, &(struct heap_owner){account + 1}, 8, 1);
}

/* Bursts and long pauses, with amounts that are not whole. Each account is a process. */
static void run_init(struct run *run, uint64_t seed)
{
    struct profile *const profile = run->profile = profile_create();
    heap_profile_begin(profile, 1);
    profile_set_property(profile, PROPERTY_TOOL, TOOL_HEAP);
    const uint32_t stack = profile_intern_stack(profile, 0, profile_intern_marker(profile, "[x]"));
    const uint64_t longest_gap_ns = UINT64_C(1) << (16 + random_below(&seed, 26));
    struct heap_amounts sums[ACCOUNTS] = {0};
    uint64_t now_ns = 1;
    for (struct event *event = run->events; event < run->events + EVENTS; event++) {
        const uint64_t later_ns =
            now_ns + 1 + (random_below(&seed, longest_gap_ns) >> random_below(&seed, 8));
        if (later_ns > heap_history_due_ns(&profile->heap))
            heap_history_end_step(&profile->heap, (struct heap_step){now_ns});
        now_ns = later_ns;
        const uint32_t account = (uint32_t)random_below(&seed, ACCOUNTS);
        const double bytes = random_below(&seed, 9) ? (double)random_below(&seed, 99999) / 7
                                                    : -sums[account].held_bytes;
        const struct heap_amounts change = {bytes > 0, fmax(bytes, 0), 0, bytes};
        *event = (struct event){now_ns, account, bytes};
        heap_amounts_add(&sums[account], change);
        heap_history_add(&profile->heap, stack, labels_of(profile, account), change);
        assert_in_range(profile->heap.steps.count, 0, HEAP_MOST_STEPS);
    }
    heap_history_end_step(&profile->heap, (struct heap_step){now_ns});
    profile->duration_ns = (int64_t)now_ns;
    for (uint32_t account = 0; account < ACCOUNTS; account++)
        heap_profile_add(profile, stack, labels_of(profile, account), sums[account], 0);
}

static uint32_t account_of(const struct profile *profile, uint32_t labels)
{
    return (uint32_t)profile_label_number(profile, labels, LABEL_PID) - 1;
}

static void assert_true_levels(const struct run *run, const struct profile *profile)
{
    const struct heap_history *const history = &profile->heap;
    double levels[ACCOUNTS] = {0}, truths[ACCOUNTS] = {0};
    size_t change = 0, event = 0;
    for (size_t step = 0; step < history->steps.count; step++) {
        for (; change < history->changes.count && history->changes.items[change].step == step;
             change++)
            levels[account_of(profile, history->changes.items[change].labels)] +=
                history->changes.items[change].amounts.held_bytes;
        for (; event < EVENTS && run->events[event].time_ns <= history->steps.items[step].end_ns;
             event++)
            truths[run->events[event].account] += run->events[event].bytes;
        for (size_t account = 0; account < ACCOUNTS; account++)
            assert_true(fabs(levels[account] - truths[account]) <= 0.51);
    }
    assert_int_equal(change, history->changes.count);
}

TEST(levels_stay_true_through_thinning_saving_and_compacting)
{
    for (uint64_t round = 0; round < 40; round++) {
        CLEANUP(run_deinit) struct run run;
        run_init(&run, round << 32);
        assert_true_levels(&run, run.profile);
        assert_int_equal(vector_last(&run.profile->heap.steps).end_ns, run.profile->duration_ns);
        if (run.profile->duration_ns > (int64_t)(4 * NS_PER_SECOND))
            assert_in_range(run.profile->heap.steps.count, HEAP_MOST_STEPS / 4, HEAP_MOST_STEPS);
        AUTO_FREE uint8_t *bytes = NULL;
        size_t size = 0;
        pprof_encode(run.profile, &bytes, &size);
        AUTO_PROFILE struct profile *again = NULL;
        assert_no_error(pprof_decode(bytes, size, &again));
        profile_keep_only(&again, NULL);
        assert_int_equal(again->heap.steps.count, run.profile->heap.steps.count);
        assert_true_levels(&run, again);
    }
}

TEST(a_range_has_what_was_allocated_in_it_and_what_was_held_at_its_end)
{
    for (uint64_t round = 0; round < 40; round++) {
        uint64_t seed = round << 32;
        CLEANUP(run_deinit) struct run run;
        run_init(&run, seed);
        const uint64_t length_ns = (uint64_t)run.profile->duration_ns;
        const uint64_t from_ns = random_below(&seed, length_ns);
        const uint64_t to_ns = from_ns + 1 + random_below(&seed, length_ns - from_ns);
        heap_cut(&run.profile, from_ns, to_ns);
        const uint64_t start_ns = profile_property_number(run.profile, PROPERTY_FROM_NS);
        const uint64_t end_ns = start_ns + (uint64_t)run.profile->duration_ns;
        assert_true(start_ns <= from_ns && to_ns <= end_ns);
        double allocated = 0, held = 0;
        for (const struct event *event = run.events;
             event < run.events + EVENTS && event->time_ns <= end_ns; event++) {
            allocated += event->time_ns > start_ns ? fmax(event->bytes, 0) : 0;
            held += event->bytes;
        }
        assert_true(fabs((double)profile_total(run.profile, HEAP_ALLOC_SPACE) - allocated) <
                    ACCOUNTS);
        assert_true(fabs((double)profile_total(run.profile, HEAP_INUSE_SPACE) - held) < ACCOUNTS);
        assert_true_levels(&run, run.profile);
    }
}

TEST(very_many_active_stacks_get_fewer_steps)
{
    CLEANUP(heap_history_deinit) struct heap_history history = {0};
    for (uint64_t step = 1; step <= 200; step++) {
        for (uint32_t stack = 1; stack <= 10000; stack++)
            heap_history_add(&history, stack, 0, (struct heap_amounts){1, 8, 1, 8});
        heap_history_end_step(&history, (struct heap_step){step * 2 * NS_PER_MS, step});
        assert_in_range(history.changes.count, 0, 1 << 19);
    }
    assert_int_equal(vector_last(&history.steps).highest_bytes, 200);
}

RUN_TESTS(cmocka_unit_test(levels_stay_true_through_thinning_saving_and_compacting),
          cmocka_unit_test(a_range_has_what_was_allocated_in_it_and_what_was_held_at_its_end),
          cmocka_unit_test(very_many_active_stacks_get_fewer_steps))
