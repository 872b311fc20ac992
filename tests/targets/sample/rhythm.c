/* Usage: rhythm SECONDS PERIOD_MS. Spends a third of each period in `early` and the rest in `late`,
 * and prints their CPU time. It naps every few microseconds, so it switches very often. */
#include "timing.h"

#include <sys/prctl.h>

static inline __attribute__((always_inline)) void work_and_nap_until(double end)
{
    while (now() < end) {
        count_to(30000);
        nanosleep(&(struct timespec){0, 10000}, NULL);
    }
}

KEEP static void early(double end)
{
    work_and_nap_until(end);
}

KEEP static void late(double end)
{
    work_and_nap_until(end);
}

int main(int argc, char **argv)
{
    const double period = argument(argc, argv, 2, 24) / 1e3, start = now();
    const long turns = (long)(argument(argc, argv, 1, 1) / period);
    double in_early = 0, in_late = 0;
    prctl(PR_SET_TIMERSLACK, 1);
    for (long turn = 0; turn < turns; turn++) {
        const double before = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        early(start + period * ((double)turn + 1.0 / 3));
        const double between = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        late(start + period * (double)(turn + 1));
        in_early += between - before;
        in_late += seconds_on(CLOCK_THREAD_CPUTIME_ID) - between;
    }
    printf("early %f\nlate %f\n", in_early, in_late);
    return 0;
}
