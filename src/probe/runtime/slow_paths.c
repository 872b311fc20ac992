/* What the probes do rarely. The time that it takes is kept out of the thread's clock. */
#include "probe/runtime/gauge.h"
#include "probe/runtime/in_target.h"

#include <sys/syscall.h>
#include <time.h>

/* Asking the kernel the time never takes this long, unless it gives the CPU to another thread. */
enum { LONGEST_QUESTION_NS = 20000 };
/* A gauge that took so many times as long as usual was interrupted. */
enum { MOST_SLOWNESS = 4 };

IN_RUNTIME uint64_t runtime_weigh_gap(uint64_t gap, uint32_t context);
IN_RUNTIME void runtime_follow_speed(void);

uint32_t runtime_add_context(uint32_t record, uint32_t parent)
{
    const uint32_t index = STATE->context_count;
    if (index >= CONTEXT_LIMIT)
        return record;
    const uint32_t context = BLOCK_CONTEXTS + index * NODE_SIZE;
    volatile uint32_t __seg_gs *const bucket =
        IN_BLOCK(uint32_t, BLOCK_BUCKETS) + block_bucket(record, parent);
    NODE(context)->record = record;
    NODE(context)->parent = parent;
    NODE(context)->depth = NODE(parent)->depth + 1;
    NODE(context)->next = *bucket;
    STATE->context_count = index + 1;
    *bucket = context;
    NODE(record)->record = 0; /* takes the page fault now */
    forgive_slow_path();
    return context;
}

/* Costs are whole ticks. They are rounded up or down by chance, and so are right on average. */
INLINE int64_t scale_cost(int64_t usual, uint64_t slowness, uint64_t ticks)
{
    const uint64_t chance = ticks * UINT64_C(0x9e3779b97f4a7c15) >> (64 - 2 * FINE_BITS);
    return (int64_t)(((uint64_t)usual * slowness + chance) >> 2 * FINE_BITS);
}

void runtime_follow_speed(void)
{
    const uint64_t usual = STATE->usual_gauge, longest = MOST_SLOWNESS * usual;
    STATE->until_gauge = CALLS_PER_GAUGE;
    if (!usual)
        return;
    const uint64_t start = runtime_ticks(), reading = runtime_gauge(GAUGE_PROBES),
                   taken = runtime_ticks() - start;
    /* An interruption is the program's time, as it is in any probe. */
    STATE->last += taken < longest ? taken : usual;
    if (taken >= longest || reading >= longest)
        return;
    const uint64_t slowness = (reading << FINE_BITS) / usual;
    STATE->slowness = (uint32_t)slowness;
    STATE->enter_cost = scale_cost(STATE->usual_enter_cost, slowness, start);
    STATE->leave_cost = scale_cost(STATE->usual_leave_cost, slowness, start);
}

/* 0 if the call is denied. */
INLINE uint64_t thread_cpu_ns(void)
{
    struct timespec time;
    long result = SYS_clock_gettime;
    __asm__ volatile("syscall"
                     : "+a"(result), "=m"(time)
                     : "D"(CLOCK_THREAD_CPUTIME_ID), "S"(&time)
                     : "rcx", "r11");
    return result ? 0 : (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* Finds how much of a long gap was off the CPU. Returns the gap's length. */
uint64_t runtime_weigh_gap(uint64_t gap, uint32_t context)
{
    const uint64_t rate = STATE->ticks_per_ns;
    if ((int64_t)gap < 0) /* another CPU's counter is behind */
        return 0;
    const uint64_t cpu_ns = rate ? thread_cpu_ns() : 0;
    if (!cpu_ns)
        return gap;
    const uint64_t asked = STATE->last, answered = runtime_ticks();
    int64_t off =
        block_time_off_cpu(asked - STATE->synced_at, cpu_ns - STATE->synced_cpu_ns, rate, gap);
    if ((int64_t)(answered - asked) > (int64_t)(LONGEST_QUESTION_NS * rate >> 32)) {
        gap += answered - asked;
        off += (int64_t)(answered - asked);
    }
    /* It is a part of what the gap adds to the clock, so the time on the CPU never goes back. */
    const int64_t enter_cost = STATE->enter_cost, leave_cost = STATE->leave_cost;
    const int64_t charged = (int64_t)gap - (enter_cost > leave_cost ? enter_cost : leave_cost);
    off = charged < 0 ? 0 : off > charged ? charged : off;
    NODE(context)->off += off;
    STATE->off += off;
    STATE->synced_cpu_ns = cpu_ns;
    STATE->synced_at = STATE->last = answered;
    return gap;
}
