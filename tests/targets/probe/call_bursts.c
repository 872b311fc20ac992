/* Usage: call_bursts CALLS THREADS
 * Like call_cost, but on one thread, which rests between bursts so that a tracer can keep up.
 * Prints the CPU time of one call of `callee` in ns, in the best of five rounds. */
#include "probe/truth.h"

#include <unistd.h>

enum { ROUNDS = 5, BURST = 20000, REST_US = 5000 };

PROBED long callee(long value)
{
    __asm__ volatile("lea 1(%0), %0; lea -1(%0), %0" : "+r"(value));
    return value;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3 && atoi(argv[2]) == 1);
    const long bursts = atol(argv[1]) / ROUNDS / BURST;
    int64_t best_ns = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t ns = 0;
        for (long burst = 0; burst < bursts; burst++) {
            const int64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
            for (long i = 0; i < BURST; i++)
                callee(i);
            ns += read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
            usleep(REST_US);
        }
        best_ns = ns < best_ns ? ns : best_ns;
    }
    printf("%f\n", (double)best_ns / (double)(bursts * BURST));
    return 0;
}
