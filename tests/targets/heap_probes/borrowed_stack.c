/* Waits for its input on a borrowed stack, as a server's coroutine does, and then gives half of
 * that memory back. The unwind rules of the switch lead beyond the stack's end. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { STACK_SIZE = 64 << 10, SIZE = 4096 };

static void *volatile kept;

__asm__(".type call_on, @function\ncall_on:\n.cfi_startproc\n"
        "push %rbx\n.cfi_adjust_cfa_offset 8\nmov %rsp, %rbx\nmov %rdi, %rsp\ncall *%rsi\n"
        "mov %rbx, %rsp\npop %rbx\nret\n.cfi_endproc\n.size call_on, . - call_on");
void call_on(void *stack_top, void (*function)(void));

static void waits(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
}

static void allocates(void)
{
    kept = malloc(SIZE);
}

int main(void)
{
    char *const stacks =
        mmap(NULL, 2L * STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    call_on(stacks + 2L * STACK_SIZE, waits);
    call_on(stacks + STACK_SIZE, allocates);
    mprotect(stacks + STACK_SIZE, STACK_SIZE, PROT_NONE);
    call_on(stacks + STACK_SIZE, allocates);
    waits();
    return 0;
}
