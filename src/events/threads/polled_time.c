#include "events/threads/polled_time.h"

#include "events/threads/inspect.h"
#include "events/threads/stops.h"
#include "events/threads/unanswered.h"
#include "events/threads/waits.h"

#include <sys/syscall.h>

static const uint64_t LONGEST_LAG_NS = 10 * NS_PER_MS;
static const uint64_t LONGEST_HIDDEN_HOLD_NS = 500 * NS_PER_US;
static const uint64_t LONGEST_UNSEEN_NS = 50 * NS_PER_MS;
/* Five times the usual slack of a timer. */
static const uint64_t LONGEST_NAP_NS = 250 * NS_PER_US;
/* Stepping towards each measurement finds their median. */
static const uint64_t WAKING_STEP_NS = NS_PER_US;
static const uint64_t LONGEST_WAKING_NS = 100 * NS_PER_US;

static void charge(struct watch *watch, enum account_id id, int64_t ns)
{
    ledger_charge(&watch->ledger, id, ns);
    watch->polled.accounted_ns += (uint64_t)ns;
    watch->is_unsettled = true;
}

static void hold(struct sampler *sampler, struct watch *watch, int64_t ns)
{
    ns = MAX(ns, -(int64_t)sampler->result->books.held_ns);
    sampler->result->books.held_ns += (uint64_t)ns;
    watch->polled.accounted_ns += (uint64_t)ns;
}

static int64_t unaccounted(const struct watch *watch, uint64_t time_ns)
{
    return (int64_t)(time_ns - watch->polled.accounted_ns);
}

/* The timer that wakes profkit also ends each sleep on its CPU that is within its slack. So such
 * sleeps show only in the count of turns, of which a stop makes up to two. */
static bool has_napped(const struct polled_state *polled, uint64_t runs, uint64_t time_ns)
{
    const int64_t call = polled->wait.activity.syscall;
    return (call == SYS_nanosleep || call == SYS_clock_nanosleep) &&
           runs >
               polled->schedule.runs + 2 + time_between(polled->alive_ns, time_ns) / LONGEST_NAP_NS;
}

static void charge_schedule(struct sampler *sampler, struct watch *watch,
                            struct proc_schedule schedule, uint64_t time_ns)
{
    struct polled_state *const polled = &watch->polled;
    const struct proc_schedule before = polled->schedule;
    const uint64_t ran_ns = schedule.running_ns - before.running_ns;
    if (!sampler->has_schedules) {
        polled->awake_ns = time_between(ran_ns, polled->awake_ns);
        const uint64_t lag_ns = 2 * proc_stat_step_ns();
        schedule.waiting_ns = before.waiting_ns + time_between(lag_ns, polled->awake_ns);
        polled->awake_ns = MIN(polled->awake_ns, lag_ns);
    }
    const uint64_t waited_ns = schedule.waiting_ns - before.waiting_ns;
    /* After an exec the id may belong to another thread, with other counts. */
    const uint64_t most_ns = time_between(watch->born_ns, time_ns) + NS_PER_SECOND;
    /* On a CPU without ticks, a running thread's count stands still for up to a second. */
    const uint64_t exact_ns =
        polled->was_running ? MAX(polled->ran_ns, polled->exact_ns) : polled->alive_ns;
    const bool has_leapt = watch->thread->tid == watch->thread->process->pid && before.runs &&
                           ran_ns > time_between(exact_ns, clock_now_ns()) + 3 * LONGEST_LAG_NS;
    if (!has_leapt && ran_ns <= most_ns && waited_ns <= most_ns) {
        charge(watch, ACCOUNT_RUNNING, (int64_t)ran_ns);
        /* A wait is counted as it ends, so the first may have begun before the run. */
        const int64_t room_ns = polled->is_older_than_run && !polled->exact_ns
                                    ? MAX(unaccounted(watch, time_ns), 0)
                                    : INT64_MAX;
        charge(watch, ACCOUNT_RUNNABLE, MIN((int64_t)waited_ns, room_ns));
        sampler->cpu_of_threads_ns += ran_ns;
    }
    sampler->result->naps += has_napped(polled, schedule.runs, time_ns);
    if (ran_ns || schedule.runs != before.runs)
        polled->ran_ns = time_ns;
    polled->schedule = schedule;
    polled->alive_ns = time_ns;
}

