/* Usage: frequent_calls steady|slows|slows_beneath|jumps|signals|forks|wait
 * Calls that are frequent and short enough for a light run to skip. It links with registers.S. */
#include "probe/truth.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 1000000, RARELY = 100000, SLOW_CALLS = 3000 };

long count_changes(long flags), uses_red_zone(long value);
static jmp_buf escape;
static volatile long handled;

PROBED void leaf(int64_t ns)
{
    if (ns)
        spin_ns(ns);
}

PROBED void always_timed(int64_t ns)
{
    leaf(ns);
    BARRIER();
}

PROBED void rare(void)
{
    spin_ns(20000);
}

PROBED void middle(long round, int jumps)
{
    leaf(0);
    if (round % RARELY == RARELY - 1)
        rare();
    if (jumps && round % 100 == 0)
        longjmp(escape, 1);
    BARRIER();
}

PROBED void first_caller(int jumps)
{
    for (volatile long round = 0; round < ROUNDS; round++)
        if (!jumps || !setjmp(escape))
            middle(round, jumps);
}

PROBED void second_caller(void)
{
    for (long round = 0; round < ROUNDS / 4; round++) {
        leaf(0);
        CHECK(!count_changes(round * 0x9e37) && uses_red_zone(round) == round);
    }
}

/* The child begins inside a skipped call. */
PROBED pid_t splits(int does)
{
    const pid_t child = does ? fork() : -1;
    leaf(0);
    return child;
}

static void run_child(void)
{
    for (long round = 1; round < ROUNDS / 4; round++)
        splits(0);
    const pid_t child = splits(1);
    if (!child) {
        for (long round = 1; round < ROUNDS / 4; round++)
            splits(0);
        _exit(0);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void on_alarm(int signal)
{
    (void)signal;
    leaf(0);
    handled++;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    const long slow_calls = strstr(argv[1], "slows") ? SLOW_CALLS : 0;
    void (*const slow_call)(int64_t) = strstr(argv[1], "beneath") ? always_timed : leaf;
    signal(SIGALRM, on_alarm);
    if (strcmp(argv[1], "signals") == 0)
        ualarm(300, 300);
    if (strcmp(argv[1], "wait") == 0)
        pause_for_test();
    const int64_t start = now_ns();
    first_caller(strcmp(argv[1], "jumps") == 0);
    printf("elapsed first_caller %ld\n", now_ns() - start);
    const int children = strcmp(argv[1], "forks") == 0;
    if (children)
        run_child();
    second_caller();
    ualarm(0, 0);
    for (long i = 0; i < slow_calls; i++)
        slow_call(50000);
    expect_calls("leaf", ROUNDS + ROUNDS / 4 + children * ROUNDS / 2 + slow_calls + handled);
    expect_calls("middle", ROUNDS);
    expect_calls("rare", ROUNDS / RARELY);
    expect_calls("changes_nothing", ROUNDS / 4);
    if (strcmp(argv[1], "wait") == 0)
        pause_for_test();
    return 0;
}
