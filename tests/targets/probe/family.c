/* For each line of input, each process of a chain makes ten times as many calls as its parent, and
 * then the first prints "ready". The fifth has a seccomp filter, which keeps probes out. */
#include "probe/truth.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { GENERATIONS = 5 };

PROBED void counted(void)
{
    getppid();
    BARRIER();
}

static void add_filter(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0);
}

int main(void)
{
    int parent = -1, child = -1, calls = 1, generation = 1;
    for (int ends[2]; generation < GENERATIONS && child < 0;) {
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
        const int is_child = fork() == 0;
        close(ends[!is_child]);
        *(is_child ? &parent : &child) = ends[is_child];
        generation += is_child;
        calls *= is_child ? 10 : 1;
    }
    if (generation == GENERATIONS)
        add_filter();
    for (char byte = 0;;) {
        CHECK(child < 0 || read(child, &byte, 1) == 1);
        CHECK(parent < 0 ? write(STDOUT_FILENO, "ready\n", 6) == 6 : write(parent, "", 1) == 1);
        if (read(parent < 0 ? STDIN_FILENO : parent, &byte, 1) != 1)
            return 0;
        for (int i = 0; i < calls; i++)
            counted();
        CHECK(child < 0 || write(child, "", 1) == 1);
    }
}
