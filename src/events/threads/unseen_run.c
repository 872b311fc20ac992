#include "events/threads/unseen_run.h"

#include "events/threads/inspect.h"

/* The kernel counts each stop as a sleep. */
static uint64_t own_sleeps(const struct watch *watch, const struct proc_status *status)
{
    return status->sleeps - watch->stop.count;
}

void unseen_run_note(struct sampler *sampler, struct watch *watch, uint64_t gap_ns)
{
    struct unseen_run *const run = &watch->polled.unseen_run;
    struct proc_status status;
    if (run->seen_sweep == sampler->sweeps || watch->stop.is_pending)
        return;
    if (watch->polled.is_in_wait || !inspect_status(sampler, watch, &status) ||
        status.state != 'R') {
        run->since_ns = 0;
    } else if (!run->since_ns || run->sleeps != own_sleeps(watch, &status)) {
        run->since_ns = time_between(gap_ns / 2, sampler->woke_ns);
        run->sleeps = own_sleeps(watch, &status);
    }
}

uint64_t unseen_run_end(struct sampler *sampler, struct watch *watch)
{
    const struct unseen_run run = watch->polled.unseen_run;
    watch->polled.unseen_run = (struct unseen_run){.seen_sweep = sampler->sweeps};
    struct proc_status status;
    return run.since_ns && inspect_status(sampler, watch, &status) &&
                   run.sleeps == own_sleeps(watch, &status)
               ? run.since_ns
               : 0;
}
