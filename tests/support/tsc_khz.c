/* Prints the rate of this machine's time-stamp counter in kHz, for guest.py. */
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <x86intrin.h>

struct reading {
    uint64_t ticks, ns;
};

/* Of many readings of both clocks, the one that was interrupted least. */
static struct reading read_clocks(void)
{
    struct reading best = {0};
    uint64_t shortest = UINT64_MAX;
    for (int i = 0; i < 100; i++) {
        struct timespec now;
        const uint64_t before = __rdtsc();
        clock_gettime(CLOCK_MONOTONIC_RAW, &now);
        const uint64_t taken = __rdtsc() - before;
        if (taken < shortest) {
            shortest = taken;
            best =
                (struct reading){before, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec};
        }
    }
    return best;
}

int main(void)
{
    const struct reading first = read_clocks();
    nanosleep(&(struct timespec){0, 50000000}, NULL);
    const struct reading last = read_clocks();
    printf("%.0f\n", 1e6 * (double)(last.ticks - first.ticks) / (double)(last.ns - first.ns));
    return 0;
}
