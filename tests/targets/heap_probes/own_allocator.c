/* An allocator of the program's own, under jemalloc's names with a prefix. Its functions call and
 * jump to one another, ask for more than they hand out, and may be left by a longjmp.
 * With UNPROBEABLE, its malloc has a jump whose targets nothing tells. */
#include "heap/own_books.h"

#include <setjmp.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { SIZE = 4096, FATAL_SIZE = 12345, PAGE = 4096, COUNT = 100 };

static jmp_buf out_of_memory;

#ifdef UNPROBEABLE
__asm__(".globl own_malloc\n.type own_malloc, @function\nown_malloc:\n"
        "lea 1f(%rip), %rax\nadd %rdi, %rax\nxor %rsi, %rax\njmp *%rax\n"
        "1: nop\nret\nxor %eax, %eax\nret\n.size own_malloc, . - own_malloc");
void *own_malloc(size_t size);
#else
SITE void *own_malloc(size_t size)
{
    if (size == FATAL_SIZE)
        longjmp(out_of_memory, 1);
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
#endif

SITE void own_free(void *block)
{
    munmap((char *)block - (uintptr_t)block % PAGE, PAGE);
}

SITE void *own_calloc(size_t count, size_t size)
{
    return memset(own_malloc(count * size), 0, count * size);
}

SITE void *own_mallocx(size_t size, int flags)
{
    return flags ? (char *)own_malloc(size + 64) + 64 : own_malloc(size);
}

SITE void *own_realloc(void *old, size_t size)
{
    void *const block = memcpy(own_malloc(size), old, 8);
    own_free(old);
    return block;
}

/* As in Redis, these two do not go through the plain ones. */
SITE void *own_malloc_with_usize(size_t size, size_t *usable)
{
    *usable = size;
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SITE void own_free_with_usize(void *block, size_t *usable)
{
    *usable = PAGE;
    munmap(block, PAGE);
}

static SITE void asks_for_sizes(void)
{
    size_t usable = 0;
    note(__func__, own_malloc_with_usize(SIZE, &usable), SIZE);
    const struct block block = note(__func__, own_malloc(SIZE), SIZE);
    note_free(block);
    own_free_with_usize(block.address, &usable);
}

static SITE void nests(void)
{
    for (int i = 0; i < COUNT; i++) {
        note(__func__, own_calloc(2, SIZE), 2L * SIZE);
        const struct block block = note(__func__, own_mallocx(SIZE, i % 2), SIZE);
        note_free(block);
        note(__func__, own_realloc(block.address, 3L * SIZE), 3L * SIZE);
    }
}

static SITE void goes_deeper_afterwards(void)
{
    volatile char frame[512];
    frame[0] = 0;
    note(__func__, own_malloc(SIZE), SIZE + frame[0]);
}

static SITE void is_left(void)
{
    if (!setjmp(out_of_memory))
        own_malloc(FATAL_SIZE);
    goes_deeper_afterwards();
    note(__func__, own_malloc(SIZE), SIZE);
}

int main(int count, char **words)
{
    (void)words;
    puts("running");
    fflush(stdout);
    nests();
    asks_for_sizes();
    if (count > 1)
        is_left();
    print_sites();
    return 0;
}
