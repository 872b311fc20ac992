/* A target tells the truth about itself in lines of `calls FUNCTION COUNT`. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef __cplusplus
#define LINKAGE extern "C"
#else
#define LINKAGE
#endif

/* A function that stays one, under its own name. */
#ifdef __clang__
#define PROBED LINKAGE __attribute__((noinline))
#else
#define PROBED LINKAGE __attribute__((noipa))
#endif
#define INLINE static inline __attribute__((always_inline))
/* Has a side effect, and keeps the call before it from being a tail call. */
#define BARRIER() __asm__ volatile("" ::: "memory")

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "%s:%d: %s does not hold\n", __FILE__, __LINE__, #condition); \
            abort(); \
        } \
    } while (0)

INLINE void expect_calls(const char *function, long count)
{
    printf("calls %s %ld\n", function, count);
}

INLINE int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

INLINE int64_t now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

INLINE void spin_ns(int64_t ns)
{
    for (const int64_t end = now_ns() + ns; now_ns() < end;)
        continue;
}

/* Tells the test that the program is ready, and waits for its word. */
INLINE void pause_for_test(void)
{
    puts("ready");
    fflush(stdout);
    for (int c = 0; c != '\n' && c != EOF;)
        c = getchar();
}
