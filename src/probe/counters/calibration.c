#include "probe/counters/calibration.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "base/file.h"
#include "probe/runtime/gauge.h"
#include "probe/runtime/light.h"

#include <errno.h>
#include <math.h>
#include <sys/mman.h>

enum { CALLS_IN_ROUND = 256, READING_ATTEMPTS = 8, LONGEST_SOURCE_LIST = 4096 };
static const uint64_t DURATION_NS = 2 * NS_PER_MS;

/* Both clocks at once: the attempt that was disturbed least. */
struct clock_reading calibration_read_clocks(void)
{
    struct clock_reading best = {0};
    uint64_t shortest = UINT64_MAX;
    for (int i = 0; i < READING_ATTEMPTS; i++) {
        const uint64_t before = runtime_ticks(), ns = clock_now_ns(),
                       taken = runtime_ticks() - before;
        if (taken < shortest) {
            shortest = taken;
            best = (struct clock_reading){before + taken / 2, ns};
        }
    }
    return best;
}

/* Light probes are measured as they run in a sample. The others take no notice. */
static void stay_in_sample(uint8_t *block)
{
    ((struct block_node *)(block + BLOCK_RECORDS))->pace = PACE_LIGHT;
    *(struct light_state *)(block + LIGHT_STATE) = (struct light_state){.phase = PHASE_SAMPLING,
                                                                        .calls_left = INT32_MAX,
                                                                        .long_gap = INT64_MAX,
                                                                        .trial_ticks = INT32_MAX};
}

static void keep_least(double *least, double ticks_in_round)
{
    *least = fmin(*least, ticks_in_round / CALLS_IN_ROUND);
}

/* The fastest of each counts. They take turns, so that all meet the same speed. */
static void measure_round(const struct runtime_routines *routines, uint8_t *block,
                          struct calibration *out)
{
    struct block_head *const head = (struct block_head *)block;
    struct block_node *const callee = (struct block_node *)(block + BLOCK_CONTEXTS);
    stay_in_sample(block);
    head->root.self = callee->self = 0;
    head->state.last = runtime_ticks();
    routines->exercise(CALLS_IN_ROUND);
    keep_least(&out->enter_cost, (double)head->root.self);
    keep_least(&out->leave_cost, (double)callee->self);
    keep_least(&out->gauge, (double)runtime_gauge(CALLS_IN_ROUND) * GAUGE_PROBES);

    ((struct light_state *)(block + LIGHT_STATE))->credit = INT32_MAX;
    const uint64_t start = runtime_ticks();
    routines->exercise(CALLS_IN_ROUND);
    keep_least(&out->skip_cost, (double)(runtime_ticks() - start));
}

struct error *calibration_measure(const struct runtime_routines *routines, struct calibration *out)
{
    uint8_t *const block = mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (block == MAP_FAILED || !thread_set_own_block(block))
        return error_errno(errno, "cannot try out the probes");
    ((struct block_head *)block)->state =
        (struct block_state){.stack_top = (uintptr_t)__builtin_frame_address(0),
                             .gap_limit = INT64_MAX,
                             .arena_next = LIGHT_ARENA};
    *out = (struct calibration){0, INFINITY, INFINITY, INFINITY, INFINITY};
    stay_in_sample(block);
    routines->exercise(1);
    const struct clock_reading start = calibration_read_clocks();
    for (int rounds = 0; rounds < READING_ATTEMPTS || clock_now_ns() - start.ns < DURATION_NS;
         rounds++)
        measure_round(routines, block, out);
    const struct clock_reading end = calibration_read_clocks();
    out->ticks_per_ns = (double)(end.ticks - start.ticks) / (double)(end.ns - start.ns);
    out->origin = start;
    thread_set_own_block(NULL);
    munmap(block, BLOCK_SIZE);
    return NULL;
}

uint64_t calibration_time_of(const struct calibration *calibration, struct clock_reading later,
                             uint64_t ticks)
{
    const struct clock_reading origin = calibration->origin;
    const double part = (double)(MIN(MAX(ticks, origin.ticks), later.ticks) - origin.ticks) /
                        (double)MAX(later.ticks - origin.ticks, 1U);
    return origin.ns + (uint64_t)(part * (double)(later.ns - origin.ns));
}

bool calibration_is_clock_steady(void)
{
    AUTO_FREE char *sources = NULL;
    error_destroy(file_read("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                            LONGEST_SOURCE_LIST, &sources, NULL));
    return !sources || strstr(sources, RUNTIME_CLOCK_SOURCE);
}
