/* The state of one run, which the files of this folder share. Nothing outside includes it. */
#pragma once

#include "events/threads/budget.h"
#include "events/threads/ledger.h"
#include "events/threads/options.h"
#include "events/threads/pace.h"
#include "events/threads/rescue.h"
#include "events/threads/tree_time.h"
#include "target/ptrace/stopper.h"

#include <poll.h>
#include <sched.h>

/* From the timer's interrupt to profkit's first reading of the clock. */
#define WAKING_NS (30 * NS_PER_US)
/* After so long without a look, as when profkit was suspended, no sighting says much. */
#define LONGEST_GAP_NS (250 * NS_PER_MS)

enum phase { PHASE_ON_CPU, PHASE_PREEMPTED, PHASE_ASLEEP };

enum stop_reason {
    STOP_DISPLACED, /* profkit has just taken its CPU */
    STOP_ON_CPU,    /* it was known to be on one */
    STOP_QUEUED,    /* it was known to wait for one */
    STOP_AWAKE,     /* either; the stop itself will tell */
    STOP_ASLEEP,    /* /proc could not give the stack of its wait */
    STOP_HOLDING,   /* it owns a lock that others wait for; its stack goes to no account */
};

/* See unseen_run.h. */
struct unseen_run {
    uint64_t since_ns; /* 0 if there is none */
    uint64_t sleeps;   /* the thread's count by then */
    uint64_t seen_sweep;
};

/* See unanswered.h. */
struct unanswered {
    uint64_t since_ns; /* when profkit woke to ask; 0 once the stop has come */
    uint64_t running_ns,
        in_call_ns; /* the thread's count by then, and when last seen before its exit */
};

/* A thread's stops: the one that is on its way, and what the earlier ones showed. */
struct stop_state {
    bool is_pending;
    struct unanswered unanswered;
    enum stop_reason reason;
    bool is_refused;             /* it may not be stopped */
    uint64_t woke_ns, asked_ns;  /* when profkit woke to ask, and when it asked */
    uint64_t answered_ns;        /* until the thread is let go; then 0 */
    uint64_t long_hold_end_ns;   /* of the last stack that took over a tick to read */
    uint64_t gap_ns, known_ns;   /* for the sighting */
    uint64_t site;               /* of that wait, or 0 */
    struct proc_schedule before; /* just before the interrupt */

    uint64_t swept_running_ns; /* its running time when it was last searched */
    uint64_t sweep;            /* in which that was */
    double kernel_part;        /* of the stops that found it running; it fades */
    uint64_t count;
    uint64_t restarts; /* stops that were not asked for, as signals cause */
    struct activity last;
    uint64_t last_site;
    struct proc_schedule at_last;
    uint64_t recent_running_ns, recent_runs; /* fading sums, without the runs that stops caused */

    /* The wait that it was last stopped in, which must not be restarted twice. */
    struct activity wait;
    uint32_t wait_partial; /* what /proc alone showed of it */
    uint64_t wait_runs;
    uint64_t wait_since_ns, wait_stopped_ns;
};

/* Where only `schedstat` counts. */
struct polled_state {
    struct unseen_run unseen_run;
    struct pace pace;
    struct proc_schedule schedule;   /* as far as it is charged */
    uint64_t running_before_wait_ns; /* its count at the last wait that was seen */
    uint64_t accounted_ns;           /* its birth, plus all that is charged or held */
    uint64_t alive_ns;               /* when it was last known to exist */
    uint64_t most_hidden_ns; /* of its holds since the last settlement, that may pass for sleep */
    uint64_t ran_ns;         /* when it was last seen to have run */
    uint64_t exact_ns, exact_runs; /* at the last reading that did not lag; 0 before the first */
    bool is_older_than_run;
    bool has_last_counts; /* they were read as it ended */
    bool is_closed;       /* they were read as the run ended */
    enum phase closing_phase;
    bool was_running;     /* at the last look */
    struct sighting wait; /* that it was in at its last visit, up to `time_ns`; if `is_in_wait` */
    bool is_in_wait;
    int64_t slept_ns;  /* charged as sleep since `sleeps` was read */
    uint64_t awake_ns; /* by the looks; it stands in where the kernel keeps no `schedstat` */
    uint64_t sleeps, stops_at_sleeps; /* the kernel's count, and that of the stops by then */
    uint64_t releases;                /* since its last sighting by a stop */
    uint64_t visited_ns;              /* `sampler.swept_ns` at its last visit */
    uint64_t dormant_after_ns;
    unsigned namings; /* readings of its name, the latest at `named_ns` */
    uint64_t named_ns;
};

