/* Usage: dear_look ROUNDS. Each round has a moment under 60 MB of stack, which takes profkit many
 * ticks to read, and a long phase without. Prints the CPU time of the first. */
#include "timing.h"

#include <pthread.h>
#include <sys/mman.h>

enum { FRAMES = 15000, PADDING = 4000, STACK_SIZE = 80 << 20 };

static double deep_seconds;

KEEP static void lengthy(void)
{
    spin_for(0.12);
}

KEEP static int descend(int frames)
{
    volatile char padding[PADDING];
    padding[0] = (char)frames;
    if (frames > 1)
        descend(frames - 1);
    else
        spin_for(0.0005);
    return padding[0];
}

static void *take_turns(void *rounds)
{
    for (int i = 0; i < *(const int *)rounds; i++) {
        const double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        descend(FRAMES);
        deep_seconds += seconds_on(CLOCK_THREAD_CPUTIME_ID) - start;
        lengthy();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int rounds = (int)argument(argc, argv, 1, 10);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    /* With its pages in place, the first round is like the others. */
    void *const stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    pthread_attr_setstack(&attributes, stack, STACK_SIZE);
    if (pthread_create(&thread, &attributes, take_turns, &rounds) || pthread_join(thread, NULL))
        return 1;
    printf("descend %f\n", deep_seconds);
    return 0;
}
