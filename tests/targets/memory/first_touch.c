/* Usage: first_touch MS
 * The main thread touches all of a global array and of a heap block; then two workers use a half of
 * each. A worker prints its number, its node, and the share of its pages that are on that node. */
#include "memory/workload.h"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, HALF = 20 << 20 };

char global[2 * HALF] __attribute__((aligned(PAGE)));
static char *heap;
static double work_ms;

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
    FOR_CPU_MS(work_ms)
    {
        use(global + index * HALF);
        use(heap + index * HALF);
    }
    unsigned node = 0;
    cpu_set_t allowed;
    getcpu(NULL, &node);
    sched_getaffinity(0, sizeof allowed, &allowed);
    const size_t local =
        count_pages_on(node, global + index * HALF) + count_pages_on(node, heap + index * HALF);
    printf("thread %zu node %u cpus %d local %f\n", index + 1, node, CPU_COUNT(&allowed),
           (double)local * PAGE / (2.0 * HALF));
    return NULL;
}

int main(int argc, char **argv)
{
    work_ms = strtod(argv[argc - 1], NULL);
    heap = malloc(sizeof global);
    memset(global, 1, sizeof global);
    memset(heap, 1, sizeof global);
    pthread_t threads[2];
    size_t indexes[2] = {0, 1};
    for (size_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, &indexes[i]);
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