/* Where perf's switch records count, and `schedstat` corrects them. */
struct switched_state {
    bool run_follows_preemption; /* its latest, and not a sleep */
    enum phase phase;
    uint64_t since_ns;    /* charged up to here; off a CPU, that is where the phase began */
    uint64_t run_ns;      /* when it last got a CPU */
    struct sighting seen; /* of this time off the CPU, with the gap between looks as its weight */
    bool is_seen, was_examined;
    struct wait_call call; /* of a wait that a switch sample saw; its number comes later */
    bool is_unnamed;       /* that wait */

    uint64_t on_cpu_ns, preempted_ns; /* by the records */
    struct proc_schedule base;
    bool has_base;
    int64_t excess_ns, delay_ns; /* the kernel's running and waiting times, less those two */
    int64_t unseen_runs; /* the kernel's count of runs since `base`, less those in the records */
    uint64_t runs;
    uint64_t wakes;                        /* since the last correction */
    int64_t mean_excess_ns, mean_delay_ns; /* for each wake */
    uint64_t corrected_ns;                 /* `on_cpu_ns` at the last correction */

    uint64_t cpus;               /* a bit for each that it has run on */
    uint64_t excused_ns;         /* time to come on a CPU that is expected to bring no sample */
    int64_t unsampled_ns;        /* time on a CPU, less the samples that it brought */
    uint64_t in_kernel_ns;       /* of that, what was put down to a kernel that perf may not show */
    uint64_t missed_ns;          /* when that last happened */
    int64_t unsampled_before_ns; /* the sum of those two at the last correction */
    uint64_t too_deep_ns;        /* when perf's copy of its stack last fell short */
};

/* A lock's owner was read, and the stack of that thread is wanted. */
struct lock_reading {
    struct lock lock;
    pid_t waiter; /* in whose memory the lock has that address */
    pid_t owner;  /* as the lock has it */
    struct stretch stretch;
    uint64_t stands_for; /* so many readings, if it awaits a stop */
};

/* A thread as a waiter for locks and as their holder; see holders.h. */
struct holding_state {
    bool is_listed;                /* among the waiters */
    uint32_t awaited;              /* the object of its latest wait on a futex */
    struct lock_reading *awaiting; /* its stop; or NULL */
    uint64_t awake_lock;           /* the id of the one that it held when it was last stopped */
    struct activity awake;
    uint64_t found_awake_ns, awake_streak; /* with a lock: when last, and how often lately */
    struct activity asleep; /* as it has been since `asleep_ns`, if its runs are still these */
    uint64_t asleep_ns, asleep_runs;
};

struct holders {
    struct pid_list waiters;
    uint64_t gap_ns, read_ns; /* since the owners were last read, and when that was */
    uint64_t eager_until_ns;  /* some lock has lately changed hands */
    uint64_t readings;        /* that found such a change */
    uint64_t misses;          /* those of them that came after the unlock */
};

/* A thread's `source_data`. */
struct watch {
    struct thread *thread;
    struct ledger ledger;
    uint64_t born_ns;         /* or when the run began */
    uint64_t unseen_start_ns; /* how long a new thread runs before any stack can be taken */
    size_t active_index;      /* 1 + its place in `sampler.active`, or 0 */
    bool is_unsettled;        /* something has been charged or seen since the last settlement */
    int call_fd, stat_fd, status_fd, sched_fd, schedule_fd;
    unsigned denials;     /* of its files in /proc */
    uint64_t awake_sweep; /* the last in which it was found awake */
    struct stop_state stop;
    struct holding_state holding;
    union {
        struct polled_state polled;
        struct switched_state switched;
    };
};

/* What a stop has shown. */
struct stop_finding {
    struct activity activity;
    bool is_in_wait; /* in a call where threads have been seen to sleep */
    bool is_deep;    /* perf's copy would not have held the stack */
    uint64_t time_ns;
    struct proc_schedule schedule;
    uint64_t held_ns; /* at most, so far */
    /* As in `struct capture`. */
    bool is_in_heap;
    uint32_t token_in_kernel;
    uint64_t address; /* at which it stopped */
};

/* How displacing has gone since profkit last bound itself to a CPU. The numbers fade. */
struct displacement_trial {
    uint64_t sweeps;
    double hits, due; /* sweeps that found a thread, and those that should have */
};

