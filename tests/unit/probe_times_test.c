/* Runs the probes here, with a cost to take off that is far more than they take. */
#include "base/clock.h"
#include "base/file.h"
#include "collect/calls/calls.h"
#include "probe/counters/counters.h"
#include "probe/runtime/gauge.h"
#include "probe/runtime/tracing.h"
#include "profile/call_keys.h"
#include "unit.h"

#include <sys/mman.h>

enum function { OUTER, MIDDLE, SLEEPER, QUICK, FUNCTION_COUNT };
enum { QUICK_CALLS = 5000, SLEEP_US = 20000, OVERSTATED_COST_NS = 10000 };

static const char *const names[FUNCTION_COUNT] = {"outer", "middle", "sleeper", "quick"};

/* Each steps over the red zone, as a stub does. They keep all registers. */
#define PROBE(routine, function) \
    __asm__ volatile("lea -128(%%rsp), %%rsp; push %0; call " routine "; lea 136(%%rsp), %%rsp" \
                     : \
                     : "r"((uint64_t)block_record_offset(function)) \
                     : "memory")

/* Makes the calls of `function`, each one frame deeper. */
static __attribute__((noinline)) void call(enum function function)
{
    PROBE("runtime_timing_enter", function);
    for (int i = 0; function < SLEEPER && i < QUICK_CALLS; i++)
        call(QUICK);
    if (function < SLEEPER)
        call(function + 1);
    if (function == SLEEPER)
        usleep(SLEEP_US);
    PROBE("runtime_timing_leave", function);
}

static struct counter_settings settings;
static struct counter_file file;
static uint32_t block;

static void calibrate(void)
{
    settings = (struct counter_settings){.measures_time = true, .measures_cpu = true};
    struct calibration *const calibration = &settings.calibration;
    assert_no_error(calibration_measure(&runtime_timing, calibration));
    calibration->enter_cost = calibration->leave_cost =
        OVERSTATED_COST_NS * calibration->ticks_per_ns;
}

static __attribute__((noinline)) struct block_head *begin_thread(void)
{
    enum { ABOVE_CALLER = 4096 };
    file = (struct counter_file){1, memfd_create("counters", 0), .block_count = 1,
                                 .settings = &settings};
    block = counters_take(&file, (uintptr_t)__builtin_frame_address(0) + ABOVE_CALLER);
    struct block_head *const head = mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                                         file.fd, counters_place(block, 0));
    assert_true(block != SPILL_BLOCK && head != MAP_FAILED && thread_set_own_block(head));
    return head;
}

/* `out` may be NULL. */
static void end_thread(struct block_head *head, struct call_tree *out)
{
    thread_set_own_block(NULL);
    if (out)
        counters_harvest(&file, block, gettid(), runtime_ticks(), FUNCTION_COUNT, out);
    munmap(head, BLOCK_SIZE);
    file_close(&file.fd);
    vector_deinit(&file.unused_blocks);
}

static void run_probes(bool has_full_tree, struct call_tree *out)
{
    calibrate();
    struct block_head *const head = begin_thread();
    head->state.context_count = has_full_tree ? CONTEXT_LIMIT - 2 : 0;
    call(OUTER);
    end_thread(head, out);
}

static struct counter_name name_counter(void *context, uint32_t counter)
{
    return (struct counter_name){profile_intern_marker(context, names[counter])};
}

/* The sum of a column over the samples that end in `function`, or that have it anywhere. */
static int64_t total(struct profile *profile, const char *value_type, enum function function,
                     bool is_anywhere)
{
    const uint32_t location = name_counter(profile, function).location;
    size_t column = 0;
    int64_t sum = 0;
    assert_true(profile_find_value_type(profile, value_type, &column));
    for (size_t i = 0; i < profile->samples.count; i++)
        for (uint32_t stack = profile->samples.items[i].stack; stack;
             stack = is_anywhere ? profile->stacks.items[stack].caller : 0)
            if (profile->stacks.items[stack].location == location)
                sum += profile_sample_values(profile, i)[column];
    return sum;
}

static void assert_nested(struct profile *profile, const char *self, const char *inclusive)
{
    int64_t times[FUNCTION_COUNT];
    for (enum function function = OUTER; function < FUNCTION_COUNT; function++) {
        times[function] = total(profile, inclusive ?: self, function, !inclusive);
        assert_true(times[function] >= total(profile, self, function, true));
    }
    assert_true(times[OUTER] >= times[MIDDLE] && times[MIDDLE] >= times[SLEEPER]);
    assert_true(times[OUTER] >= times[QUICK] && times[QUICK] >= 0);
}