/* For when the counts do not lag. */
static void charge_rest_as_sleep(struct watch *watch, uint64_t time_ns)
{
    struct polled_state *const polled = &watch->polled;
    const int64_t rest_ns = unaccounted(watch, time_ns);
    if (rest_ns < 0 && !polled->exact_ns) {
        /* It was born earlier than its lagging counts said. */
        watch->born_ns += (uint64_t)rest_ns;
        polled->accounted_ns = time_ns;
    } else {
        charge(watch, ACCOUNT_BLOCKED, rest_ns);
        polled->slept_ns += rest_ns;
    }
    polled->exact_ns = time_ns;
    polled->exact_runs = polled->schedule.runs;
}

void polled_begin(struct sampler *sampler, struct watch *watch, bool is_new)
{
    struct polled_state *const polled = &watch->polled;
    inspect_schedule(sampler, watch, &polled->schedule);
    const uint64_t age_ns = polled->schedule.running_ns + polled->schedule.waiting_ns;
    polled->alive_ns = polled->ran_ns = watch->born_ns;
    if (is_new && age_ns <= time_between(sampler->start_ns, watch->born_ns) + LONGEST_LAG_NS) {
        watch->born_ns -= age_ns;
        watch->unseen_start_ns = polled->schedule.running_ns + sampler->options->interval_ns;
        /* One that sleeps was born at any moment since the last search. */
        if (inspect_state(sampler, watch, &(struct proc_syscall){0}) == FOUND_ASLEEP)
            watch->born_ns -=
                MIN(time_between(MAX(sampler->searched_ns, sampler->start_ns), watch->born_ns),
                    LONGEST_UNSEEN_NS + sampler->options->interval_ns) /
                2;
        polled->schedule = (struct proc_schedule){0};
    }
    polled->is_older_than_run = !is_new;
    polled->accounted_ns = watch->born_ns;
    polled->exact_runs = polled->schedule.runs;
}

void polled_confirm_wait(struct watch *watch, uint64_t time_ns)
{
    struct sighting *const wait = &watch->polled.wait;
    if (time_ns <= wait->time_ns)
        return;
    sampler_sight(watch, ACCOUNT_BLOCKED,
                  (struct sighting){wait->activity, wait->time_ns, time_ns - wait->time_ns,
                                    .is_estimate = wait->is_estimate});
    wait->time_ns = watch->polled.alive_ns = time_ns;
    charge_rest_as_sleep(watch, time_ns);
}

bool polled_is_still_waiting(struct sampler *sampler, struct watch *watch)
{
    const uint64_t now_ns = clock_now_ns();
    struct proc_schedule schedule;
    if (!watch->polled.is_in_wait)
        return false;
    const bool is_still = inspect_schedule(sampler, watch, &schedule) && schedule.runs &&
                          schedule.runs == watch->polled.schedule.runs;
    ledger_extend_wait(&watch->ledger,
                       (is_still ? time_between(watch->polled.wait.time_ns, now_ns) : 0) +
                           sampler->options->interval_ns / 2);
    return is_still;
}

/* A thread in an uninterruptible sleep does not stop until that ends. */
static bool is_stuck_before_its_stop(struct sampler *sampler, struct watch *watch)
{
    struct proc_status status;
    if (clock_now_ns() < watch->stop.asked_ns + sampler->options->interval_ns ||
        !proc_read_status(watch->thread->tid, &status) || !strchr("DZX", status.state))
        return false;
    watch->stop.asked_ns = clock_now_ns();
    return true;
}

