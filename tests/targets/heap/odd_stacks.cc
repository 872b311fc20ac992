// Allocates where a stack is not a plain chain of calls, and through C++'s `new`.
#include <csignal>
#include <cstdlib>
#include <ucontext.h>

#define SITE extern "C" __attribute__((noinline, noclone, used))

void *volatile kept;

SITE void with_new()
{
    kept = new long[100];
}

SITE void in_handler(int)
{
    kept = malloc(100);
}

SITE void in_coroutine()
{
    kept = malloc(100);
}

SITE __attribute__((noreturn)) void never_returns()
{
    kept = malloc(100);
    exit(0);
}

// Its rule is no plain one, and its last instruction is the call.
SITE void realigns(int size)
{
    alignas(64) char aligned[64];
    kept = aligned;
    kept = __builtin_alloca(size);
    never_returns();
}

int main(int count, char **)
{
    static char stack[1 << 16];
    static ucontext_t first, second;
    with_new();
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
    getcontext(&second);
    second.uc_stack = {stack, 0, sizeof stack};
    second.uc_link = &first;
    makecontext(&second, in_coroutine, 0);
    swapcontext(&first, &second);
    realigns(count);
}
