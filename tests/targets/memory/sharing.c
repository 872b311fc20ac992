/* Two threads go through four ways of using neighbouring bytes. Only `pair` is falsely shared. */
#include "memory/workload.h"

#include <pthread.h>

#define LINE __attribute__((aligned(64)))

enum { ROUND = 20000, STAGE_MS = 150, PHASE_MS = 40, PHASES = 4 };

struct two {
    long left, right;
} LINE;

struct two pair, common, phased;

struct {
    long left LINE;
    long right LINE;
} padded;

static pthread_barrier_t barrier;

#define BUMP(word) \
    for (int i = 0; i < ROUND; i++) \
    __atomic_fetch_add(&(word), 1, __ATOMIC_RELAXED)

KERNEL void bump_left(void)
{
    BUMP(pair.left); /* line: left */
}

KERNEL void bump_right(void)
{
    BUMP(pair.right); /* line: right */
}

KERNEL void bump(long *word)
{
    BUMP(*word);
}

static void *work(void *is_right)
{
    pthread_barrier_wait(&barrier);
    FOR_CPU_MS(STAGE_MS)
    (is_right ? bump_right : bump_left)();
    pthread_barrier_wait(&barrier);
    FOR_CPU_MS(STAGE_MS)
    {
        bump(&common.left);
        bump(&common.right);
    }
    pthread_barrier_wait(&barrier);
    FOR_CPU_MS(STAGE_MS)
    bump(is_right ? &padded.right : &padded.left);
    for (int phase = 0; phase < PHASES; phase++) {
        pthread_barrier_wait(&barrier);
        FOR_CPU_MS(phase % 2 == !!is_right ? PHASE_MS : 0)
        bump(is_right ? &phased.right : &phased.left);
    }
    return NULL;
}

int main(void)
{
    pthread_t left, right;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&left, NULL, work, NULL);
    pthread_create(&right, NULL, work, &right);
    pthread_join(left, NULL);
    pthread_join(right, NULL);
    return 0;
}