/* Unless `idle_since_ns` is 0, the thread has not run since then. */
static void look_at_wait(struct sampler *sampler, struct watch *watch,
                         const struct proc_syscall *call, uint64_t gap_ns, uint64_t idle_since_ns,
                         uint64_t lead_ns)
{
    struct polled_state *const polled = &watch->polled;
    polled->was_running = false;
    const bool is_wanted = waits_are_wanted(sampler, watch);
    const struct wait_look look = is_wanted ? waits_look(sampler, watch, call)
                                            : (struct wait_look){{.state = THREAD_BLOCKED}};
    struct proc_schedule after;
    if (!inspect_schedule(sampler, watch, &after))
        return;
    const bool held_still = after.runs == polled->schedule.runs;
    const uint64_t now_ns = clock_now_ns();
    charge_schedule(sampler, watch, after, now_ns);
    if (held_still) {
        charge_rest_as_sleep(watch, now_ns);
        polled->running_before_wait_ns = after.running_ns;
    }
    if (!waits_conclude(sampler, watch, &look, held_still, gap_ns, &polled->wait))
        return;
    polled->is_in_wait = held_still;
    struct sighting wait = polled->wait;
    if (held_still && idle_since_ns) {
        wait.known_ns = time_between(idle_since_ns, wait.time_ns);
        wait.time_ns -= wait.known_ns;
        wait.weight_ns = time_between(wait.known_ns, wait.weight_ns);
    }
    wait.lead_ns = time_between(wait.known_ns, MIN(lead_ns, gap_ns));
    sampler_sight(watch, ACCOUNT_BLOCKED, wait);
}

bool polled_visit(struct sampler *sampler, struct watch *watch, uint64_t gap_ns)
{
    struct polled_state *const polled = &watch->polled;
    const bool is_awake = watch->awake_sweep == sampler->sweeps;
    const bool was_in_wait = polled->is_in_wait;
    polled->is_in_wait = false;
    polled->was_running |= is_awake;
    polled->awake_ns += is_awake || watch->stop.is_pending ? gap_ns : 0;
    if (stops_is_awaited(sampler, watch) && !is_stuck_before_its_stop(sampler, watch)) {
        polled->is_in_wait = was_in_wait && !is_awake && watch->stop.reason == STOP_ASLEEP;
        unanswered_watch(sampler, watch);
        return true;
    }
    const uint64_t now_ns = clock_now_ns();
    if (is_awake && polled->alive_ns >= sampler->woke_ns)
        return true; /* its stop has brought it up to date */
    struct proc_schedule schedule;
    const bool has_schedule = inspect_schedule(sampler, watch, &schedule);
    const uint64_t lead_ns = pace_note(&polled->pace, schedule, now_ns);
    if (was_in_wait && !is_awake && schedule.runs && schedule.runs == polled->schedule.runs) {
        polled->is_in_wait = true;
        polled_confirm_wait(watch, now_ns);
        return true;
    }
    const uint64_t alive_ns = polled->alive_ns;
    const bool was_idle = schedule.runs && schedule.runs == polled->schedule.runs &&
                          schedule.running_ns == polled->schedule.running_ns;
    if (has_schedule)
        charge_schedule(sampler, watch, schedule, now_ns);
    struct proc_syscall call;
    const enum inspection found = is_awake ? FOUND_AWAKE : inspect_state(sampler, watch, &call);
    if (found == FOUND_ASLEEP)
        look_at_wait(sampler, watch, &call, gap_ns, was_idle ? alive_ns : 0, lead_ns);
    if (found == FOUND_GONE)
        polled->alive_ns = alive_ns;
    polled->has_last_counts |= found == FOUND_GONE && has_schedule;
    return found != FOUND_GONE;
}

void polled_read(struct sampler *sampler, struct watch *watch, struct proc_schedule schedule)
{
    watch->polled.is_in_wait &= schedule.runs == watch->polled.schedule.runs;
    if (schedule.running_ns > watch->polled.schedule.running_ns)
        charge_schedule(sampler, watch, schedule, clock_now_ns());
}

const struct activity *polled_wait(const struct watch *watch)
{
    return watch->polled.is_in_wait ? &watch->polled.wait.activity : NULL;
}

/* For a thread that has not slept since its last stop. Waking it took a while that the kernel
 * counts as nothing, which `polled_released` then takes off the sleep of the others. So does all
 * time for which a hypervisor took its CPU, and that is no hold. */
