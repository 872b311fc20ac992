#include "events/threads/waits.h"

#include "events/threads/inspect.h"
#include "events/threads/stops.h"

#include <sys/syscall.h>

/* Where nothing shows that a thread has run, a wait is trusted for a part of its length so far. */
enum { TRUSTED_PART = 4 };
static const uint64_t LONGEST_TRUST_NS = 100 * NS_PER_MS;

bool waits_are_wanted(const struct sampler *sampler, const struct watch *watch)
{
    const struct source_options *const options = sampler->options;
    return !options->cpu_only || (!options->counts_at_once && !watch->ledger.kind);
}

struct wait_look waits_look(struct sampler *sampler, struct watch *watch,
                            const struct proc_syscall *call)
{
    struct wait_look look = {
        {0, THREAD_BLOCKED, call->number, call->number == SYS_futex ? call->arguments[0] : 0},
        .needs_stop = !sampler->has_calls};
    if (!call->pc)
        return look;
    struct snapshot snapshot = {watch->thread, clock_now_ns(), .in_kernel = true, .is_still = true};
    registers_from_sleeper(call->sp, call->pc, call->number < 0 ? NULL : call->arguments,
                           &snapshot.registers);
    const struct capture capture = sampler->sink->capture(sampler->sink->context, &snapshot);
    look.activity.token = capture.token;
    const struct wait_call wait = wait_call_of(call->number, &snapshot.registers);
    sampler_name_wait(sampler, watch, &look.activity, &wait, 0);
    look.site = stops_site(watch, call->pc, call->sp);
    look.needs_stop = capture.needs_stop;
    look.is_in_heap = capture.is_in_heap;
    return look;
}

static bool is_wait_that_was_stopped(struct sampler *sampler, struct watch *watch, uint32_t partial)
{
    const struct stop_state *const stop = &watch->stop;
    if (!stop->wait.token || stop->wait_partial != partial)
        return false;
    if (stopper_is_following(sampler->stopper, watch->thread->tid))
        return stop->last.token == stop->wait.token;
    struct proc_schedule schedule;
    inspect_schedule(sampler, watch, &schedule);
    /* Going back into a restarted wait takes one turn on a CPU. */
    if (sampler->has_schedules)
        return schedule.runs <= stop->wait_runs + 1;
    const uint64_t trust_ns = (stop->wait_stopped_ns - stop->wait_since_ns) / TRUSTED_PART;
    return stop->last.token == stop->wait.token &&
           clock_now_ns() < stop->wait_stopped_ns + MIN(trust_ns, LONGEST_TRUST_NS);
}

bool waits_conclude(struct sampler *sampler, struct watch *watch, const struct wait_look *look,
                    bool held_still, uint64_t gap_ns, struct sighting *out)
{
    *out = (struct sighting){look->activity, clock_now_ns(), .weight_ns = gap_ns};
    if (!look->needs_stop && (held_still || !look->site)) {
        if (look->site)
            stops_remember_site(sampler, look->site, look->activity.token, look->is_in_heap);
        return true;
    }
    if (held_still && is_wait_that_was_stopped(sampler, watch, look->activity.token)) {
        out->activity = watch->stop.wait;
        /* The look had a part of the stack, or saw a restart, and so named another object. */
        if (out->activity.syscall == SYS_futex)
            sampler_await(sampler, watch, &out->activity);
        return true;
    }
    /* The stop that restarted this wait may have been meant for a running thread. */
    if (held_still && look->site && look->site == watch->stop.last_site && watch->stop.last.token &&
        stopper_is_following(sampler->stopper, watch->thread->tid)) {
        out->activity.token = watch->stop.last.token;
        out->is_estimate = true; /* a signal may have restarted a later wait there */
        return true;
    }
    /* A wait can be shorter than the reading of its stack. */
    const uint32_t known =
        held_still ? 0
                   : stops_recall_site(sampler, look->site, look->activity.token, look->is_in_heap);
    if (known) {
        out->activity.token = known;
        out->is_estimate = out->activity.token != look->activity.token;
        return true;
    }
    if (!sampler->options->cpu_only && stops_ask_for_wait(sampler, watch, look->site, gap_ns)) {
        watch->stop.wait_partial = look->activity.token;
        return false;
    }
    if (!held_still)
        out->activity.token = 0;
    return true;
}
