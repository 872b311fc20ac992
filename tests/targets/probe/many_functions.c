/* 5,000 functions, and a thread that notes the longest time for which it did not run. Each line of
 * input prints that time in ms and starts afresh. */
#include "probe/truth.h"

#include <pthread.h>
#include <unistd.h>

__asm__(".text\n"
        ".macro FUNCTION\n"
        ".type function_\\@, @function\n"
        ".balign 16\n"
        "function_\\@: push %rbx; mov %rdi, %rbx; test %rdi, %rdi; jz 1f\n"
        "call getpid@PLT; add %rbx, %rax; pop %rbx; ret\n"
        "1: .fill 100, 1, 0x90; xor %eax, %eax; pop %rbx; ret\n"
        ".size function_\\@, . - function_\\@\n"
        ".endm\n"
        ".rept 5000; FUNCTION; .endr\n");

static _Atomic int64_t longest_ns;

static void *watch(void *unused)
{
    for (int64_t before = now_ns(), now;; before = now) {
        usleep(100);
        now = now_ns();
        if (now - before > longest_ns)
            longest_ns = now - before;
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, watch, NULL);
    while (getchar() == '\n') {
        printf("%f\n", (double)longest_ns / 1e6);
        fflush(stdout);
        longest_ns = 0;
    }
    return 0;
}
