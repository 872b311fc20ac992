/* Usage: generated CASE [SECONDS [LIBRARY]]
 * Runs one shape of generated code under main > outer > caller, and then under the library's.
 * Built with frame pointers, so that following those blindly gives a stack that looks right. */
#include "generated_code.h"
#include "timing.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void (*generated)(long count, void (*callee)(void), void *decoy);

LABELS frameless[], frameless_caller[], stale_return[], endless[], opaque[], stepped[];
#if defined(__x86_64__)
enum { STEP = SIGTRAP };
DEFINE_CODE(
    code, "frameless: dec %rdi; jnz frameless; ret\n"
          "frameless_caller: sub $24, %rsp; call *%rsi; add $24, %rsp; ret\n"
          /* These have a frame, in which a return address lies about. */
          "stale_return: push %rbp; mov %rsp, %rbp; push %rdx; push %rdx\n"
          "1: dec %rdi; jnz 1b; leave; ret\n"
          "endless: push %rbp; mov %rsp, %rbp; push %rdx; push %rdx\n"
          "1: mov %rdi, -8(%rbp); dec %rdi; jnz 1b; lea 2f(%rip), %rax; jmp *%rax\n"
          "2: leave; ret\n"
          /* Nothing in this loop tells where its caller is. */
          "opaque: lea 1f(%rip), %rax; lea 2f(%rip), %rcx\n"
          "1: dec %rdi; cmovz %rcx, %rax; jmp *%rax\n"
          "2: ret\n"
          /* The trap flag holds it at each instruction of a prologue and an epilogue. */
          "stepped: pushf; orl $0x100, (%rsp); popf; nop; nop\n"
          "push %rbp; mov %rsp, %rbp; push %rbx; sub $24, %rsp; add $24, %rsp; pop %rbx; pop %rbp\n"
          "pushf; andl $~0x100, (%rsp); popf; ret\n");
#else
enum { STEP = SIGSEGV };
/* The same shapes. With no trap flag, each step is a fault. */
DEFINE_CODE(code, "frameless: subs x0, x0, #1; b.ne frameless; ret\n"
                  "frameless_caller: str x30, [sp, #-32]!; blr x1; ldr x30, [sp], #32; ret\n"
                  "stale_return:" CODE_ENTER "stp x2, x2, [sp, #-16]!; mov x30, x2\n"
                  "1: subs x0, x0, #1; b.ne 1b; mov sp, x29\n" CODE_LEAVE "endless:" CODE_ENTER
                  "stp x2, x2, [sp, #-16]!; mov x30, x2\n"
                  "1: str x0, [x29, #-8]; subs x0, x0, #1; b.ne 1b; adr x3, 2f; br x3\n"
                  "2: mov sp, x29\n" CODE_LEAVE "opaque: adr x3, 1f; adr x4, 2f\n"
                  "1: subs x0, x0, #1; csel x3, x4, x3, eq; br x3\n"
                  "2: ret\n"
                  "stepped: mov x4, #0; ldr x3, [x4]; stp x29, x30, [sp, #-32]!\n"
                  "ldr x3, [x4]; mov x29, sp; ldr x3, [x4]\n"
                  "sub sp, sp, #32; ldr x3, [x4]; add sp, sp, #32; ldr x3, [x4]\n"
                  "ldp x29, x30, [sp], #32; ldr x3, [x4]; ret\n");
#endif

static double seconds;

KEEP static void callback(void)
{
    count_to(20000000);
}

KEEP static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    spin_for(0.01 * (signal == STEP));
#if defined(__aarch64__)
    ((ucontext_t *)context)->uc_mcontext.pc += 4;
#endif
}

KEEP static void *return_address(void)
{
    return __builtin_return_address(0);
}

KEEP static void *decoy(void)
{
    return return_address();
}

KEEP static void caller(generated function)
{
    void *const stale = decoy();
    for (const double end = now() + seconds; now() < end;)
        function(20000000, callback, stale);
}

KEEP static void outer(generated function)
{
    caller(function);
}

int main(int argc, char **argv)
{
    const struct {
        const char *name, *start;
    } cases[] = {
        {"frameless", frameless},
        {"frameless_caller", frameless_caller},
        {"stale_return", stale_return},
        {"endless", endless},
        {"opaque", opaque},
        {"stepped", stepped},
    };
    char *const copy = mmap(NULL, (size_t)getpagesize(), PROT_READ | PROT_WRITE | PROT_EXEC,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    copy_code(copy, code, code_end);
    sigaction(STEP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    seconds = argument(argc, argv, 2, 0.3);
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(cases[i].name, argv[1]) != 0)
            continue;
        const generated function = (generated)(copy + (cases[i].start - code));
        outer(function);
        if (argc > 3)
            ((void (*)(generated))dlsym(dlopen(argv[3], RTLD_NOW), "relay"))(function);
    }
    /* Generated code can be read only while its process lives. */
    usleep(100000);
    return 0;
}
