/* Prints the least CPU time, in ns, that a malloc and its free have taken in bursts of that many.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void *volatile block;

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int count, char **words)
{
    const long pairs = count > 1 ? strtol(words[1], NULL, 10) : 1;
    double least = 1e18;
    for (int burst = 0; burst < 10; burst++) {
        const double start = cpu_ns();
        for (long i = 0; i < pairs; i++) {
            block = malloc(16 + (size_t)i % 8 * 16);
            free(block);
        }
        const double took = cpu_ns() - start;
        least = took < least ? took : least;
    }
    printf("pair %.2f\n", least / (double)pairs);
    return 0;
}
