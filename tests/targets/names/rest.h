/* These programs sleep where a test wants a stack: then it is the same in every sample. A comment
 * with an @ marks a line for the test to find. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define INLINED static inline __attribute__((always_inline))
#define APART __attribute__((noinline))
/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("")

#ifndef REST_US
#define REST_US 60000
#endif

/* Inlined from another file than its caller's. */
INLINED void rest(unsigned microseconds)
{
    usleep(microseconds); /* @rest */
    STAY();
}
