/* Built twice, with the same code at the same places, but another NAME and FRAME. */
#include <stdlib.h>

#ifndef FRAME
#define FRAME 1
#endif

static void *volatile kept;

static __attribute__((noinline)) void NAME(void)
{
    volatile char frame[FRAME];
    frame[0] = 0;
    kept = malloc(4096 + frame[0]);
}

void *plugin(void)
{
    NAME();
    return (void *)plugin;
}