/* See displacement.h. */
struct displacement {
    bool is_possible;
    int sched_fd, schedule_fd; /* profkit's own */
    cpu_set_t allowed;
    int cpu;              /* that profkit is bound to, or -1 */
    uint64_t next_move;   /* a sweep */
    uint64_t chase_until; /* a sweep */
    struct proc_schedule before;
    uint64_t switch_ns; /* when profkit's timer gave it the CPU, on the scheduler's clock; or 0 */
    uint64_t waited_ns; /* from its waking to that switch */
    int priority;       /* the highest that profkit may sit beside, as in `struct proc_stat` */
    struct displacement_trial trial;
    unsigned failures;
    struct rescue *rescue;
};

struct sampler;

struct source_backend {
    const char *name;
    bool has_timer; /* whose samples divide the running time */
    /* Finds the threads, and releases the launch if there is one. On failure nothing is left. */
    struct error *(*start)(struct sampler *sampler);
    /* Does what is due, and returns when it next has something to do. */
    uint64_t (*tick)(struct sampler *sampler, uint64_t now_ns);
    /* Catches up with the changes in the target up to `now_ns`. May be NULL. */
    void (*catch_up)(struct sampler *sampler, uint64_t now_ns);
    /* Starts the thread's account. A new one was born within the run. */
    void (*thread_beginning)(struct sampler *sampler, struct watch *watch, bool is_new);
    /* Its counts have been read for another purpose. May be NULL. */
    void (*thread_read)(struct sampler *sampler, struct watch *watch,
                        struct proc_schedule schedule);
    /* The wait that the thread is known to be in now, or NULL. */
    const struct activity *(*thread_wait)(const struct watch *watch);
    /* Charges the thread's time up to a stop. */
    void (*thread_stopped)(struct sampler *sampler, struct watch *watch,
                           const struct stop_finding *finding);
    /* Enters the stop's stack in the account that it explains. Unless `was_running`, the thread
     * had been preempted there. */
    void (*thread_sighted)(struct sampler *sampler, struct watch *watch,
                           const struct stop_finding *finding, struct sighting sighting,
                           bool was_running);
    /* It has been held since `since_ns` or before, and is let go now. */
    void (*thread_released)(struct sampler *sampler, struct watch *watch, uint64_t since_ns);
    /* Brings the thread's accounts up to date, before they are paid. */
    void (*thread_settling)(struct sampler *sampler, struct watch *watch, uint64_t now_ns);
    /* The run is over, and the thread has yet to be let go. May be NULL. */
    void (*thread_closing)(struct sampler *sampler, struct watch *watch);
    /* Settles for the last time. Returns when its life ended. */
    uint64_t (*thread_ending)(struct sampler *sampler, struct watch *watch);
    void (*finish)(struct sampler *sampler);
};

extern const struct source_backend perf_backend, ptrace_backend;

struct sampler {
    const struct source_options *options;
    const struct sample_sink *sink;
    const struct source_backend *backend;
    void *backend_data;
    struct process_tree *tree;
    pid_t pid;
    struct launch *launch;
    struct source_result *result;
    struct stopper *stopper;
    struct bookkeeper keeper;
    uint64_t start_ns, end_ns;
    uint64_t time_ns;           /* of the change that the tree is being told of */
    uint64_t woke_ns;           /* when profkit last did */
    uint64_t due_ns;            /* when it had meant to at the latest */
    uint64_t cpu_of_threads_ns; /* the sum of the kernel's counts for the threads, in the run */
    struct tree_time tree_time;

    uint64_t sweeps, next_tick; /* a sweep looks at the threads, at one tick or after several */
    uint64_t swept_ns;          /* without perf, the sum of the sweeps' gaps */
    uint64_t searched_ns;       /* without perf, when new threads were last looked for */
    uint64_t waking_ns;         /* without perf, from letting a thread go to its place in a queue */
    struct budget budget, reserve;
    uint64_t unpaid_ns;      /* spent, and yet to be taken from the budget */
    uint64_t deferred_ns;    /* the next sweep, by holds */
    bool has_released;       /* a thread, since profkit woke */
    uint64_t eager_until_ns; /* what the budget lacks comes from the reserve */
    struct displacement displacement;
    struct rescue rescue;
    struct holders holders;
    bool is_over;                       /* the threads that end from now on outlive the run */
    uint64_t own_cpu_ns, unbudgeted_ns; /* profkit's at the last sweep, and a part of that since */
    uint64_t no_sweep_until_ns;
    pid_t last_stopped;         /* while it was awake */
    uint64_t by_turns_until_ns; /* another was stopped before it, not long ago */
    uint64_t found_in_kernel;   /* stops that found a thread running there */
    uint64_t found_from_afar;   /* those of them that had to catch a brief run from another CPU */
    uint64_t in_kernel_ns;      /* paid as running there */
    bool has_asked;             /* for a stop, since the last collection */