static void check_times(bool has_full_tree)
{
    struct probe_result result = {0};
    run_probes(has_full_tree, &result.tree);
    assert_int_equal(result.tree.has_unplaced, has_full_tree);
    vector_for_each (context, &result.tree.contexts)
        assert_in_range(context->totals.off_cpu, 0, MAX(context->totals.elapsed, 0));
    vector_for_each (record, &result.tree.records)
        assert_true(record->inclusive_off_cpu >= 0 &&
                    record->inclusive >= record->inclusive_off_cpu);

    struct profile *const profile = profile_create();
    const struct probe_options options = {.measures_time = true, .measures_cpu = true};
    calls_write(&(struct calls_writer){.profile = profile,
                                       .options = &options,
                                       .has_elapsed = true,
                                       .name = name_counter,
                                       .context = profile},
                &result, &(struct probe_census){0});
    assert_nested(profile, VALUE_ELAPSED, has_full_tree ? VALUE_ELAPSED_INCLUSIVE : NULL);
    assert_nested(profile, VALUE_CPU, has_full_tree ? VALUE_CPU_INCLUSIVE : NULL);
    assert_true(total(profile, VALUE_ELAPSED, SLEEPER, false) >
                SLEEP_US * (int64_t)NS_PER_US * 9 / 10);
    profile_destroy(profile);
    call_tree_deinit(&result.tree);
}

TEST(no_caller_takes_less_than_its_callee_in_the_tree)
{
    check_times(false);
}

TEST(nor_when_the_tree_is_full)
{
    check_times(true);
}

static __attribute__((noinline)) void sleep_and_call(int calls)
{
    PROBE("runtime_timing_enter", OUTER);
    usleep(SLEEP_US);
    for (int i = 0; i < calls; i++)
        call(QUICK);
    PROBE("runtime_timing_leave", OUTER);
}

TEST(a_gap_shorter_than_the_cost_is_made_up_from_longer_ones)
{
    enum { CALLS = 1000 };
    struct call_tree tree = {0};
    calibrate();
    settings.measures_cpu = false;
    struct block_head *const head = begin_thread();
    const uint64_t start = runtime_ticks();
    sleep_and_call(CALLS);
    const uint64_t taken = runtime_ticks() - start;
    end_thread(head, &tree);
    assert_in_range(tree.contexts.items[0].totals.elapsed, 1,
                    taken - CALLS * (uint64_t)settings.calibration.enter_cost);
    call_tree_deinit(&tree);
}

/* As if the cost had been measured while the processor was a hundred times as slow. */
TEST(the_cost_follows_the_speed_of_the_processor)
{
    enum { GAUGES = 20 }; /* some may be interrupted */
    calibrate();
    settings.calibration.gauge *= 100;
    struct block_head *const head = begin_thread();
    const int64_t before = head->state.enter_cost;
    int64_t enter_cost = before, leave_cost = before;
    for (int i = 0; i < GAUGES * CALLS_PER_GAUGE; i++) {
        call(QUICK);
        enter_cost = MIN(enter_cost, head->state.enter_cost);
        leave_cost = MIN(leave_cost, head->state.leave_cost);
    }
    end_thread(head, NULL);
    assert_in_range(enter_cost, before / 1000, before / 10);
    assert_in_range(leave_cost, before / 1000, before / 10);
}

static __attribute__((noinline)) void sleep_traced(void)
{
    PROBE("runtime_tracing_enter", SLEEPER);
    usleep(100);
    PROBE("runtime_tracing_leave", SLEEPER);
}

TEST(a_traced_call_ends_before_the_kernel_is_asked_for_cpu_time)
{
    calibrate();
    struct block_head *const head = begin_thread();
    uint8_t *const ring = (uint8_t *)head + BLOCK_RING;
    ((struct ring_control *)(ring + RING_CONTROL))->granted = RING_CAPACITY;
    sleep_traced();
    const struct trace_start *const start = (const struct trace_start *)(ring + RING_RECORDS);
    const struct trace_end *const end = (const struct trace_end *)(start + 1);
    assert_in_range(end->record.ticks, start->record.ticks + 1, head->state.synced_at - 1);
    end_thread(head, NULL);
}

RUN_TESTS(cmocka_unit_test(no_caller_takes_less_than_its_callee_in_the_tree),
          cmocka_unit_test(nor_when_the_tree_is_full),
          cmocka_unit_test(a_gap_shorter_than_the_cost_is_made_up_from_longer_ones),
          cmocka_unit_test(the_cost_follows_the_speed_of_the_processor),
          cmocka_unit_test(a_traced_call_ends_before_the_kernel_is_asked_for_cpu_time))
