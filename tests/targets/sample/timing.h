/* For targets that time themselves. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A function that stays a function, under its own name. */
#ifdef __clang__
#define KEEP __attribute__((noinline, disable_tail_calls))
#else
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline double seconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline double now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

static inline __attribute__((always_inline)) void count_to(long limit)
{
    for (long i = 0; i < limit; i++)
        __asm__ volatile("");
}

static inline __attribute__((always_inline)) void spin_for(double seconds)
{
    for (const double end = now() + seconds; now() < end;)
        count_to(20000);
}

static inline double argument(int argc, char **argv, int index, double otherwise)
{
    return index < argc ? strtod(argv[index], NULL) : otherwise;
}
