/* Threads that fault in one function at once, with a handler that unprotects the page and returns,
 * as under a garbage collector's write barrier. The argument is the number of threads. */
#include "probe/truth.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

enum { PAGE = 4096, FAULTS = 900, MOST_THREADS = 8 };

PROBED int stores(int *place, int value)
{
    *place = value;
    return value;
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    mprotect(info->si_addr, PAGE, PROT_READ | PROT_WRITE);
}

static void *writes(void *unused)
{
    int *const page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < FAULTS; i++) {
        CHECK(stores(page, i) == i && *page == i);
        mprotect(page, PAGE, PROT_NONE);
    }
    return unused;
}

int main(int argc, char **argv)
{
    const int count = argc > 1 ? atoi(argv[1]) : 1;
    pthread_t threads[MOST_THREADS];
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, writes, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%d threads made %d faults each\n", count, FAULTS);
    return 0;
}
