#include "events/threads/stops.h"

#include "base/hash.h"
#include "events/threads/displacement.h"
#include "events/threads/inspect.h"
#include "events/threads/lock_reading.h"
#include "events/threads/unanswered.h"
#include "target/find.h"
#include "target/leak_check.h"

#include <errno.h>
#include <sys/syscall.h>

enum {
    FADING = 16,
    RARELY_WOKEN =
        20, /* a thread that runs so many times longer than a window was not woken in it */
    MOST_SITES = 1 << 16
};

static const uint64_t STEADY_RUN_NS = 500 * NS_PER_US;
static const uint64_t BY_TURNS_NS = 50 * NS_PER_MS;
/* What a thread that is let go usually waits for a CPU. */
static const uint64_t RESUMING_NS = 20 * NS_PER_US;
static const uint64_t DEAREST_RESTART_NS = 200 * NS_PER_US;
/* Of a stop that was not asked for, only the end is known. */
static const uint64_t LONGEST_UNASKED_HOLD_NS = 100 * NS_PER_US;

bool stops_are_allowed(const struct sampler *sampler, const struct watch *watch)
{
    return !sampler->options->no_stop && !watch->stop.is_refused;
}

bool stops_is_awaited(const struct sampler *sampler, struct watch *watch)
{
    watch->stop.is_pending =
        watch->stop.is_pending && stopper_is_awaiting(sampler->stopper, watch->thread->tid);
    return watch->stop.is_pending;
}

/* How long the thread has lately run before it left a CPU, other than for a stop. */
static uint64_t usual_run_ns(const struct watch *watch)
{
    const struct stop_state *const stop = &watch->stop;
    return stop->recent_running_ns * FADING / MAX(stop->recent_runs, 1);
}

bool stops_is_steady(const struct watch *watch)
{
    return usual_run_ns(watch) >= STEADY_RUN_NS;
}

static bool is_known_to_run(enum stop_reason reason)
{
    return reason == STOP_DISPLACED || reason == STOP_ON_CPU;
}

static bool would_harm(struct sampler *sampler, struct watch *watch)
{
    struct process *const process = watch->thread->process;
    if (sampler->options->kind == SOURCE_PTRACE || !leak_check_is_on(process))
        return false;
    /* Without perf, a program may be known only from a stop that left its threads traced. */
    stopper_let_go(sampler->stopper, process->pid);
    watch->stop.is_refused = true;
    sampler_note_limit(sampler, "Stacks that only a stop can give are missing",
                       error_remedy(error_new("a stop would fail the program's LeakSanitizer"),
                                    "Give it LSAN_OPTIONS=detect_leaks=0, or use --source ptrace "
                                    "if it will not exit during the run."));
    return true;
}

static bool ask(struct sampler *sampler, struct watch *watch, enum stop_reason reason,
                uint64_t gap_ns)
{
    if (!stops_are_allowed(sampler, watch) || would_harm(sampler, watch))
        return false;
    struct stop_state *const stop = &watch->stop;
    const pid_t tid = watch->thread->tid;
    stop->reason = reason;
    stop->gap_ns = gap_ns;
    stop->known_ns = 0;
    stop->woke_ns = sampler->woke_ns;
    const int errnum = stopper_request(sampler->stopper, watch->thread);
    stop->asked_ns = clock_now_ns();
    /* A thread that waits for profkit's own CPU cannot stop until profkit sleeps. */
    sampler->has_asked |= reason != STOP_DISPLACED && reason != STOP_QUEUED;
    stop->is_pending = !errnum;
    if (!errnum && !stop->unanswered.since_ns)
        unanswered_begin(sampler, watch);
    if (reason != STOP_ASLEEP && reason != STOP_HOLDING && tid != sampler->last_stopped) {
        sampler->by_turns_until_ns = sampler->last_stopped ? stop->asked_ns + BY_TURNS_NS : 0;
        sampler->last_stopped = tid;
    }
    stop->is_refused = errnum && errnum != ESRCH && !proc_has_ended(tid);
    if (stop->is_refused)
        sampler_note_limit(sampler, "Stacks that only a stop can give are missing",
                           explain_ptrace_refusal(tid, errnum));
    return !errnum;
}

bool stops_ask_for_wait(struct sampler *sampler, struct watch *watch, uint64_t site,
                        uint64_t gap_ns)
{
    if (watch->stop.is_pending || stopper_is_following(sampler->stopper, watch->thread->tid))
        return false;
    watch->stop.site = site;
    return ask(sampler, watch, STOP_ASLEEP, gap_ns);
}

bool stops_ask_holder(struct sampler *sampler, struct watch *watch)
{
    if (stops_is_awaited(sampler, watch))
        return true;
    return !stopper_is_following(sampler->stopper, watch->thread->tid) &&
           inspect_schedule(sampler, watch, &watch->stop.before) &&
           ask(sampler, watch, STOP_HOLDING, 0);
}

