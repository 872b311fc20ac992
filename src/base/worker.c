#include "base/worker.h"

#include "base/clock.h"

#include <signal.h>

struct error *worker_start(void *(*run)(void *context), void *context, pthread_t *out)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int errnum = pthread_create(out, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return errnum ? error_errno(errnum, "cannot start a thread") : NULL;
}

bool worker_join(pthread_t worker, uint64_t patience_ns)
{
    if (patience_ns == UINT64_MAX)
        return pthread_join(worker, NULL) == 0;
    const struct timespec until = clock_timespec(clock_read_ns(CLOCK_REALTIME) + patience_ns);
    return pthread_timedjoin_np(worker, NULL, &until) == 0;
}
