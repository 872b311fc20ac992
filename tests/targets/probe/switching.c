/* longjmp, coroutines, and every way to make a process. */
#include "probe/truth.h"

#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { JUMPS = 100, TURNS = 100, STACK_SIZE = 1 << 16, CHILD_CALLS = 1000, CHILDREN = 8 };
static jmp_buf landing;
static ucontext_t contexts[3];
static char stacks[3][STACK_SIZE] __attribute__((aligned(16)));

PROBED void jumps_out(int depth)
{
    if (depth > 0)
        jumps_out(depth - 1);
    else if (depth == 0)
        longjmp(landing, 1);
    BARRIER();
}

/* The sleep must not be charged to the function that jumped. */
PROBED void lands(int microseconds)
{
    if (!setjmp(landing))
        jumps_out(3);
    else if (microseconds)
        usleep(microseconds);
    BARRIER();
}

PROBED void yields(int from, int to)
{
    swapcontext(&contexts[from], &contexts[to]);
    BARRIER();
}

static void coroutine(int self)
{
    for (;;)
        yields(self, (self + 1) % 3);
}

static void run_coroutines(void)
{
    for (int i = 1; i < 3; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = STACK_SIZE};
        makecontext(&contexts[i], (void (*)(void))coroutine, 1, i);
    }
    for (int i = 0; i < TURNS; i++)
        yields(0, 1);
}

PROBED void in_child(void)
{
    BARRIER();
}

static int child_main(void *unused)
{
    for (int i = 0; i < CHILD_CALLS; i++)
        in_child();
    return unused ? 0 : 7;
}

static void reap(pid_t pid)
{
    int status = 0;
    CHECK(pid > 0 && waitpid(pid, &status, __WALL) == pid && WEXITSTATUS(status) == 7);
}

static void make_children(char *program)
{
    char *again[] = {program, "again", NULL};
    pid_t pid = fork();
    if (!pid)
        _exit(child_main(NULL));
    reap(pid);
    if (!(pid = fork()))
        _exit(execv(program, again));
    reap(pid);
    if (!(pid = vfork()))
        _exit(child_main(NULL));
    reap(pid);
    if (!(pid = vfork()))
        _exit(execv(program, again));
    reap(pid);
    CHECK(posix_spawn(&pid, program, NULL, NULL, again, environ) == 0);
    reap(pid);
    if (!(pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)))
        _exit(child_main(NULL));
    reap(pid);
    /* This one shares memory and thread-local storage with a parent that runs at the same time. */
    pid = clone(child_main, stacks[0] + STACK_SIZE, CLONE_VM, NULL);
    child_main(NULL);
    reap(pid);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return child_main(NULL);
    for (int i = 0; i < JUMPS; i++)
        lands(i ? 0 : 200000);
    run_coroutines();
    make_children(argv[0]);
    expect_calls("lands", JUMPS);
    expect_calls("jumps_out", 4 * JUMPS);
    expect_calls("yields", 3 * TURNS);
    expect_calls("in_child", (CHILDREN + 1) * CHILD_CALLS);
    fflush(stdout);
    return execl(argv[0], argv[0], "again", NULL);
}