uint64_t stops_site(const struct watch *watch, uint64_t pc, uint64_t sp)
{
    return hash_combine(hash_combine(watch->thread->process->instance, pc), sp) >> 1 | 1;
}

/* A script has many stacks at one site. A reading that may be torn can only be confirmed, by an
 * equal one from a thread that held still. */
static uint64_t key_of_site(uint64_t site, uint32_t token, bool is_in_heap)
{
    return is_in_heap ? hash_combine(site, token) >> 1 | 1 : site;
}

void stops_remember_site(struct sampler *sampler, uint64_t site, uint32_t token, bool is_in_heap)
{
    if (sampler->wait_sites.count >= MOST_SITES)
        map_deinit(&sampler->wait_sites);
    map_insert(&sampler->wait_sites, key_of_site(site, token, is_in_heap))->value = token;
}

uint32_t stops_recall_site(const struct sampler *sampler, uint64_t site, uint32_t token,
                           bool is_in_heap)
{
    const struct map_entry *const known =
        map_find(&sampler->wait_sites, key_of_site(site, token, is_in_heap));
    return known ? (uint32_t)known->value : 0;
}

static void sight_last_stop(struct sampler *sampler, struct watch *watch, enum thread_state state,
                            uint64_t gap_ns)
{
    const enum account_id id = state == THREAD_RUNNABLE      ? ACCOUNT_RUNNABLE
                               : sampler->backend->has_timer ? ACCOUNT_KERNEL
                                                             : ACCOUNT_RUNNING;
    if (watch->stop.last.token && !sampler->options->counts_at_once)
        sampler_sight(watch, id,
                      (struct sighting){activity_in_state(watch->stop.last, state), clock_now_ns(),
                                        .weight_ns = gap_ns});
}

static void sight_no_stack(struct watch *watch, uint64_t gap_ns)
{
    const uint64_t now_ns = clock_now_ns();
    sampler_sight(watch, ACCOUNT_RUNNING,
                  (struct sighting){{0, THREAD_RUNNING, -1}, now_ns, 0, gap_ns});
    sampler_sight(watch, ACCOUNT_RUNNABLE,
                  (struct sighting){{0, THREAD_RUNNABLE, -1}, now_ns, 0, gap_ns});
}

void stops_ask_awake(struct sampler *sampler, struct watch *watch, enum stop_reason reason,
                     uint64_t gap_ns)
{
    const struct stop_state *const stop = &watch->stop;
    if (!gap_ns)
        return;
    /* Another stop before its turn would send it to the back of the queue each time. */
    if (!is_known_to_run(reason) && stop->before.runs && stop->before.runs == stop->at_last.runs)
        sight_last_stop(sampler, watch, THREAD_RUNNABLE, gap_ns);
    else if (stopper_is_following(sampler->stopper, watch->thread->tid))
        sight_last_stop(sampler, watch, reason == STOP_QUEUED ? THREAD_RUNNABLE : THREAD_IN_KERNEL,
                        gap_ns);
    else if (!ask(sampler, watch, reason, gap_ns) && !stops_are_allowed(sampler, watch) &&
             !sampler->backend->has_timer)
        sight_no_stack(watch, gap_ns);
}

void stops_collect(struct sampler *sampler)
{
    if (sampler->has_asked)
        stopper_collect_requested(sampler->stopper);
    sampler->has_asked = false;
}

static void on_interrupting(void *context, pid_t tid)
{
    struct watch *const watch = sampler_watch(context, tid);
    if (watch->stop.reason == STOP_QUEUED || watch->stop.reason == STOP_ASLEEP)
        inspect_schedule(context, watch, &watch->stop.before);
}

static void sight_wait(struct sampler *sampler, struct watch *watch,
                       const struct stop_finding *finding, const struct registers *registers)
{
    struct stop_state *const stop = &watch->stop;
    const uint64_t pc = registers->value[REGISTER_PC];
    const struct wait_call call = wait_call_of(finding->activity.syscall, registers);
    struct activity wait = activity_in_state(finding->activity, THREAD_BLOCKED);
    sampler_name_wait(sampler, watch, &wait, &call, 0);
    if (wait.token != stop->wait.token)
        stop->wait_since_ns = finding->time_ns;
    stop->wait = wait;
    stop->wait_runs = finding->schedule.runs;
    stop->wait_stopped_ns = finding->time_ns;
    if (!sampler->has_calls && pc != MAP_NO_KEY)
        map_insert(&sampler->wait_addresses, pc);
    /* An uninterruptible sleep has put the stop off, and was booked without it meanwhile. */
    if (stop->site)
        ledger_complete_wait(&watch->ledger, stop->wait_partial, wait.token, stop->woke_ns);
    sampler_sight(watch, ACCOUNT_BLOCKED,
                  (struct sighting){wait, stop->asked_ns - stop->known_ns, stop->known_ns,
                                    time_between(stop->known_ns, stop->gap_ns)});
}

