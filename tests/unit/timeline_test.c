#include "base/clock.h"
#include "base/number.h"
#include "profile/keys.h"
#include "profile/pprof/pprof.h"
#include "profile/timeline/blame.h"
#include "profile/timeline/deadlocks.h"
#include "profile/timeline/reshape.h"
#include "profile/timeline/slices.h"
#include "profile/timeline/stalls.h"
#include "profile/timeline/thinning.h"
#include "profile/wait_keys.h"
#include "unit.h"

#include <math.h>

static const uint64_t MS = NS_PER_MS;

static struct profile *empty_profile(uint64_t duration_ms)
{
    struct profile *const profile = profile_create();
    profile_set_property(profile, PROPERTY_TOOL, "sample");
    profile_add_value_type(profile, VALUE_SAMPLES, "count");
    profile->default_value = profile_add_value_type(profile, VALUE_WALL, "nanoseconds");
    profile->period = (int64_t)(profile->timeline.resolution_ns = MS);
    profile->duration_ns = (int64_t)(duration_ms * MS);
    return profile;
}

/* "main" calls it. */
static uint32_t stack_of(struct profile *profile, const char *function)
{
    const uint32_t main = profile_intern_stack(profile, 0, profile_intern_marker(profile, "main"));
    return profile_intern_stack(profile, main, profile_intern_marker(profile, function));
}

/* A thread is blocked if it awaits an object. */
struct doing {
    int64_t tid;
    const char *function;
    int64_t awaited, held;
    const char *syscall;
};

static void add(struct profile *profile, struct doing doing, uint64_t from_ms, uint64_t length_ms)
{
    const struct profile_label labels[] = {
        {LABEL_PID, NULL, 1},
        {LABEL_TID, NULL, doing.tid},
        {LABEL_STATE, doing.awaited ? STATE_BLOCKED : STATE_RUNNING},
        {LABEL_SYSCALL, doing.syscall ?: "futex"},
        {LABEL_WAIT, WAIT_MUTEX},
        {LABEL_WAIT_ID, NULL, doing.awaited},
        {LABEL_HOLDS, NULL, doing.held}};
    const uint32_t stack = doing.function ? stack_of(profile, doing.function) : 0;
    const uint32_t id = profile_intern_labels(profile, labels, COUNT_OF(labels));
    vector_push(&profile->timeline.events, {from_ms * MS, length_ms * MS, stack, id,
                                            (float)(length_ms * MS), doing.awaited != 0});
    if (doing.held)
        return;
    int64_t *const values = profile_intern_sample(profile, stack, id);
    values[0] += (int64_t)length_ms;
    values[1] += (int64_t)(length_ms * MS);
}

static const char *leaf_name(const struct profile *profile, uint32_t stack)
{
    const struct profile_location *const location =
        &profile->locations.items[profile->stacks.items[stack].location];
    return stack ? profile->functions.items[location->lines[0].function].name : "";
}

static int64_t samples_of(const struct profile *profile, const char *function)
{
    int64_t count = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        if (text_equal(leaf_name(profile, profile->samples.items[i].stack), function))
            count += profile_sample_values(profile, i)[0];
    return count;
}

/* Two stacks take turns in step with the halving, and the second has three times the time. */
TEST(thinning_keeps_the_budget_the_totals_and_the_shares)
{
    enum { EVENTS = 3000000, LANES = 3 };
    struct timeline timeline = {MS};
    CLEANUP(thinning_deinit) struct thinning thinning = {&timeline};
    for (uint32_t lane = 0; lane < LANES; lane++)
        vector_push(&thinning.lane_of_labels, lane);
    const struct timed_event stall = {1000 * NS_PER_SECOND, 5 * NS_PER_SECOND, 9, 0, 5e9F, true};
    thinning_add(&thinning, stall, false);
    for (uint32_t i = 0; i < EVENTS; i++) {
        const struct timed_event event = {i * MS, MS, i % 2, i / 2 % LANES, i % 2 ? 3e5F : 1e5F};
        thinning_add(&thinning, event, false);
        assert_true(timeline.events.count <= TIMELINE_MOST_EVENTS + 2 * LANES);
    }
    assert_true(timeline.resolution_ns > MS && timeline.events.count > TIMELINE_MOST_EVENTS / 4);
    assert_memory_equal(&timeline.events.items[0], &stall,
                        offsetof(struct timed_event, is_left_out));
    double of_lane[LANES] = {-5e9}, of_second = 0, early = 0;
    vector_for_each (event, &timeline.events) {
        of_lane[event->labels] += event->amount_ns;
        of_second += event->stack == 1 ? event->amount_ns : 0;
        early += event->start_ns < EVENTS / 10 * MS ? event->amount_ns : 0;
    }
    const double total = 2e5 * EVENTS;
    for (size_t lane = 0; lane < LANES; lane++)
        assert_true(fabs(of_lane[lane] / total - 1.0 / LANES) < 1e-5);
    assert_true(fabs(of_second / total - 0.75) < 0.01 && fabs(early / total - 0.1) < 0.001);
    timeline_deinit(&timeline);
}

