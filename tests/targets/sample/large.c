/* Fills 500 MB, computes for 0.1 s and exits. It prints its CPU time before the exit. */
#include "timing.h"

#include <sys/mman.h>

enum { SIZE = 500 << 20, PAGE = 4096 };

KEEP static void fill(void)
{
    volatile char *const bytes =
        mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)bytes, SIZE, MADV_NOHUGEPAGE);
    for (long at = 0; at < SIZE; at += PAGE)
        bytes[at] = 1;
}

KEEP static void compute(void)
{
    spin_for(0.1);
}

int main(void)
{
    fill();
    compute();
    printf("all %f\n", seconds_on(CLOCK_THREAD_CPUTIME_ID));
    return 0;
}
