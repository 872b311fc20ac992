/* Runs the probes here, with a cost to take off that is far more than they take. */
#include "base/clock.h"
#include "base/file.h"
#include "collect/calls/calls.h"
#include "probe/counters/counters.h"
#include "probe/runtime/runtime.h"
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

static void run_probes(bool has_full_tree, struct call_tree *out)
{
    struct counter_settings settings = {.measures_time = true, .measures_cpu = true};
    struct calibration *const calibration = &settings.calibration;
    assert_no_error(calibration_measure(&runtime_timing, calibration));
    calibration->enter_cost = calibration->leave_cost =
        (int64_t)(OVERSTATED_COST_NS * calibration->ticks_per_ns);
    struct counter_file file = {1, memfd_create("counters", 0), .block_count = 1,
                                .settings = &settings};
    const uint32_t block = counters_take(&file, (uintptr_t)__builtin_frame_address(0));
    struct block_head *const head = mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                                         file.fd, counters_place(block, 0));
    assert_true(block != SPILL_BLOCK && head != MAP_FAILED && thread_set_own_block(head));
    head->state.context_count = has_full_tree ? CONTEXT_LIMIT - 2 : 0;
    call(OUTER);
    thread_set_own_block(NULL);
    counters_harvest(&file, block, gettid(), runtime_ticks(), FUNCTION_COUNT, out);
    munmap(head, BLOCK_SIZE);
    file_close(&file.fd);
    vector_deinit(&file.unused_blocks);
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

RUN_TESTS(cmocka_unit_test(no_caller_takes_less_than_its_callee_in_the_tree),
          cmocka_unit_test(nor_when_the_tree_is_full))
