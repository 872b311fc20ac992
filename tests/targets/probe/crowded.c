/* Recursion a million deep, one function on many threads, and more contexts than a tree holds. */
#include "probe/truth.h"

#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

enum { DEPTH = 1000000, THREADS = 8, CALLS = 100000, ALLOCATIONS = 1000, FORKS = 17 };

PROBED long descends(long depth)
{
    long below = depth ? descends(depth - 1) : 0;
    __asm__ volatile("" : "+r"(below));
    return below + 1;
}

PROBED void shared(void)
{
    BARRIER();
}

PROBED void sleeps_at_the_bottom(void)
{
    usleep(50000);
    BARRIER();
}

PROBED void left(int depth, long path), right(int depth, long path), joins(int depth, long path);

void left(int depth, long path)
{
    joins(depth, 2 * path);
    BARRIER();
}

void right(int depth, long path)
{
    joins(depth, 2 * path + 1);
    BARRIER();
}

void joins(int depth, long path)
{
    if (depth) {
        left(depth - 1, path);
        right(depth - 1, path);
    } else if (path == (1 << FORKS) - 1) {
        sleeps_at_the_bottom();
    }
    BARRIER();
}

static void *go_deep(void *unused)
{
    CHECK(descends(DEPTH) == DEPTH + 1);
    return unused;
}

static void *crowd(void *unused)
{
    for (int i = 0; i < CALLS; i++)
        shared();
    for (int i = 0; i < ALLOCATIONS; i++) {
        void *volatile block = memalign(64, i + 1);
        free(block);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS + 1];
    pthread_attr_t large;
    pthread_attr_init(&large);
    pthread_attr_setstacksize(&large, 64L * DEPTH);
    for (int i = 0; i <= THREADS; i++)
        CHECK(pthread_create(&threads[i], i ? NULL : &large, i ? crowd : go_deep, NULL) == 0);
    for (int i = 0; i <= THREADS; i++)
        pthread_join(threads[i], NULL);
    joins(FORKS, 0);
    expect_calls("descends", DEPTH + 1);
    expect_calls("shared", THREADS * CALLS);
    expect_calls("left", (1 << FORKS) - 1);
    expect_calls("joins", (2 << FORKS) - 1);
    expect_calls("memalign", THREADS * ALLOCATIONS);
    return 0;
}
