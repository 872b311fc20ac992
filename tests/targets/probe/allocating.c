/* Threads hand blocks of many sizes to each other, and check what is in them. */
#include "probe/truth.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { THREADS = 6, ROUNDS = 100000, SHELVES = 256 };

static size_t *_Atomic shelves[SHELVES];

static void *trade(void *argument)
{
    uint64_t state = (uintptr_t)argument + 1;
    for (int round = 0; round < ROUNDS; round++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        const size_t words = 2 + (state >> 40) % (round % 100 ? 64 : 40000);
        size_t *const block = malloc(words * sizeof *block);
        block[0] = block[words - 1] = words;
        size_t *const old = atomic_exchange(&shelves[state >> 56], block);
        CHECK(!old || old[old[0] - 1] == old[0]);
        free(old);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, trade, (void *)i) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    puts("all blocks were whole");
    return 0;
}