static void charge_unbroken_run(struct sampler *sampler, struct watch *watch,
                                const struct stop_finding *finding)
{
    const int64_t rest_ns = unaccounted(watch, finding->time_ns);
    const int64_t held_ns = MIN(rest_ns, (int64_t)(finding->held_ns + LONGEST_WAKING_NS));
    sampler->waking_ns = rest_ns > (int64_t)finding->held_ns
                             ? MIN(sampler->waking_ns + WAKING_STEP_NS, LONGEST_WAKING_NS)
                             : time_between(WAKING_STEP_NS, sampler->waking_ns);
    hold(sampler, watch, held_ns);
    charge(watch, ACCOUNT_RUNNABLE, rest_ns - held_ns);
}

void polled_stopped(struct sampler *sampler, struct watch *watch,
                    const struct stop_finding *finding)
{
    struct polled_state *const polled = &watch->polled;
    polled->is_in_wait = false;
    if (polled->is_closed || (!finding->schedule.runs && sampler->has_schedules))
        return;
    charge_schedule(sampler, watch, finding->schedule, finding->time_ns);
    if (!sampler->has_schedules) {
        hold(sampler, watch, (int64_t)MIN(finding->held_ns, watch->stop.gap_ns));
        return;
    }
    const int64_t rest_ns = MAX(unaccounted(watch, finding->time_ns), 0);
    const uint64_t releases = polled->releases;
    polled->releases = 0;
    const bool has_not_slept = releases && polled->exact_runs == watch->stop.at_last.runs &&
                               finding->schedule.runs == polled->exact_runs + releases;
    struct proc_status status;
    const bool is_first_count = !polled->sleeps && proc_read_status(watch->thread->tid, &status);
    if (is_first_count) {
        polled->sleeps = status.sleeps;
        polled->stops_at_sleeps = watch->stop.count + 1;
    }
    if (has_not_slept)
        charge_unbroken_run(sampler, watch, finding);
    else
        hold(sampler, watch, MIN(rest_ns, (int64_t)finding->held_ns));
    charge_rest_as_sleep(watch, finding->time_ns);
    if (is_first_count)
        polled->slept_ns = 0;
}

void polled_released(struct sampler *sampler, struct watch *watch, uint64_t since_ns)
{
    const uint64_t held_ns =
        time_between(since_ns, MIN(clock_now_ns() + sampler->waking_ns, sampler->end_ns));
    watch->polled.releases++;
    watch->polled.most_hidden_ns +=
        watch->stop.answered_ns ? LONGEST_WAKING_NS : LONGEST_HIDDEN_HOLD_NS;
    hold(sampler, watch, (int64_t)held_ns);
    watch->polled.awake_ns = time_between(held_ns, watch->polled.awake_ns);
}

/* Only the end of a stop is known, so some of it passes for sleep. The kernel's count of sleeps
 * exposes that in a thread that has not slept since the last settlement. */
void polled_settle(struct sampler *sampler, struct watch *watch, uint64_t now_ns)
{
    (void)now_ns;
    struct polled_state *const polled = &watch->polled;
    const struct account *const blocked = &watch->ledger.accounts[ACCOUNT_BLOCKED];
    const uint64_t stops = watch->stop.count - polled->stops_at_sleeps;
    struct proc_status status = {0};
    if (!stops)
        return;
    /* Ending takes sleeps of its own, and then the count. There the looks must do. */
    const bool is_ending = !proc_read_status(watch->thread->tid, &status) || status.state == 'Z';
    const bool has_slept = is_ending ? ledger_has_stack(&watch->ledger, ACCOUNT_BLOCKED)
                                     : !status.sleeps || status.sleeps - polled->sleeps > stops + 1;
    int64_t unseen_ns = blocked->owed_ns;
    vector_for_each (sighting, &blocked->sightings)
        unseen_ns -= (int64_t)(sighting->known_ns + sighting->weight_ns);
    if (unseen_ns > 0 && !has_slept) {
        const int64_t held_ns = MIN(unseen_ns, (int64_t)polled->most_hidden_ns);
        charge(watch, ACCOUNT_BLOCKED, -held_ns);
        hold(sampler, watch, held_ns);
        /* The rest was stolen, but for what is still owed from earlier sleeps. */
        if (!is_ending && status.sleeps - polled->sleeps <= stops)
            ledger_move(&watch->ledger, ACCOUNT_BLOCKED, ACCOUNT_RUNNABLE,
                        MAX(MIN(unseen_ns, polled->slept_ns) - held_ns, 0));
    }
    polled->slept_ns = 0;
    polled->most_hidden_ns = 0;
    polled->sleeps = status.sleeps;
    polled->stops_at_sleeps = watch->stop.count;
}

