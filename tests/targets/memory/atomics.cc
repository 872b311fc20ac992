// Two threads falsely share a line through the standard library: atomics, and then locks.
#include "memory/workload.h"

#include <atomic>
#include <thread>

enum { ROUND = 5000, ROUNDS = 100, ROUND_MS = 2 };

struct alignas(64) {
    std::atomic<long> left, right;
} counters;

struct alignas(64) {
    pthread_spinlock_t left, right;
} locks;

KERNEL void bump_left()
{
    for (int i = 0; i < ROUND; i++)
        ++counters.left; /* line: counters.left */
}

KERNEL void bump_right()
{
    for (int i = 0; i < ROUND; i++)
        counters.right.fetch_add(2, std::memory_order_relaxed); /* line: counters.right */
}

// So that even without optimisation the time is in the call, and not in the loop.
#define FOUR_TIMES(call) call, call, call, call

KERNEL void lock(pthread_spinlock_t *word)
{
    for (int i = 0; i < ROUND; i++)
        FOUR_TIMES(pthread_spin_trylock(word)); /* line: locks */
}

static pthread_barrier_t barrier;

static void work(void (*bump)(), pthread_spinlock_t *word)
{
    pthread_spin_init(word, PTHREAD_PROCESS_PRIVATE);
    for (int round = 0; round < 2 * ROUNDS; round++) {
        pthread_barrier_wait(&barrier); // neither gets far ahead, however they are scheduled
        FOR_CPU_MS(ROUND_MS)
        (round < ROUNDS ? bump() : lock(word));
    }
}

int main()
{
    pthread_barrier_init(&barrier, nullptr, 2);
    std::thread left(work, bump_left, &locks.left), right(work, bump_right, &locks.right);
    left.join();
    right.join();
}
