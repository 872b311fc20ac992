/* Allocates in many ways, and prints what each function took, kept and held at the peak. */
#define _GNU_SOURCE
#include "heap/own_books.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum { MANY = 20000, DEPTH = 300, PAGE = 4096, MEGABYTE = 1 << 20 };

static struct block blocks[MANY];

SITE void churns(void)
{
    for (long i = 0; i < 5 * MANY; i++)
        give(TAKE(1 + i % 777));
}

SITE void leaks(void)
{
    for (long i = 0; i < 1000; i++)
        TAKE(100 + i); /* line: leak */
}

SITE void takes_nothing(void)
{
    TAKE(0);
}

SITE void swells(void)
{
    for (long i = 0; i < MANY; i++)
        memset((blocks[i] = TAKE(1000)).address, 1, 1000);
}

SITE void comes_after_the_peak(void)
{
    TAKE(MEGABYTE);
}

SITE void grows(void)
{
    struct block block = TAKE(8);
    for (long size = 16; size <= MEGABYTE; size *= 2) {
        note_free(block);
        block = note(__func__, realloc(block.address, size), size);
    }
}

SITE void zeroes(void)
{
    note(__func__, calloc(25, 40), 25 * 40);
}

SITE void *on_another_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "helper");
    for (long i = 0; i < MANY; i++)
        blocks[i] = TAKE(24);
    return unused;
}

static inline __attribute__((always_inline)) void inlined(void)
{
    TAKE(333);
}

SITE void recurses(int depth)
{
    volatile char frame[100];
    frame[0] = 0;
    if (depth)
        recurses(depth - 1);
    else
        inlined();
    frame[1] = frame[0];
}

SITE void maps(void)
{
    char *const start =
        mmap(NULL, 100 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(start + 10 * PAGE, 20 * PAGE);
    munmap(start, 5 * PAGE);
    printf("mapped %d %d\n", 100 * PAGE, 75 * PAGE);
}

static void print_status(void)
{
    FILE *const status = fopen("/proc/self/status", "r");
    for (char line[256]; fgets(line, sizeof line, status);)
        fputs(line, stdout);
    fclose(status);
}

int main(void)
{
    churns();
    leaks();
    takes_nothing();
    swells();
    for (long i = 10; i < MANY; i++)
        give(blocks[i]);
    comes_after_the_peak();
    grows();
    zeroes();
    pthread_t thread;
    pthread_create(&thread, NULL, on_another_thread, NULL);
    pthread_join(thread, NULL);
    for (long i = 1; i < MANY; i++)
        give(blocks[i]);
    recurses(DEPTH);
    maps();
    print_status();
    print_sites();
    return 0;
}