static struct profile *random_timeline(uint64_t seed)
{
    static const char *const functions[] = {"a", "b", "c", NULL};
    struct profile *const profile = empty_profile(1000);
    for (uint64_t left = random_below(&seed, 300); left; left--) {
        const bool is_hold = !random_below(&seed, 4);
        add(profile,
            (struct doing){
                (int64_t)random_below(&seed, 4), functions[random_below(&seed, 3 + is_hold)],
                (int64_t)random_below(&seed, 3), is_hold ? 1 + (int64_t)random_below(&seed, 2) : 0},
            random_below(&seed, 900), 1 + random_below(&seed, 100));
    }
    vector_push(&profile->timeline.processes,
                {1, 0, -5 * (int64_t)MS, seed % 2 ? TIMELINE_NEVER : MS, (int)(seed % 3) - 1,
                 profile_string(profile, "p"), profile_string(profile, "p \xff"),
                 profile_string(profile, "")});
    timeline_settle(&profile->timeline);
    return profile;
}

TEST(a_timeline_survives_a_round_trip)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        AUTO_PROFILE struct profile *saved = random_timeline(seed * 1000);
        AUTO_FREE uint8_t *bytes = NULL;
        size_t size = 0;
        pprof_encode(saved, &bytes, &size);
        AUTO_PROFILE struct profile *loaded = NULL;
        assert_no_error(pprof_decode(bytes, size, &loaded));
        assert_int_equal(loaded->samples.count, saved->samples.count);
        assert_int_equal(loaded->timeline.events.count, saved->timeline.events.count);
        for (size_t i = 0; i < saved->timeline.events.count; i++) {
            const struct timed_event a = saved->timeline.events.items[i];
            const struct timed_event b = loaded->timeline.events.items[i];
            assert_true(a.start_ns == b.start_ns && a.span_ns == b.span_ns &&
                        a.amount_ns == b.amount_ns && a.is_unbroken == b.is_unbroken);
            assert_string_equal(leaf_name(saved, a.stack), leaf_name(loaded, b.stack));
            assert_int_equal(profile_label_number(saved, a.labels, LABEL_HOLDS),
                             profile_label_number(loaded, b.labels, LABEL_HOLDS));
        }
        const struct timed_process *const process = loaded->timeline.processes.items;
        assert_memory_equal(process, saved->timeline.processes.items,
                            offsetof(struct timed_process, status) + sizeof process->status);
        assert_string_equal(process->command, "p \xff");
    }
}

TEST(ranges_add_up_and_slices_never_overlap)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        AUTO_PROFILE struct profile *early = random_timeline(seed * 1000);
        AUTO_PROFILE struct profile *late = random_timeline(seed * 1000);
        const int64_t total = profile_total(early, 0);
        timeline_cut(&early, 0, (seed + 1) * 7 * MS);
        timeline_cut(&late, (seed + 1) * 7 * MS, TIMELINE_NEVER);
        assert_int_equal(profile_total(early, 0) + profile_total(late, 0), total);
        AUTO_TRACKS tracks;
        tracks_init(&tracks, late);
        AUTO_FREE struct slice_list slices = {0};
        vector_for_each (thread, &tracks.threads) {
            slices_of_thread(&tracks, thread, &slices);
            vector_for_each (slice, &slices)
                assert_true(slice->from_ns < slice->to_ns &&
                            (slice == slices.items || slice[-1].to_ns <= slice->from_ns));
        }
    }
}

