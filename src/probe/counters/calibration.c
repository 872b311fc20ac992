#include "probe/counters/calibration.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "base/file.h"
#include "probe/runtime/runtime.h"

#include <errno.h>
#include <sys/mman.h>

enum { CALLS_IN_ROUND = 256, READING_ATTEMPTS = 8, LONGEST_SOURCE_LIST = 4096 };
static const uint64_t DURATION_NS = 2 * NS_PER_MS;

struct reading {
    uint64_t ticks, ns;
};

/* Both clocks at once: the attempt that was disturbed least. */
static struct reading read_clocks(void)
{
    struct reading best = {0};
    uint64_t shortest = UINT64_MAX;
    for (int i = 0; i < READING_ATTEMPTS; i++) {
        const uint64_t before = runtime_ticks(), ns = clock_now_ns(),
                       taken = runtime_ticks() - before;
        if (taken < shortest) {
            shortest = taken;
            best = (struct reading){before + taken / 2, ns};
        }
    }
    return best;
}

/* The fastest round counts: taking off too little does less harm than too much. */
static void measure_round(uint8_t *block, struct calibration *out)
{
    struct block_head *const head = (struct block_head *)block;
    struct block_node *const callee = (struct block_node *)(block + BLOCK_CONTEXTS);
    head->root.self = callee->self = 0;
    head->state.last = runtime_ticks();
    runtime_exercise(CALLS_IN_ROUND);
    out->enter_cost = MIN(out->enter_cost, head->root.self / CALLS_IN_ROUND);
    out->leave_cost = MIN(out->leave_cost, callee->self / CALLS_IN_ROUND);
}

struct error *calibration_measure(struct calibration *out)
{
    uint8_t *const block = mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (block == MAP_FAILED || !thread_set_own_block(block))
        return error_errno(errno, "cannot try out the probes");
    ((struct block_head *)block)->state = (struct block_state){
        .stack_top = (uintptr_t)__builtin_frame_address(0), .gap_limit = INT64_MAX};
    *out = (struct calibration){0, INT64_MAX, INT64_MAX};
    runtime_exercise(1);
    const struct reading start = read_clocks();
    for (int rounds = 0; rounds < READING_ATTEMPTS || clock_now_ns() - start.ns < DURATION_NS;
         rounds++)
        measure_round(block, out);
    const struct reading end = read_clocks();
    out->ticks_per_ns = (double)(end.ticks - start.ticks) / (double)(end.ns - start.ns);
    thread_set_own_block(NULL);
    munmap(block, BLOCK_SIZE);
    return NULL;
}

bool calibration_is_clock_steady(void)
{
    AUTO_FREE char *sources = NULL;
    error_destroy(file_read("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                            LONGEST_SOURCE_LIST, &sources, NULL));
    return !sources || strstr(sources, RUNTIME_CLOCK_SOURCE);
}
