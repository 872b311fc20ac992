/* The code that runs in the target. It stands in one section of profkit, from where it is copied
 * to the head of each group of stubs. It works at any address. */
#pragma once

#include "probe/runtime/block.h"

#include <signal.h>

/* What `runtime_notify` sends its own thread: the second if the first is pending. Both are ignored
 * by default, and handlers must expect them at any time, so they do no harm once profkit is gone.
 */
static inline int runtime_may_notify_by(int signal)
{
    return signal == SIGURG || signal == SIGWINCH;
}

extern const uint8_t runtime_start[] __asm__("__start_profkit_runtime");
extern const uint8_t runtime_end[] __asm__("__stop_profkit_runtime");

/* The routines that the stubs of one run call. timed_probes.inc makes them. */
struct runtime_routines {
    const uint8_t *enter;
    const uint8_t *enter_without_flags; /* may change them */
    const uint8_t *leave, *recover;
    /* Between these, `enter` has saved the registers and only marked itself as busy. */
    const uint8_t *entry_begun, *entry_first_change;
    /* May be NULL: for an exit that is no return, and for a call that is only counted. */
    const uint8_t *leave_by_jump, *count;
    /* Calls a probed, empty function `count` times, under the calling thread's own GS. */
    void (*exercise)(uint64_t count);
};

/* A routine for ACTION_CALL. Its guard, which may be empty, is copied into the stub wherever the
 * stack pointer is at the return address. The branch that ends at `branched` is aimed at the call,
 * which lies out of the way, and then goes on after the guard. */
struct guarded_routine {
    const uint8_t *routine, *guard, *branched, *guard_end;
};

extern const struct runtime_routines runtime_timing, runtime_latency, runtime_light,
    runtime_light_latency;

/* The routine that stops a thread, and where the thread stands when its notification arrives. */
extern const uint8_t runtime_notify[], runtime_notified[];

static inline uint64_t runtime_offset(const uint8_t *label)
{
    return (uintptr_t)label - (uintptr_t)runtime_start;
}

/* In ticks, which makes it about 0.1 ms. */
enum { LONGEST_SLOW_PATH = 1 << 18 };

/* The kernel's name for the clock that `runtime_ticks` reads. */
#define RUNTIME_CLOCK_SOURCE "tsc"

static inline __attribute__((always_inline)) uint64_t runtime_ticks(void)
{
    return __builtin_ia32_rdtsc();
}
