/* Calls each function of an allocator in a site of its own. The blocks are so large that sampling
 * every 64 bytes takes them all, except in the sites whose names start with `empty`. */
#include "heap/own_books.h"

#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define NOTE(call, size) note(__func__, call, size)

enum { SIZE = 4096, HUGE_SIZE = 40 << 20, MAPPED = 1 << 20, COUNT = 600 };

static volatile size_t too_much = SIZE_MAX / 2 - SIZE;

/* Enough blocks to take an allocator through its slow paths too. Every third stays. */
#define MANY(allocation, release) \
    for (int i = 0; i < COUNT; i++) { \
        const long size = SIZE + 64L * i; \
        const struct block block = NOTE(allocation, size); \
        if (i % 3) { \
            note_free(block); \
            release; \
        } \
    }
#define FORM(name, allocation, release) \
    static SITE void name(void) \
    { \
        MANY(allocation, release) \
    }
#define FREE free(block.address)

FORM(by_malloc, malloc(size), FREE)
FORM(by_calloc, calloc(size / 64, 64), FREE)
FORM(by_realloc_of_nothing, realloc(NULL, size), FREE)
FORM(by_aligned_alloc, aligned_alloc(64, size), FREE)
FORM(by_memalign, memalign(i % 2 ? 8 : 8192, size), FREE)
FORM(by_valloc, valloc(size), FREE)
FORM(by_posix_memalign, ({
         void *stored = NULL;
         assert(posix_memalign(&stored, 256, size) == 0);
         assert(posix_memalign(&stored, 3, size) == EINVAL);
         stored;
     }),
     FREE)

static SITE void resizes(void)
{
    struct block block = TAKE(SIZE);
    const long sizes[] = {SIZE + 8, 300000, HUGE_SIZE, 2L * HUGE_SIZE, HUGE_SIZE, 9000, 8992};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        note_free(block);
        block = NOTE(i % 2 ? realloc(block.address, sizes[i])
                           : reallocarray(block.address, sizes[i] / 8, 8),
                     sizes[i]);
    }
}

static SITE void fails(void)
{
    const struct block kept = TAKE(SIZE), freed = TAKE(2L * SIZE);
    errno = 0;
    assert(!malloc(too_much) && errno == ENOMEM);
    assert(!calloc(too_much, 4) && !realloc(kept.address, too_much));
    assert(!realloc(freed.address, too_much) && !reallocarray(freed.address, too_much, 4));
    give(freed);
    free(NULL);
}

static SITE void empty_result(struct block block)
{
    note_free(block);
    /* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI) */
    void *const result = realloc(block.address, 0);
    if (result)
        NOTE(result, 0);
    TAKE(0); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
}

static SITE void is_resized_to_nothing(void)
{
    empty_result(TAKE(SIZE));
}

static void *give_back(void *block)
{
    give(*(struct block *)block);
    return NULL;
}

static SITE void is_freed_by_another_thread(void)
{
    struct block block = TAKE(SIZE);
    pthread_t thread;
    pthread_create(&thread, NULL, give_back, &block);
    pthread_join(thread, NULL);
}

/* Maps 1 + 3 MB, and keeps 2. */
static SITE void maps(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *memory = mmap(NULL, MAPPED, PROT_READ | PROT_WRITE, flags, -1, 0);
    assert(mremap(memory, MAPPED, too_much, MREMAP_MAYMOVE) == MAP_FAILED);
    memory = mremap(memory, MAPPED, 3L * MAPPED, MREMAP_MAYMOVE);
    munmap(memory, MAPPED / 2);
    assert(mmap(memory + MAPPED, MAPPED / 2, PROT_NONE, flags | MAP_FIXED, -1, 0) != MAP_FAILED);
    assert(mmap(NULL, too_much, PROT_READ, flags, -1, 0) == MAP_FAILED);
}

#if defined JEMALLOC
#include <jemalloc/jemalloc.h>
FORM(by_mallocx, mallocx(size, MALLOCX_ALIGN(128)), dallocx(block.address, 0))
FORM(with_sized_free, mallocx(size, 0), sdallocx(block.address, size, 0))

static SITE void resizes_in_its_own_ways(void)
{
    struct block block = NOTE(mallocx(SIZE, 0), SIZE);
    note_free(block);
    block = NOTE(rallocx(block.address, HUGE_SIZE, 0), HUGE_SIZE);
    assert(xallocx(block.address, too_much / 4, 0, 0) < too_much / 4);
    assert(xallocx(block.address, HUGE_SIZE - 8, 0, 0) >= HUGE_SIZE - 8);
    note_free(block);
    NOTE(block.address, HUGE_SIZE - 8);
}
#define OWN_FORMS by_mallocx, with_sized_free, resizes_in_its_own_ways
#elif defined TCMALLOC
#include <gperftools/tcmalloc.h>
void *tc_new(size_t size);
void tc_delete(void *block);
FORM(by_tc_malloc, tc_malloc(size), tc_free_sized(block.address, size))
FORM(by_tc_new, tc_new(size), tc_delete(block.address))
FORM(without_handler, tc_malloc_skip_new_handler(size), tc_cfree(block.address))
#define OWN_FORMS by_tc_malloc, by_tc_new, without_handler
#elif defined MIMALLOC
#include <mimalloc.h>
static char text[SIZE + 64 * COUNT] = {[0 ... SIZE + 64 * COUNT - 2] = 'x'};
FORM(by_mi_zalloc, mi_zalloc(size), mi_free_size(block.address, size))
FORM(by_mi_mallocn, mi_mallocn(size / 8, 8), mi_free(block.address))
FORM(by_mi_aligned, mi_malloc_aligned(size, 512), mi_free_aligned(block.address, 512))
FORM(by_mi_recalloc, mi_recalloc(NULL, size / 8, 8), mi_cfree(block.address))
FORM(by_mi_strndup, mi_strndup(text, size - 1), FREE)
#define HEAP mi_heap_get_backing()
FORM(by_mi_heap_malloc, mi_heap_malloc(HEAP, size), FREE)
FORM(by_mi_heap_calloc, mi_heap_calloc_aligned(HEAP, size / 8, 8, 128), FREE)
FORM(by_mi_heap_strndup, mi_heap_strndup(HEAP, text, size - 1), FREE)

static SITE void resizes_in_a_heap(void)
{
    mi_heap_t *const heap = mi_heap_new();
    struct block block = TAKE(SIZE + 8);
    for (long size = SIZE; size < HUGE_SIZE; size *= 9) {
        note_free(block);
        block = NOTE(mi_heap_realloc(heap, block.address, size), size);
    }
    mi_heap_delete(heap);
    if (getenv("DESTROY"))
        mi_heap_destroy(mi_heap_new());
}
#define OWN_FORMS \
    by_mi_zalloc, by_mi_mallocn, by_mi_aligned, by_mi_recalloc, by_mi_strndup, by_mi_heap_malloc, \
        by_mi_heap_calloc, by_mi_heap_strndup, resizes_in_a_heap
#else
#define OWN_FORMS
#endif

int main(void)
{
    void (*const forms[])(void) = {by_malloc,
                                   by_calloc,
                                   by_realloc_of_nothing,
                                   by_aligned_alloc,
                                   by_memalign,
                                   by_valloc,
                                   by_posix_memalign,
                                   resizes,
                                   fails,
                                   is_resized_to_nothing,
                                   is_freed_by_another_thread,
                                   maps,
                                   OWN_FORMS};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        forms[i]();
    print_sites();
    return 0;
}
