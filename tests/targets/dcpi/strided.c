/* One load misses the cache each time; all else is quick. `report` refers to names of each kind. */
#include "memory/workload.h"

enum { WORDS = 8 << 20, STRIDE = 4099 };

volatile long table[WORDS];
long total;

KERNEL long walk(void)
{
    long sum = 0;
    for (unsigned long i = 0, at = 0; i < 100000; i++, at = (at + STRIDE) % WORDS) {
        const long word = table[at]; /* line: load */
        sum += word;
    }
    return sum;
}

KERNEL void report(long index)
{
    total += walk() + table[index];
    if (total == 1)
        puts("one");
}

int main(void)
{
    memset((void *)table, 1, sizeof table);
    FOR_CPU_MS(250)
    report(total & 1);
}
