/* Spins in code that it has copied to anonymous memory, and names that in a perf map, which the
 * test removes. Prints its process id. */
#include "generated_code.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

DEFINE_CODE(countdown, CODE_COUNT_FIRST_DOWN "ret\n");

int main(void)
{
    const size_t size = (size_t)(countdown_end - countdown);
    void *const code =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    copy_code(code, countdown, countdown_end);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *const map = fopen(path, "w");
    fprintf(map, "%lx %zx compiled countdown\n", (unsigned long)code, size);
    fclose(map);
    ((void (*)(long))code)(300000000);
    printf("%d\n", getpid());
    return 0;
}
