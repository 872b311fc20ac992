/* Takes an exact number of page faults at one instruction, on demand: for each number on standard
 * input it touches that many fresh pages, and then prints "done". */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

static __attribute__((noinline, noclone)) void touch(volatile char *page)
{
    *page = 1;
}

int main(void)
{
    char *const page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (long left = strtol(line, NULL, 10); left > 0; left--) {
            touch(page);
            madvise(page, PAGE, MADV_DONTNEED);
        }
        puts("done");
        fflush(stdout);
    }
    return 0;
}
