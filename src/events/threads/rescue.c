#include "events/threads/rescue.h"

#include "base/clock.h"

#include <errno.h>

static const uint64_t WATCH_EVERY_NS = 16 * NS_PER_MS;
static const uint64_t LEAST_PROGRESS_NS = NS_PER_MS; /* of one that is late because it is busy */

void *rescue_until_joined(struct rescue *rescue, pthread_t thread)
{
    cpu_set_t allowed;
    clockid_t clock = CLOCK_THREAD_CPUTIME_ID;
    sched_getaffinity(0, sizeof allowed, &allowed);
    pthread_getcpuclockid(thread, &clock);
    for (uint64_t ran_ns = 0;;) {
        const struct timespec until =
            clock_timespec(clock_read_ns(CLOCK_REALTIME) + WATCH_EVERY_NS);
        void *result = NULL;
        if (pthread_timedjoin_np(thread, &result, &until) != ETIMEDOUT)
            return result;
        const uint64_t due_ns = atomic_load(&rescue->due_ns), before_ns = ran_ns;
        ran_ns = clock_read_ns(clock);
        if (due_ns && clock_now_ns() > due_ns + WATCH_EVERY_NS / 2 &&
            ran_ns < before_ns + LEAST_PROGRESS_NS) {
            atomic_store(&rescue->has_happened, true);
            pthread_setaffinity_np(thread, sizeof allowed, &allowed);
        }
    }
}