TEST(waiting_goes_to_what_the_holder_did_at_that_time)
{
    AUTO_PROFILE struct profile *profile = empty_profile(1000);
    add(profile, (struct doing){1, "waits_early", 7}, 0, 100);
    add(profile, (struct doing){2, "waits_late", 7}, 200, 300);
    add(profile, (struct doing){3, "first"}, 0, 150);
    add(profile, (struct doing){3, "second"}, 150, 350);
    add(profile, (struct doing){3, "afterwards"}, 500, 500);
    add(profile, (struct doing){3, NULL, .held = 7}, 0, 1000);
    add(profile, (struct doing){4, "waits_alone", 8}, 0, 40);
    timeline_settle(&profile->timeline);
    timeline_turn_to_holders(&profile);
    assert_int_equal(samples_of(profile, "first"), 100);
    assert_int_equal(samples_of(profile, "second"), 300);
    assert_int_equal(profile_total(profile, 0), 440);
}

TEST(one_glimpse_of_a_holder_does_not_explain_a_long_wait)
{
    AUTO_PROFILE struct profile *profile = empty_profile(1000);
    add(profile, (struct doing){1, "waits", 7}, 0, 1000);
    add(profile, (struct doing){2, "glimpsed", .held = 7}, 500, 2);
    timeline_settle(&profile->timeline);
    timeline_turn_to_holders(&profile);
    assert_int_equal(samples_of(profile, "glimpsed"), 8);
    assert_int_equal(profile_total(profile, 0), 1000);
}

TEST(a_holder_is_not_blamed_for_the_time_before_it)
{
    AUTO_PROFILE struct profile *profile = empty_profile(1000);
    add(profile, (struct doing){1, "waits", 7}, 0, 1000);
    add(profile, (struct doing){2, "late"}, 0, 1000);
    add(profile, (struct doing){2, NULL, .held = 7}, 800, 200);
    timeline_settle(&profile->timeline);
    timeline_turn_to_holders(&profile);
    assert_in_range(samples_of(profile, "late"), 200, 220);
}

TEST(a_chain_follows_only_the_waits_that_kept_somebody_waiting)
{
    AUTO_PROFILE struct profile *profile = empty_profile(1000);
    add(profile, (struct doing){2, "middle", 8}, 0, 800);
    add(profile, (struct doing){3, "usual", .held = 8}, 0, 800);
    add(profile, (struct doing){1, "waits", 7}, 900, 100);
    add(profile, (struct doing){2, "middle", 8}, 900, 100);
    add(profile, (struct doing){2, "middle", 8, 7}, 900, 100);
    add(profile, (struct doing){4, "culprit", .held = 8}, 900, 100);
    timeline_settle(&profile->timeline);
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    CLEANUP(blame_deinit) struct blame outer = {0};
    CLEANUP(blame_deinit) struct blame inner = {0};
    for (uint32_t labels = 0; labels < profile->label_sets.count; labels++)
        if (profile_label_number(profile, labels, LABEL_WAIT_ID) == 7)
            blame_add(&outer, &tracks, tracks.facts[labels].awaited, 1e8);
    assert_int_equal(outer.parts.count, 1);
    blame_add_onward(&inner, &tracks, &outer, outer.parts.items[0].labels);
    assert_int_equal(inner.parts.count, 1);
    assert_string_equal(leaf_name(profile, inner.parts.items[0].stack), "culprit");
}

static size_t count_deadlocks(const char *first_call, const char *second_call,
                              uint64_t second_from_ms, uint64_t length_ms)
{
    AUTO_PROFILE struct profile *profile = empty_profile(5000);
    add(profile, (struct doing){1, "f", 7, .syscall = first_call}, 0, length_ms);
    add(profile, (struct doing){2, "g", 8, .syscall = second_call}, second_from_ms, length_ms);
    add(profile, (struct doing){3, "h", 8}, 200, 800);
    add(profile, (struct doing){2, NULL, .held = 7}, 0, 5000);
    add(profile, (struct doing){1, NULL, .held = 8}, 0, 5000);
    timeline_settle(&profile->timeline);
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    CLEANUP(deadlock_list_deinit) struct deadlock_list list = {0};
    deadlocks_find(&tracks, &list);
    vector_for_each (deadlock, &list)
        assert_int_equal(deadlock->waits.count, 2);
    return list.count;
}

TEST(a_deadlock_needs_its_waits_at_once_and_more_than_listening)
{
    assert_int_equal(count_deadlocks("futex", "futex", 100, 400), 1);
    assert_int_equal(count_deadlocks("futex", "futex", 390, 400), 0);
    assert_int_equal(count_deadlocks("wait4", "read", 10, 4000), 1);
    assert_int_equal(count_deadlocks("wait4", "read", 10, 400), 0);
    assert_int_equal(count_deadlocks("wait4", "poll", 10, 4000), 0);
    assert_int_equal(count_deadlocks("recvfrom", "read", 10, 4000), 0);
}