/* Letting go of busy threads takes a while, which their counts must not include. */
void polled_close(struct sampler *sampler, struct watch *watch)
{
    struct polled_state *const polled = &watch->polled;
    const uint64_t alive_ns = polled->alive_ns;
    struct proc_schedule schedule;
    if (!sampler->has_schedules)
        return;
    polled->closing_phase = inspect_phase(sampler, watch);
    if (!inspect_schedule(sampler, watch, &schedule))
        return;
    polled->is_in_wait &= schedule.runs == polled->schedule.runs;
    charge_schedule(sampler, watch, schedule, sampler->end_ns);
    polled->alive_ns = alive_ns;
    polled->is_closed = true;
}

uint64_t polled_end(struct sampler *sampler, struct watch *watch)
{
    struct polled_state *const polled = &watch->polled;
    const uint64_t alive_ns = polled->alive_ns, runs = polled->schedule.runs;
    struct proc_schedule schedule = polled->schedule;
    const bool has_schedule = polled->is_closed || inspect_schedule(sampler, watch, &schedule);
    const enum inspection found = inspect_state(sampler, watch, &(struct proc_syscall){0});
    if (found == FOUND_ASLEEP && polled->is_in_wait && schedule.runs == runs)
        polled_confirm_wait(watch, sampler->time_ns);
    if (has_schedule)
        charge_schedule(sampler, watch, schedule, sampler->time_ns);
    polled_settle(sampler, watch, sampler->time_ns);
    /* One that has gone went on as it was last seen, until any moment since. */
    const uint64_t gone_ns =
        alive_ns + (has_schedule || polled->has_last_counts
                        ? 0
                        : MIN(time_between(alive_ns, sampler->time_ns),
                              LONGEST_UNSEEN_NS + sampler->options->interval_ns) /
                              2);
    const uint64_t end_ns =
        MAX(found == FOUND_GONE ? gone_ns : sampler->time_ns, polled->accounted_ns);
    if (found == FOUND_GONE && polled->was_running && !has_schedule && !polled->has_last_counts)
        charge(watch, ACCOUNT_RUNNING,
               MIN(unaccounted(watch, end_ns),
                   (int64_t)(LONGEST_LAG_NS + sampler->options->interval_ns)));
    /* The counts of a thread that is awake lag by a part of its run, or all of its wait. */
    const bool is_awake =
        polled->is_closed ? polled->closing_phase != PHASE_ASLEEP : found == FOUND_AWAKE;
    const bool is_queued =
        polled->is_closed
            ? polled->closing_phase == PHASE_PREEMPTED
            : watch->stop.is_pending || (runs && schedule.runs == watch->stop.at_last.runs);
    if (is_awake && is_queued)
        charge(watch, ACCOUNT_RUNNABLE, unaccounted(watch, end_ns));
    else if (is_awake)
        charge(watch, ACCOUNT_RUNNING, MIN(unaccounted(watch, end_ns), (int64_t)LONGEST_LAG_NS));
    if (!sampler->is_over || polled->has_last_counts)
        unanswered_sight(watch, end_ns);
    const bool has_slept = found == FOUND_ASLEEP ||
                           (runs && (!polled->was_running || polled->has_last_counts)) ||
                           ledger_has_stack(&watch->ledger, ACCOUNT_BLOCKED);
    charge(watch, has_slept ? ACCOUNT_BLOCKED : ACCOUNT_RUNNABLE, unaccounted(watch, end_ns));
    return end_ns;
}
