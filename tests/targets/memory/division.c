/* A division that waits for itself, just after a load that always hits the cache. */
#include "memory/workload.h"

enum { ROUND = 100000, BUSY_MS = 150 };

static long dividend = 1L << 62;

KERNEL void divide(void)
{
    for (int i = 0; i < ROUND; i++)
        __asm__ volatile("mov %0, %%rax; cqto; idiv %1" : : "m"(dividend), "r"(3L) : "rax", "rdx");
}

int main(void)
{
    FOR_CPU_MS(BUSY_MS)
    divide();
}