TEST(a_process_that_was_attached_to_twice_ends_as_in_the_second_run)
{
    AUTO_PROFILE struct profile *sum = empty_profile(1000), *next = empty_profile(1000);
    vector_push(&sum->timeline.processes,
                {9, 1, -1, TIMELINE_NEVER, STATUS_UNKNOWN, "old", "server -d", ""});
    vector_push(&next->timeline.processes,
                {9, 1, -1, 400 * MS, 4 << 8, "new", "server -d", "idle"});
    timeline_line_up(sum, next);
    assert_int_equal(next->timeline.processes.count, 0);
    assert_int_equal(sum->timeline.processes.items[0].end_ns, 1400 * MS);
    assert_int_equal(sum->timeline.processes.items[0].status, 4 << 8);
    assert_string_equal(sum->timeline.processes.items[0].title, "idle");
}

/* A thread is seen each millisecond, in the function that `function_at` gives. */
static struct stall_list stalls_of(const char *(*function_at)(uint64_t ms))
{
    AUTO_PROFILE struct profile *profile = empty_profile(10000);
    for (uint64_t ms = 0; ms < 10000; ms++)
        add(profile, (struct doing){1, function_at(ms)}, ms, 1);
    AUTO_FUNCTION_TREE tree = {0};
    function_tree_add(&tree, profile, NULL, NULL);
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    struct stall_list list = {0};
    stalls_find(&tracks, &tree, &list);
    return list;
}

static const char *at_random(uint64_t ms)
{
    return random_below(&ms, 4) ? "often" : "seldom";
}

static const char *with_a_stall(uint64_t ms)
{
    return ms >= 6000 && ms < 6030 ? "rare" : at_random(ms);
}

static const char *in_phases(uint64_t ms)
{
    return ms < 4000 ? "read" : ms < 4030 ? "sort" : "write";
}

static const char *in_long_turns(uint64_t ms)
{
    return ms / 40 % 2 ? "parse" : "render";
}

TEST(a_stall_stands_out_from_chance_phases_and_a_slow_rhythm)
{
    AUTO_FREE struct stall_list found = stalls_of(with_a_stall);
    assert_int_equal(found.count, 1);
    assert_true(found.items[0].from_ns == 6000 * MS && found.items[0].to_ns == 6030 * MS);
    assert_int_equal(stalls_of(at_random).count, 0);
    assert_int_equal(stalls_of(in_phases).count, 0);
    assert_int_equal(stalls_of(in_long_turns).count, 0);
}

TEST(times_are_taken_as_people_type_them)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } good[] = {
        {"0", 0},          {"1.5", 1500000000},  {"100ms", 100000000}, {"4.213 s", 4213000000},
        {"250us", 250000}, {"2M", 120000000000}, {"1e3ns", 1000},      {".5s", 500000000}};
    static const char *const bad[] = {"", "s", "-1", "1,5", "1 2", "1ss", "1e30", "nan", "0x10"};
    uint64_t ns = 0;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(number_parse_time(good[i].text, NS_PER_SECOND, &ns));
        assert_int_equal(ns, good[i].ns);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(number_parse_time(bad[i], NS_PER_SECOND, &ns));
}

RUN_TESTS(cmocka_unit_test(thinning_keeps_the_budget_the_totals_and_the_shares),
          cmocka_unit_test(a_timeline_survives_a_round_trip),
          cmocka_unit_test(ranges_add_up_and_slices_never_overlap),
          cmocka_unit_test(waiting_goes_to_what_the_holder_did_at_that_time),
          cmocka_unit_test(one_glimpse_of_a_holder_does_not_explain_a_long_wait),
          cmocka_unit_test(a_holder_is_not_blamed_for_the_time_before_it),
          cmocka_unit_test(a_chain_follows_only_the_waits_that_kept_somebody_waiting),
          cmocka_unit_test(a_deadlock_needs_its_waits_at_once_and_more_than_listening),
          cmocka_unit_test(a_process_that_was_attached_to_twice_ends_as_in_the_second_run),
          cmocka_unit_test(a_stall_stands_out_from_chance_phases_and_a_slow_rhythm),
          cmocka_unit_test(times_are_taken_as_people_type_them))
