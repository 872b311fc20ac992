// Faults at a function's first instruction and just after it, with handlers that throw, list the
// stack, skip the instruction, or repair the page and try again. The number of arguments chooses
// the first of these.
#include "probe/truth.h"

#include <csignal>
#include <execinfo.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096, ROUNDS = 20, LOAD_SIZE = 2 };
static enum { THROWS, SKIPS, REPAIRS } habit;
static int *page;
static int frames;
static uintptr_t reported;

__asm__(".text\n"
        ".macro FUNCTION name\n"
        ".globl \\name; .type \\name, @function; .balign 16; \\name: .cfi_startproc\n"
        ".endm\n"
        "FUNCTION loads_first\n"
        "mov (%rdi), %eax; add $1, %eax; add $1, %eax; ret\n"
        ".cfi_endproc; .size loads_first, . - loads_first\n"
        "FUNCTION loads_second\n"
        "push %rbx; .cfi_def_cfa_offset 16\n"
        "mov (%rdi), %eax; add $1, %eax; add $1, %eax\n"
        "pop %rbx; .cfi_def_cfa_offset 8; ret\n"
        ".cfi_endproc; .size loads_second, . - loads_second\n");
extern "C" int loads_first(const int *), loads_second(const int *);

static void on_fault(int /*signal*/, siginfo_t * /*info*/, void *context)
{
    greg_t &pc = static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_RIP];
    void *stack[64];
    if (habit == REPAIRS) {
        mprotect(page, PAGE, PROT_READ);
        return;
    }
    frames = backtrace(stack, 64);
    reported = static_cast<uintptr_t>(pc);
    if (habit == THROWS)
        throw 1;
    pc += LOAD_SIZE;
}

PROBED int tries(int (*load)(const int *))
{
    mprotect(page, PAGE, PROT_NONE);
    try {
        return load(page);
    } catch (int) {
        return -1;
    }
}

int main(int argc, char ** /*argv*/)
{
    page = static_cast<int *>(mmap(nullptr, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    struct sigaction action = {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(SIGSEGV, &action, nullptr);
    int (*const loads[])(const int *) = {loads_first, loads_second};
    for (auto *load : loads) {
        for (int i = 0; i < 3 * ROUNDS; i++) {
            habit = static_cast<decltype(habit)>((i + argc - 1) % 3);
            const int result = tries(load);
            printf("%d %d %d\n", habit == SKIPS ? 0 : result, frames,
                   habit == REPAIRS
                       ? 0
                       : static_cast<int>(reported - reinterpret_cast<uintptr_t>(load)));
        }
    }
    expect_calls("tries", 6L * ROUNDS);
    return 0;
}
