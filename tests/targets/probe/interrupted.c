/* Signals that arrive inside probes, with handlers that call probed functions, repair a fault or
 * jump away. The number of signals varies from run to run. */
#include "probe/truth.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

enum { SIGNALS = 300, ESCAPES = 30, FAULTS = 20, PAGE = 4096, STACK_SIZE = 1 << 16 };
static volatile long handled, escapes;
static sigjmp_buf landing;
static int *guarded;

PROBED long step(long value)
{
    BARRIER();
    return value + 1;
}

PROBED long spins_until_escape(long value)
{
    BARRIER();
    return value;
}

PROBED int stores(int *place, int value)
{
    *place = value;
    return value;
}

PROBED void sleeps_at_the_end(void)
{
    usleep(20000);
    BARRIER();
}

static void on_alarm(int signal)
{
    handled = step(handled) + signal - SIGALRM;
}

static void on_alarm_escape(int signal)
{
    siglongjmp(landing, signal);
}

static void on_fault(int signal)
{
    mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
    step(signal);
    BARRIER();
}

static void set_timer(long first, long interval)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, interval}, {0, first}}, NULL);
}

static long step_through_signals(int flags)
{
    long steps = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = flags}, NULL);
    set_timer(300, 300);
    for (const long goal = handled + SIGNALS; handled < goal;)
        steps = step(steps);
    set_timer(0, 0);
    return steps;
}

static void escape_from_probes(void)
{
    signal(SIGALRM, on_alarm_escape);
    sigsetjmp(landing, 1);
    if (escapes++ == ESCAPES)
        return;
    set_timer(200, 0);
    for (;;)
        spins_until_escape(0);
}

int main(void)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE}, NULL);
    const long steps = step_through_signals(0) + step_through_signals(SA_ONSTACK);
    guarded = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, on_fault);
    for (int i = 0; i < FAULTS; i++) {
        CHECK(stores(guarded, i) == i && *guarded == i);
        mprotect(guarded, PAGE, PROT_NONE);
    }
    escape_from_probes();
    sleeps_at_the_end();
    expect_calls("step", steps + handled + FAULTS);
    expect_calls("stores", FAULTS);
    return 0;
}
