/* What the programs for dprof share. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KERNEL __attribute__((noinline, used))
/* Makes the compiler produce a value, and forget what it knew of it. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

static inline double read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Repeats what follows for this much of the thread's CPU time. */
#define FOR_CPU_MS(ms) \
    for (const double until = read_ms(CLOCK_THREAD_CPUTIME_ID) + (ms); \
         read_ms(CLOCK_THREAD_CPUTIME_ID) < until;)

static inline uint64_t scramble(uint64_t state)
{
    return state * 6364136223846793005U + 1442695040888963407U;
}
