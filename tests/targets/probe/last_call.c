/* Usage: last_call exit | kill | exec
 * A thread of a forked child calls `marked` once, prints `PID TID`, and is still alive when the
 * child ends in that way. */
#include "probe/truth.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t has_called;

PROBED void marked(void)
{
    printf("%d %d\n", getpid(), gettid());
    fflush(stdout);
    BARRIER();
}

PROBED void *helper(void *unused)
{
    prctl(PR_SET_NAME, "helper");
    marked();
    sem_post(&has_called);
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (fork())
        return wait(NULL) < 0;
    pthread_t thread;
    CHECK(!sem_init(&has_called, 0, 0) && !pthread_create(&thread, NULL, helper, NULL));
    CHECK(!sem_wait(&has_called));
    if (strcmp(argv[1], "kill") == 0)
        raise(SIGKILL);
    if (strcmp(argv[1], "exec") == 0)
        execl("/bin/true", "true", NULL);
    return 0;
}
