#include "events/threads/unanswered.h"

#include "events/threads/inspect.h"

/* The end of its process wakes a sleeper, which may then be the one to free the memory. */
static bool has_only_woken_to_end(struct sampler *sampler, struct watch *watch)
{
    return watch->polled.running_before_wait_ns && !watch->polled.was_running &&
           !ledger_has_stack(&watch->ledger, ACCOUNT_RUNNING) && inspect_is_killed(sampler, watch);
}

void unanswered_begin(struct sampler *sampler, struct watch *watch)
{
    const uint64_t running_ns = watch->stop.before.running_ns;
    const uint64_t unseen_ns = has_only_woken_to_end(sampler, watch)
                                   ? time_between(watch->polled.running_before_wait_ns, running_ns)
                                   : 0;
    watch->stop.unanswered =
        (struct unanswered){sampler->woke_ns - unseen_ns, running_ns - unseen_ns};
}

void unanswered_watch(struct sampler *sampler, struct watch *watch)
{
    struct proc_schedule schedule;
    if (watch->stop.woke_ns != sampler->woke_ns && inspect_schedule(sampler, watch, &schedule) &&
        inspect_is_before_exit(sampler, watch))
        watch->stop.unanswered.in_call_ns = schedule.running_ns;
}

static void sight(struct watch *watch, bool is_exit, uint64_t end_ns, uint64_t length_ns)
{
    if (length_ns)
        sampler_sight(watch, ACCOUNT_RUNNING,
                      (struct sighting){{0, THREAD_IN_KERNEL, -1, .is_exit = is_exit},
                                        end_ns - length_ns,
                                        length_ns});
}

void unanswered_sight(struct watch *watch, uint64_t end_ns)
{
    const struct unanswered *const stop = &watch->stop.unanswered;
    if (!stop->since_ns)
        return;
    /* The first count may have lagged by a tick. */
    const uint64_t last_ns = watch->polled.schedule.running_ns;
    const uint64_t all_ns =
        MIN(time_between(stop->running_ns, last_ns), time_between(stop->since_ns, end_ns));
    const uint64_t exit_ns = MIN(time_between(stop->in_call_ns, last_ns), all_ns);
    sight(watch, false, end_ns - exit_ns, all_ns - exit_ns);
    sight(watch, true, end_ns, exit_ns);
}
