#include "events/threads/unanswered.h"

#include "events/threads/inspect.h"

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

/* The end of its process wakes a sleeper, which may then be the one to free the memory. */
static bool has_only_woken_to_end(const struct watch *watch)
{
    const struct thread *const thread = watch->thread;
    const struct polled_state *const polled = &watch->polled;
    return polled->running_before_wait_ns && !ledger_has_stack(&watch->ledger, ACCOUNT_RUNNING) &&
           polled->schedule.running_ns > polled->running_before_wait_ns &&
           thread->tid != thread->process->pid && proc_has_ended(thread->process->pid);
}

void unanswered_sight(struct watch *watch, uint64_t end_ns)
{
    const struct unanswered *const stop = &watch->stop.unanswered;
    const uint64_t last_ns = watch->polled.schedule.running_ns;
    if (has_only_woken_to_end(watch)) {
        sight(watch, true, end_ns, last_ns - watch->polled.running_before_wait_ns);
        return;
    }
    if (!stop->since_ns)
        return;
    /* The first count may have lagged by a tick. */
    const uint64_t all_ns =
        MIN(time_between(stop->running_ns, last_ns), time_between(stop->since_ns, end_ns));
    const uint64_t exit_ns = MIN(time_between(stop->in_call_ns, last_ns), all_ns);
    sight(watch, false, end_ns - exit_ns, all_ns - exit_ns);
    sight(watch, true, end_ns, exit_ns);
}
