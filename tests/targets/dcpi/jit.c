/* Spins in code that it has copied to anonymous memory, and names that in a perf map, which the
 * test removes. Prints its process id. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

extern const char countdown[], countdown_end[];
__asm__(".text\ncountdown: dec %rdi\njnz countdown\nret\ncountdown_end:");

int main(void)
{
    const size_t size = (size_t)(countdown_end - countdown);
    void *const code =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, countdown, size);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *const map = fopen(path, "w");
    fprintf(map, "%lx %zx compiled countdown\n", (unsigned long)code, size);
    fclose(map);
    ((void (*)(long))code)(300000000);
    printf("%d\n", getpid());
    return 0;
}
