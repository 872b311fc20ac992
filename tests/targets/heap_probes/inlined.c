/* What link-time optimisation makes of jemalloc: copies of its fast paths in other functions, which
 * with REDIS have that server's names. */
#include "heap/own_books.h"

#ifdef REDIS
#define takes_a_block zmalloc
#define tries_for_a_block ztrymalloc_usable
#define gives_a_block zfree
#endif

#define APART __attribute__((noinline, noclone, used, weak))

enum { SIZE = 4096, COUNT = 10 };

static char pool[COUNT][SIZE], *next = *pool;
static void *cached;

APART void *je_malloc_default(size_t size)
{
    return (next += size) - size;
}

APART void je_free_default(void *block)
{
    (void)block;
}

static inline __attribute__((always_inline)) void *take(size_t size)
{
    void *const block = cached;
    cached = NULL;
    return block ?: je_malloc_default(size);
}

static inline __attribute__((always_inline)) void put(void *block)
{
    if (cached)
        je_free_default(cached);
    cached = block;
}

APART void *helps(size_t size)
{
    return take(size);
}

APART void *je_malloc(size_t size)
{
    return helps(size);
}

APART void je_free(void *block)
{
    put(block);
}

APART void *takes_a_block(size_t size)
{
    return take(size);
}

APART void *tries_for_a_block(size_t size)
{
    return take(size);
}

APART void gives_a_block(void *block)
{
    put(block);
}

int main(void)
{
    for (int i = 0; i < COUNT; i++) {
        const struct block block = note(__func__, takes_a_block(SIZE), SIZE);
        if (i % 2) {
            note_free(block);
            gives_a_block(block.address);
        }
    }
    print_sites();
    return 0;
}
