/* Usage: renames COUNT. Takes a page fault under each of COUNT process names, and then a hundred
 * under the name "heavy". */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum { PAGE = 4096, HEAVY_FAULTS = 100 };

int main(int argc, char **argv)
{
    const long count = strtol(argv[argc - 1], NULL, 10);
    char *const page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < count + HEAVY_FAULTS; i++) {
        char name[32] = "heavy";
        if (i < count)
            snprintf(name, sizeof name, "job%ld", i);
        prctl(PR_SET_NAME, name);
        *(volatile char *)page = 1;
        madvise(page, PAGE, MADV_DONTNEED);
    }
    return 0;
}
