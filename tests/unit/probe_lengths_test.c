/* Runs the probes that keep lengths here, in blocks that are full or damaged, and harvests those.
 */
#include "base/file.h"
#include "probe/counters/counters.h"
#include "probe/runtime/lengths.h"
#include "probe/runtime/light.h"
#include "unit.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { FUNCTIONS = 40, INNERMOST = FUNCTIONS - 1, SLOWEST = 3, ROUNDS = 50 };
/* All that an offset can reach. What lies beyond the block faults. */
static const size_t REACH = (size_t)5 << 30;

/* Each steps over the red zone, as a stub does. They keep all registers. */
#define PROBE(routine, function) \
    __asm__ volatile("lea -128(%%rsp), %%rsp; push %0; call " routine "; lea 136(%%rsp), %%rsp" \
                     : \
                     : "r"((uint64_t)block_record_offset(function)) \
                     : "memory")

/* Each function calls the next one. */
static __attribute__((noinline)) void call(uint32_t function, useconds_t sleep_us)
{
    PROBE("runtime_latency_enter", function);
    if (function < INNERMOST)
        call(function + 1, sleep_us);
    else if (sleep_us)
        usleep(sleep_us);
    PROBE("runtime_latency_leave", function);
}

static struct counter_settings settings;
static struct counter_file file;
static struct call_tree tree;
static uint32_t block;
static uint8_t *bytes;
static struct block_state *thread_state;

