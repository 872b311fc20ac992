/* Takes 7 page faults in `leaf`, below 1,500 frames, and 11 in code that has no name. */
#include "generated_code.h"

#include <sys/mman.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())

enum { FRAMES = 1500, DEEP_FAULTS = 7, NAMELESS_FAULTS = 11 };

DEFINE_CODE(store, CODE_STORE_AT_FIRST "ret\n");

static char *map_pages(size_t count, int protection)
{
    return mmap(NULL, count * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static __attribute__((noinline, noclone)) void leaf(volatile char *pages)
{
    for (size_t i = 0; i < DEEP_FAULTS; i++)
        pages[i * PAGE] = 1;
}

static __attribute__((noinline, noclone)) void descend(int frames, char *pages)
{
    if (frames > 1)
        descend(frames - 1, pages);
    else
        leaf(pages);
    __asm__ volatile("");
}

int main(void)
{
    descend(FRAMES, map_pages(DEEP_FAULTS, PROT_READ | PROT_WRITE));
    char *const code = map_pages(1, PROT_READ | PROT_WRITE | PROT_EXEC);
    copy_code(code, store, store_end);
    char *const pages = map_pages(NAMELESS_FAULTS, PROT_READ | PROT_WRITE);
    for (size_t i = 0; i < NAMELESS_FAULTS; i++)
        ((void (*)(char *))code)(pages + i * PAGE);
    return 0;
}
