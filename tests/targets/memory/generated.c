/* Runs a loop from anonymous memory, as a JIT would. It adds to `total`. */
#include "memory/workload.h"

#include <sys/mman.h>

long total;

extern const char loop_start[], loop_end[];
__asm__(".pushsection .rodata\n"
        "loop_start: mov $100000, %ecx\n"
        "1: lock incq (%rdi)\n"
        "dec %ecx\n"
        "jnz 1b\n"
        "ret\n"
        "loop_end: .popsection");

int main(void)
{
    void *const code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop_start, (size_t)(loop_end - loop_start));
    FOR_CPU_MS(100)
    ((void (*)(long *))code)(&total);
    return 0;
}
