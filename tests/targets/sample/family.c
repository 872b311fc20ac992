/* Usage: family EARLY_SECONDS ALL_SECONDS. Works in `early` and then in `late`. One child works in
 * `in_first_child` from the start, and another in `in_last_child` for the last third. */
#include "timing.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long cells[4][512];

#define WORKER(name, row) \
    KEEP static void name(void) \
    { \
        for (int i = 0; i < 20000; i++) \
            cells[row][i % 512] += getppid_rarely(i); \
    }

/* A call into the C library, for perfcnt. */
static inline long getppid_rarely(int i)
{
    return i ? i : getppid();
}

WORKER(early, 0)
WORKER(late, 1)
WORKER(in_first_child, 2)
WORKER(in_last_child, 3)

static void work_until(void (*work)(void), double end)
{
    do
        work();
    while (now() < end);
}

static void start_child(void (*work)(void), double end)
{
    if (fork())
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    work_until(work, end);
    getuid();
    _exit(0);
}

int main(int argc, char **argv)
{
    const double start = now(), all = argument(argc, argv, 2, 1);
    start_child(in_first_child, start + all);
    work_until(early, start + argument(argc, argv, 1, 0));
    work_until(late, start + all * 2 / 3);
    start_child(in_last_child, now() + all / 3);
    work_until(late, start + all);
    while (wait(NULL) > 0)
        ;
    return 7;
}
