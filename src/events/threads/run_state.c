#include "events/threads/run_state.h"

#include "base/clock.h"
#include "base/hash.h"
#include "target/find.h"
#include "target/ptrace/privileged_exec.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static uint64_t tick_at(const struct sampler *sampler, uint64_t time_ns)
{
    const uint64_t in_run = MIN(MAX(time_ns, sampler->start_ns), sampler->end_ns);
    return (in_run - sampler->origin_ns) / sampler->options->interval_ns;
}

uint64_t sampler_ticks_between(const struct sampler *sampler, uint64_t from_ns, uint64_t to_ns)
{
    return to_ns > from_ns ? tick_at(sampler, to_ns) - tick_at(sampler, from_ns) : 0;
}

uint64_t sampler_tick_after(const struct sampler *sampler, uint64_t now_ns, uint64_t count)
{
    return sampler->origin_ns + (tick_at(sampler, now_ns) + count) * sampler->options->interval_ns;
}

void sampler_count(struct sampler *sampler, struct watch *watch, struct sighting sighting,
                   uint64_t count)
{
    const bool is_blocked = sighting.state == THREAD_BLOCKED;
    if (!count || (sampler->options->cpu_only && (is_blocked || sighting.state == THREAD_RUNNABLE)))
        return;
    const bool has_call = is_blocked && (sighting.token || sighting.syscall);
    const struct ticks ticks = {count, sighting.token, sighting.state,
                                has_call ? sighting.syscall : -1, is_blocked ? sighting.futex : 0};
    sampler->sink->count(sampler->sink->context, watch->thread, &ticks);
}

void sampler_set_active(struct sampler *sampler, struct watch *watch, bool is_active)
{
    if (is_active && !watch->active_index) {
        vector_push(&sampler->active, watch);
        watch->active_index = sampler->active.count;
    } else if (!is_active && watch->active_index) {
        struct watch *const last = sampler->active.items[--sampler->active.count];
        sampler->active.items[watch->active_index - 1] = last;
        last->active_index = watch->active_index;
        watch->active_index = 0;
    }
}

void sampler_adopt_all(struct sampler *sampler)
{
    /* Orphans are no longer descendants, but stay known. */
    AUTO_FREE struct pid_list pids = {0};
    vector_push(&pids, sampler->pid);
    map_for_each (entry, &sampler->tree->processes)
        if (entry->key != (uint64_t)sampler->pid)
            vector_push(&pids, (pid_t)entry->key);
    const size_t known = pids.count;
    for (size_t i = 0; i < pids.count; i++) {
        const pid_t pid = pids.items[i];
        const bool is_repeat = i >= known && process_tree_process(sampler->tree, pid);
        if (pid != getpid() && !is_repeat && process_tree_adopt(sampler->tree, pid))
            proc_list_children(pid, &pids);
    }
}

void sampler_note_limit(struct sampler *sampler, const char *consequence, struct error *error)
{
    if (!*sampler->result->limit && error->errnum != ESRCH)
        snprintf(sampler->result->limit, sizeof sampler->result->limit, "%s: %s.%s%s", consequence,
                 error->message, error->remedy ? " " : "", error->remedy ?: "");
    error_destroy(error);
}

bool sampler_may_stop(const struct sampler *sampler, const struct watch *watch)
{
    return !sampler->options->no_stop && !watch->is_refused;
}

bool sampler_awaits_stop(const struct sampler *sampler, struct watch *watch)
{
    watch->stop_is_pending =
        watch->stop_is_pending && stopper_is_awaiting(sampler->stopper, watch->thread->tid);
    watch->stop_is_for_sleeper &= watch->stop_is_pending;
    return watch->stop_is_pending;
}

void sampler_forget_program(struct watch *watch)
{
    watch->last_busy = watch->last_blocked = watch->stopped_wait = (struct sighting){0};
    watch->is_refused = false;
}

static bool is_exiting(pid_t tid)
{
    struct proc_status status;
    return !proc_read_status(tid, &status) || status.state == 'Z' || status.state == 'X';
}

bool sampler_ask_for_stop(struct sampler *sampler, struct watch *watch)
{
    if (!sampler_may_stop(sampler, watch))
        return false;
    const pid_t tid = watch->thread->tid;
    const int errnum = stopper_request(sampler->stopper, watch->thread, false);
    sampler->has_asked = true;
    watch->stop_is_pending = !errnum;
    watch->is_refused = errnum && errnum != ESRCH && !is_exiting(tid);
    if (watch->is_refused)
        sampler_note_limit(sampler, "Stacks that only a stop can give are missing",
                           explain_ptrace_refusal(tid, errnum));
    return !errnum;
}

struct error *sampler_begin(struct sampler *sampler)
{
    const struct source_options *const options = sampler->options;
    sampler->start_ns = sampler->time_ns = clock_now_ns();
    sampler->end_ns = options->duration_ns ? sampler->start_ns + options->duration_ns : UINT64_MAX;
    /* A random phase lets the runs of a short command add up to a fair picture. */
    const uint64_t phase_ns = hash_word(sampler->start_ns) % options->interval_ns;
    sampler->origin_ns = sampler->start_ns - MIN(phase_ns, sampler->start_ns);
    if (!sampler->launch)
        return NULL;
    if (program_is_privileged(sampler->launch->path))
        sampler_note_limit(
            sampler, "The command cannot be sampled",
            error_remedy(error_new("it is set-uid, or gains other privileges"), "Run with sudo."));
    /* A signal to intercept may come at once, so the tracing thread releases the command. */
    if (options->intercepted_signal)
        return NULL;
    launch_release(sampler->launch);
    return launch_confirm(sampler->launch);
}