    bool has_calls, has_schedules; /* /proc has `syscall`, and `schedstat` */
    bool timer_suffices;           /* stops are not needed for time in the kernel */
    uint64_t copied_stack_bytes;   /* with each of perf's samples */
    struct map wait_sites;         /* a sleeper's place (stops.c) -> its token */
    struct map wait_addresses;     /* the program pointers alone */

    struct pid_list queued;           /* threads that the sweep found waiting for a CPU */
    VECTOR(struct watch *) active;    /* the threads that need attention at the next sweep */
    VECTOR(struct pollfd) waited_for; /* the signals first, then whatever a backend adds */
    size_t open_files, most_open_files;
};

/* Starts the clock, the threads' accounts, and the command if there is one. */
MUST_USE struct error *sampler_begin(struct sampler *sampler);
void sampler_begin_thread(struct sampler *sampler, struct watch *watch, bool is_new);

/* If a sweep is due and the budget allows it, returns the time that it stands for; else 0. */
uint64_t sampler_take_sweep(struct sampler *sampler, uint64_t now_ns, double share_of_core);
/* The part of a sweep's time that is this thread's: ticks for which it was held are not. To count
 * them would favour the code at a dear look, and stop the thread again before it has got on. */
uint64_t sampler_gap_of(const struct sampler *sampler, const struct watch *watch, uint64_t gap_ns);
/* Before each sleep. A pause counts in a lone thread's own time, without its holds: stops in some
 * code take longer than in other, and would leave holes in what follows. Says if the sweep moved.
 */
bool sampler_defer_sweep(struct sampler *sampler);
/* When to wake for the next one, at least `ticks` ticks after the last. */
uint64_t sampler_next_sweep(const struct sampler *sampler, uint64_t ticks);

void sampler_sight(struct watch *watch, enum account_id id, struct sighting sighting);
/* Has the sink number what a blocked thread waits for; `ended_ns` is as for `name_wait`. */
void sampler_name_wait(struct sampler *sampler, struct watch *watch, struct activity *wait,
                       const struct wait_call *call, uint64_t ended_ns);
/* Lists the thread as waiting for this futex, whose holder is then looked for. */
void sampler_await(struct sampler *sampler, struct watch *watch, const struct activity *wait);
/* Removing moves the last active thread into the gap, so go through them from the end. */
void sampler_set_active(struct sampler *sampler, struct watch *watch, bool is_active);
/* Adds the target and its descendants from /proc. */
void sampler_adopt_all(struct sampler *sampler);
/* Records, once, what permission is missing. Destroys the error. */
void sampler_note_limit(struct sampler *sampler, const char *consequence, struct error *error);
/* After an exec, what was seen of the thread before says nothing of it. */
void sampler_forget_program(struct watch *watch, uint64_t time_ns);

static inline struct watch *sampler_watch(const struct sampler *sampler, pid_t tid)
{
    const struct thread *const thread = process_tree_thread(sampler->tree, tid);
    return thread ? thread->source_data : NULL;
}

static inline struct wait_call wait_call_of(int64_t number, const struct registers *registers)
{
    return (struct wait_call){number,
                              {registers_argument(registers, 0), registers_argument(registers, 1),
                               registers_argument(registers, 2)}};
}

/* When another thread calls exec, the main thread dies, and a moment later that one has its id. */
static inline bool may_change_hands(const struct watch *watch)
{
    const struct thread *const thread = watch->thread;
    return thread->tid == thread->process->pid && thread->process->threads.count > 1;
}

static inline bool sampler_is_short_of_budget(const struct sampler *sampler)
{
    return sampler->no_sweep_until_ns > sampler->woke_ns;
}

static inline double sampler_budget_for_stops(const struct sampler *sampler)
{
    return sampler->by_turns_until_ns > sampler->woke_ns
               ? BUDGET_FOR_SEVERAL
               : budget_for_one_thread(&sampler->budget, sampler->options->interval_ns);
}
