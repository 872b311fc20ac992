#include "events/threads/rescue.h"

#include "base/clock.h"

#include <poll.h>
#include <sys/eventfd.h>

enum { WATCH_EVERY_MS = 16 };

static const uint64_t OVERDUE_NS = 8 * NS_PER_MS;
static const uint64_t LEAST_PROGRESS_NS = NS_PER_MS; /* of one that is late because it is busy */

bool rescue_init(struct rescue *rescue)
{
    *rescue = (struct rescue){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    return rescue->fd >= 0;
}

void rescue_expect(struct rescue *rescue, uint64_t due_ns)
{
    if (!atomic_exchange(&rescue->due_ns, due_ns) && due_ns)
        eventfd_write(rescue->fd, 1);
}

void rescue_dismiss(struct rescue *rescue)
{
    atomic_store(&rescue->is_dismissed, true);
    eventfd_write(rescue->fd, 1);
}

void rescue_watch(struct rescue *rescue, pthread_t thread)
{
    cpu_set_t allowed;
    clockid_t clock = CLOCK_THREAD_CPUTIME_ID;
    sched_getaffinity(0, sizeof allowed, &allowed);
    pthread_getcpuclockid(thread, &clock);
    for (uint64_t ran_ns = 0; !atomic_load(&rescue->is_dismissed);) {
        const int timeout_ms = atomic_load(&rescue->due_ns) ? WATCH_EVERY_MS : -1;
        if (poll(&(struct pollfd){rescue->fd, POLLIN}, 1, timeout_ms) != 0) {
            eventfd_read(rescue->fd, &(eventfd_t){0});
            continue;
        }
        const uint64_t due_ns = atomic_load(&rescue->due_ns), before_ns = ran_ns;
        ran_ns = clock_read_ns(clock);
        if (due_ns && clock_now_ns() > due_ns + OVERDUE_NS &&
            ran_ns < before_ns + LEAST_PROGRESS_NS) {
            atomic_store(&rescue->has_happened, true);
            pthread_setaffinity_np(thread, sizeof allowed, &allowed);
        }
    }
}