static int set_up(void **state __attribute__((unused)))
{
    settings = (struct counter_settings){
        .measures_time = true, .measures_latency = true, .slowest_count = SLOWEST};
    assert_no_error(calibration_measure(&runtime_latency, &settings.calibration));
    file = (struct counter_file){1, memfd_create("counters", 0), .block_count = 1,
                                 .settings = &settings};
    tree = (struct call_tree){0};
    bytes = mmap(NULL, REACH, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    thread_state = &((struct block_head *)bytes)->state;
    return bytes == MAP_FAILED;
}

static int tear_down(void **state __attribute__((unused)))
{
    call_tree_deinit(&tree);
    file_close(&file.fd);
    vector_deinit(&file.unused_blocks);
    return munmap(bytes, REACH);
}

static __attribute__((noinline)) void begin_thread(void)
{
    enum { ABOVE_CALLER = 4096 };
    block = counters_take(&file, (uintptr_t)__builtin_frame_address(0) + ABOVE_CALLER);
    assert_int_not_equal(block, SPILL_BLOCK);
    assert_ptr_equal(mmap(bytes, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                          file.fd, counters_place(block, 0)),
                     bytes);
    assert_true(thread_set_own_block(bytes));
}

static void end_thread(void)
{
    thread_set_own_block(NULL);
    counters_harvest(&file, block, gettid(), runtime_ticks(), FUNCTIONS, &tree);
}

static void call_all(void)
{
    for (int i = 0; i < ROUNDS; i++)
        call(0, 0);
}

static const struct call_latency *latency_of(uint32_t function)
{
    return &call_tree_record(&tree, function)->latency;
}

TEST(a_thread_without_room_spoils_the_histograms_of_all)
{
    /* Calls then add no time, so that cannot tell which functions were called. */
    settings.calibration.enter_cost = settings.calibration.leave_cost = 0x1p40;
    const uint32_t rooms[] = {SPARE_SIZE, 0, SPARE_SIZE};
    for (size_t i = 0; i < COUNT_OF(rooms); i++) {
        begin_thread();
        thread_state->arena_next = BLOCK_SIZE - rooms[i];
        call_all();
        end_thread();
        assert_int_equal(tree.lacks_lengths, i > 0);
        for (uint32_t function = 0; function < FUNCTIONS; function++) {
            assert_int_equal(latency_of(function)->is_partial, i > 0);
            assert_int_equal(latency_of(function)->count, i > 0 ? 0 : ROUNDS);
        }
    }
}

TEST(a_histogram_is_whole_or_empty_wherever_the_room_ends)
{
    for (uint32_t room = 64; room < 2048; room += 192) {
        begin_thread();
        thread_state->arena_next = BLOCK_SIZE - room;
        call_all();
        end_thread();
        assert_true(tree.lacks_lengths);
        for (uint32_t function = 0; function < FUNCTIONS; function++)
            assert_int_equal(latency_of(function)->count,
                             latency_of(function)->is_partial ? 0 : ROUNDS);
        call_tree_deinit(&tree);
        tree = (struct call_tree){0};
    }
}

TEST(the_slowest_calls_leave_room_for_histograms)
{
    begin_thread();
    thread_state->arena_next = BLOCK_SIZE - (1 << 20);
    call_all();
    end_thread();
    assert_true(tree.lacks_slowest && !tree.lacks_lengths);
    assert_int_equal(latency_of(0)->count, ROUNDS);
    assert_int_equal(latency_of(0)->slowest.count, 0);
}

static void check_callers(uint32_t free_contexts)
{
    begin_thread();
    thread_state->context_count = CONTEXT_LIMIT - free_contexts;
    call_all();
    end_thread();
    for (uint32_t depth = 0; depth < FUNCTIONS; depth++) {
        /* The caller beyond the kept ones names itself, and its own if it is in the tree. */
        const uint32_t known =
            depth <= KEPT_CALLERS + MAX(free_contexts, 1U) ? depth : KEPT_CALLERS + 1;
        assert_int_equal(latency_of(depth)->slowest.count, SLOWEST);
        vector_for_each (slow, &latency_of(depth)->slowest) {
            assert_int_equal(slow->callers.count, known);
            assert_int_equal(slow->lacks_callers, known < depth);
            for (uint32_t i = 0; i < known; i++)
                assert_int_equal(slow->callers.items[i], depth - 1 - i);
        }
    }
    call_tree_deinit(&tree);
    tree = (struct call_tree){0};
}

TEST(callers_are_true_however_full_the_tree_is)
{
    check_callers(FUNCTIONS);
    check_callers(5);
    check_callers(0);
}

TEST(a_length_ends_before_the_kernel_is_asked_for_cpu_time)
{
    settings.measures_cpu = true;
    settings.calibration.leave_cost = 0;
    begin_thread();
    call(INNERMOST, 100);
    const uint64_t start = ((const struct block_frame *)(bytes + BLOCK_FRAMES))[1].start;
    const uint64_t answered = thread_state->synced_at;
    end_thread();
    assert_in_range(latency_of(INNERMOST)->max, 1, answered - start - 1);
}

/* Numbers that often pass for counts and offsets. */
static uint32_t random_half(uint64_t *seed)
{
    const uint32_t halves[] = {0,
                               UINT32_MAX,
                               INT32_MAX,
                               (uint32_t)random_next(seed),
                               (uint32_t)random_below(seed, 4096),
                               block_record_offset((uint32_t)random_below(seed, 2UL * FUNCTIONS)),
                               BLOCK_CONTEXTS + NODE_SIZE * (uint32_t)random_below(seed, 64),
                               counters_arena_start(&settings) +
                                   64 * (uint32_t)random_below(seed, 512),
                               BLOCK_SIZE - 4 * (uint32_t)random_below(seed, 64)};
    return halves[random_below(seed, COUNT_OF(halves))];
}

static void damage(uint64_t *seed, uint32_t offset, size_t size)
{
    const uint64_t spacing = 1 + random_below(seed, 8);
    uint32_t *const halves = (uint32_t *)(bytes + offset);
    for (size_t i = 0; i < size / sizeof *halves; i++)
        if (!random_below(seed, spacing))
            halves[i] = random_half(seed);
}

TEST(garbage_in_the_arena_leads_no_probe_out_of_it)
{
    uint64_t seed = 1;
    begin_thread();
    for (int i = 0; i < ROUNDS; i++) {
        call_all();
        damage(&seed, BLOCK_SPARE, 64 << 10);
    }
    end_thread();
    assert_int_equal(tree.contexts.count, FUNCTIONS);
    vector_for_each (context, &tree.contexts)
        assert_int_equal(context->totals.calls, ROUNDS * ROUNDS);
}

static __attribute__((noinline)) void call_lightly(uint32_t function)
{
    PROBE("runtime_light_latency_enter", function);
    if (function < 2)
        call_lightly(function + 1);
    PROBE("runtime_light_latency_leave", function);
}

/* As the children of a process do whose tracer was killed. */
TEST(processes_that_share_a_light_block_run_on)
{
    enum { CHILDREN = 3, CALLS = 1000000 };
    settings.is_light = true;
    begin_thread();
    for (int i = 0; i < CHILDREN; i++) {
        if (fork())
            continue;
        signal(SIGSEGV, SIG_DFL);
        for (int j = 0; j < CALLS; j++)
            call_lightly(0);
        _exit(0);
    }
    for (int i = 0, status = 0; i < CHILDREN; i++)
        assert_true(wait(&status) > 0 && status == 0);
    end_thread();
}

static void assert_tree_is_sound(void)
{
    assert_in_range(tree.records.count, 0, FUNCTIONS);
    for (size_t i = 0; i < tree.contexts.count; i++)
        assert_true(tree.contexts.items[i].parent <= i &&
                    tree.contexts.items[i].counter < FUNCTIONS);
    vector_for_each (record, &tree.records) {
        assert_in_range(record->latency.buckets.count, 0, LENGTH_ROWS * LENGTH_STEPS);
        assert_in_range(record->latency.slowest.count, 0, SLOWEST);
        uint64_t before = UINT64_MAX;
        vector_for_each (slow, &record->latency.slowest) {
            assert_true(slow->length <= before);
            before = slow->length;
            vector_for_each (caller, &slow->callers)
                assert_in_range(*caller, 0, FUNCTIONS - 1);
        }
    }
}

TEST(the_harvest_of_garbage_is_a_sound_tree)
{
    for (uint64_t round = 0, seed = 1; round < 60; round++) {
        settings.is_light = round % 2;
        settings.measures_cpu = round % 3;
        begin_thread();
        call_all();
        damage(&seed, 0, BLOCK_FRAMES + FUNCTIONS * FRAME_SIZE);
        damage(&seed, BLOCK_CONTEXTS, (size_t)FUNCTIONS * NODE_SIZE);
        damage(&seed, BLOCK_RECORDS, (size_t)2 * FUNCTIONS * NODE_SIZE);
        damage(&seed, BLOCK_SPARE, 4096);
        damage(&seed, light_sample_offset(BLOCK_CONTEXTS), 4096);
        damage(&seed, counters_arena_start(&settings), 32 << 10);
        end_thread();
        assert_tree_is_sound();
        call_tree_deinit(&tree);
        tree = (struct call_tree){0};
    }
}

enum { SLOW_FAULT_US = 20000 };

static void mend_slowly(int number __attribute__((unused)))
{
    usleep(SLOW_FAULT_US);
    mprotect(bytes, BLOCK_SIZE, PROT_READ | PROT_WRITE);
}

TEST(time_off_the_cpu_while_a_context_is_added_is_not_lost)
{
    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = mend_slowly}, &before);
    begin_thread();
    assert_int_equal(mprotect(bytes + BLOCK_CONTEXTS, NODE_SIZE, PROT_READ), 0);
    call(INNERMOST, 0);
    end_thread();
    sigaction(SIGSEGV, &before, NULL);
    assert_int_equal(tree.contexts.count, 1);
    assert_true((double)tree.contexts.items[0].totals.elapsed / tree.ticks_per_ns >=
                0.95 * SLOW_FAULT_US * 1000);
}

#define IN_FRESH_FILE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_TESTS(IN_FRESH_FILE(a_thread_without_room_spoils_the_histograms_of_all),
          IN_FRESH_FILE(a_histogram_is_whole_or_empty_wherever_the_room_ends),
          IN_FRESH_FILE(the_slowest_calls_leave_room_for_histograms),
          IN_FRESH_FILE(callers_are_true_however_full_the_tree_is),
          IN_FRESH_FILE(a_length_ends_before_the_kernel_is_asked_for_cpu_time),
          IN_FRESH_FILE(time_off_the_cpu_while_a_context_is_added_is_not_lost),
          IN_FRESH_FILE(garbage_in_the_arena_leads_no_probe_out_of_it),
          IN_FRESH_FILE(processes_that_share_a_light_block_run_on),
          IN_FRESH_FILE(the_harvest_of_garbage_is_a_sound_tree))
