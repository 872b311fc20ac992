/* Usage: first_touch MS [ROUNDS]
 * The main thread touches all of a global array and of a heap block; then two workers use a half of
 * each. A worker prints its number, its node, and the share of its pages that are on that node.
 * It works for MS, and then for up to ROUNDS times as long while pages are still arriving. */
#include "memory/workload.h"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, HALF = 20 << 20 };

char global[2 * HALF] __attribute__((aligned(PAGE)));
static char *heap;
static double work_ms;
static size_t extra_rounds;

/* One access in the loop, and an address that survives it: under emulation, samples land only at
 * the start of a block. */
KERNEL void use(char *half)
{
    for (volatile char *at = half; at < half + HALF; at += 256)
        *at = 1;
}

static size_t count_pages_on(unsigned node, char *half)
{
    size_t count = 0;
    for (char *page = half; page < half + HALF; page += PAGE) {
        int actual = -1;
        syscall(SYS_move_pages, 0, 1L, &page, NULL, &actual, 0);
        count += actual == (int)node;
    }
    return count;
}

static void *work(void *argument)
{
    const size_t index = *(size_t *)argument;
    char *const halves[] = {global + index * HALF, heap + index * HALF};
    unsigned node = 0;
    size_t local = 0;
    for (size_t round = 0, before = SIZE_MAX; round <= extra_rounds && local != before; round++) {
        FOR_CPU_MS(work_ms)
        {
            use(halves[0]);
            use(halves[1]);
        }
        getcpu(NULL, &node);
        before = round && local ? local : SIZE_MAX;
        local = count_pages_on(node, halves[0]) + count_pages_on(node, halves[1]);
    }
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    printf("thread %zu node %u cpus %d local %f\n", index + 1, node, CPU_COUNT(&allowed),
           (double)local * PAGE / (2.0 * HALF));
    return NULL;
}

int main(int argc, char **argv)
{
    work_ms = strtod(argv[1], NULL);
    extra_rounds = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    heap = malloc(sizeof global);
    for (size_t at = 0; at < sizeof global; at += PAGE)
        global[at] = heap[at] = 1;
    pthread_t threads[2];
    size_t indexes[2] = {0, 1};
    for (size_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, &indexes[i]);
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