static void sight_awake(struct sampler *sampler, struct watch *watch,
                        const struct stop_finding *finding)
{
    const bool is_in_wait = finding->is_in_wait;
    const struct stop_state *const stop = &watch->stop;
    const uint64_t waited_ns =
        stop->reason == STOP_ON_CPU
            ? 0
            : time_between(stop->before.waiting_ns, finding->schedule.waiting_ns);
    const bool was_on_cpu =
        is_known_to_run(stop->reason) ||
        (sampler->has_schedules ? finding->schedule.runs == stop->before.runs : !is_in_wait);
    /* profkit itself takes a CPU from a thread. That one was running at the tick, unless it was
     * woken in the meantime. */
    const uint64_t window_ns = finding->time_ns - stop->woke_ns + WAKING_NS;
    const bool is_new_in_queue = !was_on_cpu && sampler->has_schedules && waited_ns <= window_ns;
    const bool was_displaced =
        is_new_in_queue && (!is_in_wait || usual_run_ns(watch) > RARELY_WOKEN * window_ns);
    /* One that has got a CPU since it was found waiting is at the start of its run. A script's
     * new thread may get no other stack. */
    if (stop->reason == STOP_QUEUED && was_on_cpu && !(finding->is_in_heap && stop->count == 1))
        return;
    if (was_on_cpu || (was_displaced && stop->reason != STOP_QUEUED))
        watch->stop.kernel_part +=
            ((finding->activity.state == THREAD_IN_KERNEL) - stop->kernel_part) / (2 * FADING);
    if (was_on_cpu && finding->activity.state == THREAD_IN_KERNEL) {
        sampler->found_in_kernel++;
        sampler->found_from_afar += stop->reason == STOP_ON_CPU;
    }
    sampler->backend->thread_sighted(
        sampler, watch, finding,
        (struct sighting){
            activity_in_state(finding->activity, finding->activity.state), stop->asked_ns, 0,
            stop->gap_ns,
            stop->reason == STOP_QUEUED &&
                (!stops_is_steady(watch) || displacement_works(&sampler->displacement))},
        was_on_cpu || was_displaced);
    const uint64_t unseen_ns =
        was_on_cpu || (is_new_in_queue && stop->reason == STOP_AWAKE) || was_displaced
            ? 0
            : time_between(waited_ns, stop->gap_ns);
    sampler_sight(watch, ACCOUNT_RUNNABLE,
                  (struct sighting){activity_in_state(finding->activity, THREAD_RUNNABLE),
                                    finding->time_ns - MIN(waited_ns, finding->time_ns), waited_ns,
                                    unseen_ns + RESUMING_NS});
}

static void note_runs(struct stop_state *stop, struct proc_schedule schedule)
{
    if (schedule.runs > stop->at_last.runs) {
        /* The first reading covers its whole life, which must not outweigh what follows. */
        const uint64_t part =
            stop->at_last.runs ? 1 : 1 + schedule.running_ns / (FADING * STEADY_RUN_NS);
        stop->recent_running_ns +=
            time_between(stop->at_last.running_ns, schedule.running_ns) / part -
            stop->recent_running_ns / FADING;
        stop->recent_runs += (schedule.runs - stop->at_last.runs - 1) * FADING / part -
                             (stop->recent_runs + FADING - 1) / FADING;
    }
    stop->at_last = schedule;
    stop->count++;
}

static struct stop_finding take_finding(struct sampler *sampler, struct watch *watch,
                                        const struct stopped_thread *stopped)
{
    const struct snapshot snapshot = {watch->thread, clock_now_ns(), stopped->registers,
                                      stopped->in_kernel, .is_still = true};
    const struct capture capture = sampler->sink->capture(sampler->sink->context, &snapshot);
    struct stop_finding finding = {
        {capture.token, stopped->in_kernel ? THREAD_IN_KERNEL : THREAD_RUNNING, stopped->syscall,
         stopped->syscall == SYS_futex ? registers_argument(&stopped->registers, 0) : 0},
        stopped->in_kernel &&
            map_find(&sampler->wait_addresses, stopped->registers.value[REGISTER_PC]),
        capture.stack_bytes > sampler->copied_stack_bytes,
        snapshot.time_ns,
        .is_in_heap = capture.is_in_heap,
        capture.token_in_kernel,
        MIN(stopped->registers.value[REGISTER_PC], MAP_NO_KEY - 1)};
    sampler->keeper.has_heap_stacks |= capture.is_in_heap;
    inspect_schedule(sampler, watch, &finding.schedule);
    const uint64_t waited_ns =
        watch->stop.reason == STOP_ON_CPU
            ? 0
            : time_between(watch->stop.before.waiting_ns, finding.schedule.waiting_ns);
    finding.held_ns = time_between(watch->stop.asked_ns + waited_ns, finding.time_ns);
    return finding;
}

