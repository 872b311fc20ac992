/* Usage: inner_stack signal|coroutine|wrapped [quit]
 * The other stack is a local array of `main`. `inner` lasts 100 ms and `outer` 200, and both go on
 * to make calls after the other stack has been used. "wrapped" switches in functions of its
 * own, and with "quit" neither returns. */
#include "probe/truth.h"

#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

enum { VISITS = 4 };

static ucontext_t home, away;
static int uses_signal, is_wrapped, quits;

PROBED void naps(useconds_t microseconds)
{
    usleep(microseconds);
    BARRIER();
}

PROBED void elsewhere(int signal)
{
    naps((useconds_t)signal);
    BARRIER();
}

PROBED int switches(ucontext_t *from, const ucontext_t *to)
{
    const int result = swapcontext(from, to);
    BARRIER();
    return result;
}

PROBED void coroutine(void)
{
    for (;;) {
        elsewhere(0);
        (is_wrapped ? switches : swapcontext)(&away, &home);
    }
}

PROBED void inner(void)
{
    for (int i = 0; i < VISITS; i++) {
        CHECK((uses_signal ? raise(SIGUSR1)
                           : (is_wrapped ? switches : swapcontext)(&home, &away)) == 0);
        naps(100000 / VISITS);
    }
    if (quits)
        exit(0);
    BARRIER();
}

PROBED void outer(void)
{
    inner();
    usleep(100000);
    BARRIER();
}

int main(int argc, char **argv)
{
    char room[1 << 16];
    const stack_t stack = {room, 0, sizeof room};
    uses_signal = argc > 1 && argv[1][0] == 's';
    is_wrapped = argc > 1 && argv[1][0] == 'w';
    quits = argc > 2;
    if (uses_signal) {
        sigaltstack(&stack, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = elsewhere, .sa_flags = SA_ONSTACK},
                  NULL);
    } else {
        getcontext(&away);
        away.uc_stack = stack;
        makecontext(&away, coroutine, 0);
    }
    outer();
    expect_calls("elsewhere", VISITS);
    expect_calls("naps", 2 * VISITS);
    return 0;
}
