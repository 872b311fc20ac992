/* Takes 7 page faults in `leaf`, below 1,500 frames, and 11 in code that has no name. */
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, FRAMES = 1500, DEEP_FAULTS = 7, NAMELESS_FAULTS = 11 };

extern const char store[], store_end[];
__asm__(".text\nstore: movb $1, (%rdi)\nret\nstore_end:");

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
    memcpy(code, store, (size_t)(store_end - store));
    char *const pages = map_pages(NAMELESS_FAULTS, PROT_READ | PROT_WRITE);
    for (size_t i = 0; i < NAMELESS_FAULTS; i++)
        ((void (*)(char *))code)(pages + i * PAGE);
    return 0;
}