static void on_stopped(void *context, const struct stopped_thread *stopped)
{
    struct sampler *const sampler = context;
    sampler->result->stops++;
    if (sampler->backend->catch_up)
        sampler->backend->catch_up(sampler, clock_now_ns());
    struct watch *const watch = sampler_watch(sampler, stopped->tid);
    if (!watch || !watch->stop.is_pending)
        return;
    struct stop_state *const stop = &watch->stop;
    const struct stop_finding finding = take_finding(sampler, watch, stopped);
    sampler->backend->thread_stopped(sampler, watch, &finding);
    note_runs(stop, finding.schedule);
    const uint64_t pc = stopped->registers.value[REGISTER_PC];
    const uint64_t site = stops_site(watch, pc, stopped->registers.value[REGISTER_SP]);
    if (finding.is_in_wait)
        stops_remember_site(sampler, site, finding.activity.token, finding.is_in_heap);
    lock_reading_answer(sampler, watch, &finding);
    if (stop->reason == STOP_ASLEEP && (stop->site ? stop->site == site : stopped->in_kernel))
        sight_wait(sampler, watch, &finding, &stopped->registers);
    else if (stop->reason == STOP_ASLEEP)
        stop->wait = (struct activity){0};
    else if (stop->reason != STOP_HOLDING)
        sight_awake(sampler, watch, &finding);
    stop->last = finding.activity;
    stop->last_site = site;
    stop->answered_ns = finding.time_ns;
    const uint64_t read_ns = clock_now_ns();
    if (read_ns > finding.time_ns + sampler->options->interval_ns)
        stop->long_hold_end_ns = read_ns;
    stop->is_pending = false;
    stop->unanswered.since_ns = 0;
}

static void on_releasing(void *context, pid_t tid)
{
    struct sampler *const sampler = context;
    if (sampler->backend->catch_up)
        sampler->backend->catch_up(sampler, clock_now_ns());
    struct watch *const watch = sampler_watch(sampler, tid);
    if (!watch)
        return;
    const uint64_t since_ns =
        watch->stop.answered_ns ?: MAX(sampler->woke_ns, clock_now_ns() - LONGEST_UNASKED_HOLD_NS);
    watch->stop.restarts += !watch->stop.answered_ns;
    sampler->has_released = true;
    watch->stop.count += !watch->stop.answered_ns;
    sampler->backend->thread_released(sampler, watch, since_ns);
    watch->stop.answered_ns = 0;
}

void stops_explain_restarts(struct watch *watch)
{
    static const enum account_id ids[] = {ACCOUNT_RUNNING, ACCOUNT_KERNEL};
    struct ledger *const ledger = &watch->ledger;
    const struct activity wait = ledger->accounts[ACCOUNT_BLOCKED].last.activity;
    for (size_t i = 0; wait.token && i < COUNT_OF(ids); i++) {
        const int64_t owed_ns = ledger->accounts[ids[i]].owed_ns;
        if (!ledger_has_stack(ledger, ids[i]) && owed_ns > 0 &&
            (uint64_t)owed_ns <= watch->stop.restarts * DEAREST_RESTART_NS)
            ledger->accounts[ids[i]].last =
                (struct sighting){activity_in_state(wait, THREAD_IN_KERNEL)};
    }
}

void stops_read_last_counts(struct sampler *sampler, pid_t tid)
{
    if (sampler->backend->catch_up)
        sampler->backend->catch_up(sampler, clock_now_ns());
    struct watch *const watch = sampler_watch(sampler, tid);
    struct proc_schedule schedule;
    if (!watch || !sampler->backend->thread_read || !inspect_schedule(sampler, watch, &schedule))
        return;
    const uint64_t alive_ns = watch->polled.alive_ns;
    sampler->backend->thread_read(sampler, watch, schedule);
    /* If profkit is late, the time since the end must not pass for sleep. */
    if (watch->polled.was_running)
        watch->polled.alive_ns = MAX(alive_ns, MIN(watch->polled.alive_ns, sampler->due_ns));
    watch->polled.has_last_counts = true;
}

static void on_reaping(void *context, pid_t tid)
{
    stops_read_last_counts(context, tid);
}

void stops_hook_into(struct stopper_options *options)
{
    options->interrupting = on_interrupting;
    options->stopped = on_stopped;
    options->releasing = on_releasing;
    options->reaping = on_reaping;
}
