/* What the two sources share. Not for use outside events/.
 *
 * Time is cut into ticks, and each tick of each thread is counted once, in one of two ways:
 *
 *   - By looking (looking.c). At each tick a sleeping thread's stack is read through /proc, and a
 *     running thread is stopped. The ptrace source does this for all threads.
 *   - By listening (listening.c). perf's samples pay for the time on a CPU, and its switch
 *     records tell which ticks fell off the CPU. profkit can then sleep through many ticks.
 *
 * Listening can miss: a stack is deeper than perf's copy, or a sample fell in a kernel that perf
 * may not show. Misses have an allowance of one tick in 400. While it is used up, profkit wakes at
 * every tick, and a thread that misses is looked at instead, for all its ticks: filling in only the
 * missing ones would favour long system calls over short ones. */
#pragma once

#include "events/threads/thread_sampler.h"
#include "target/ptrace/stopper.h"

#include <poll.h>

/* Where a thread was found. All zeroes is "not found". */
struct sighting {
    uint32_t token;
    enum thread_state state;
    int64_t syscall;
    uint64_t futex;
};

enum phase { PHASE_ON_CPU, PHASE_PREEMPTED, PHASE_ASLEEP };

/* A thread's `source_data`. */
struct watch {
    struct thread *thread;
    size_t active_index; /* 1 + its place in `sampler.active`, or 0 */
    int syscall_fd, schedule_fd;
    struct sighting last_busy, last_blocked; /* for the ticks at which profkit was late */
    bool stop_is_pending;
    bool stop_is_for_sleeper;
    bool is_refused;  /* it may not be stopped */
    unsigned denials; /* of its files in /proc */
    unsigned namings; /* readings of its name, the latest at `named_ns` */
    uint64_t named_ns;

    /* The wait that it was last stopped in, which must not be restarted twice. */
    struct sighting stopped_wait;
    uint32_t stopped_wait_partial; /* what /proc alone showed of it */
    uint64_t stopped_wait_runs;

    struct {
        bool is_on;
        struct sighting last;
        struct proc_schedule schedule; /* at `last` */
        uint64_t counted_ns;           /* ticks up to here are counted */
        uint64_t confirmed_ns;         /* `last` is known to have held until here */
        uint64_t asked_ns;             /* when the look in progress began */
        uint64_t ran_ns;               /* when it was last seen to have run */
        int64_t waiting_ns;            /* time spent runnable that no tick stands for yet */
    } look;

    struct {
        enum phase phase;
        uint64_t since_ns;
        struct sighting sighting; /* for this stretch off the CPU */
        uint64_t sighted_ns;      /* it holds only if the stretch lasted until then */
        bool was_examined;
        int64_t preempted_ns;              /* that no tick stands for yet */
        int64_t unsampled_ns;              /* time on a CPU less the samples that it brought */
        uint64_t cpus;                     /* a bit for each that it has run on */
        uint64_t owed[THREAD_STATE_COUNT]; /* ticks that wait for a stack */
        uint64_t missed_ns;                /* when listening last missed, or would have */
        bool kernel_time_was_missed;
        bool may_listen; /* looking has become needless */
        bool wake_delay_is_due, has_waiting_base;
        uint64_t explained_waiting_ns; /* of the scheduler's count of time spent runnable */
        uint64_t wake_delay_ticks;     /* runnable ticks that the switch records show as sleep */
    } listen;
};

struct sampler;

struct source_backend {
    const char *name;
    /* Finds the threads, and releases the launch if there is one. On failure nothing is left. */
    struct error *(*start)(struct sampler *sampler);
    /* Does what is due, and returns when it next has something to do. */
    uint64_t (*tick)(struct sampler *sampler, uint64_t now_ns);
    /* Catches up with the changes in the target up to `now_ns`. May be NULL. */
    void (*catch_up)(struct sampler *sampler, uint64_t now_ns);
    void (*thread_started)(struct sampler *sampler, struct watch *watch);
    /* A stop that was asked for while listening has come. */
    void (*thread_stopped)(struct sampler *sampler, struct watch *watch, struct sighting sighting);
    void (*thread_ending)(struct sampler *sampler, struct watch *watch);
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
    uint64_t start_ns, end_ns;
    uint64_t origin_ns;               /* of the ticks */
    uint64_t time_ns;                 /* of the change that the tree is being told of */
    bool has_asked;                   /* for a stop, since the last collection */
    VECTOR(struct watch *) active;    /* the threads that need attention at the next tick */
    VECTOR(struct pollfd) waited_for; /* the signals first, then whatever a backend adds */
    size_t open_files, most_open_files;
};

/* The ticks after `from_ns`, up to and at `to_ns`, that lie within the run. */
uint64_t sampler_ticks_between(const struct sampler *sampler, uint64_t from_ns, uint64_t to_ns);
/* When the tick `count` ticks after `now_ns` falls. */
uint64_t sampler_tick_after(const struct sampler *sampler, uint64_t now_ns, uint64_t count);
void sampler_count(struct sampler *sampler, struct watch *watch, struct sighting sighting,
                   uint64_t count);
/* Removing moves the last active thread into the gap, so go through them from the end. */
void sampler_set_active(struct sampler *sampler, struct watch *watch, bool is_active);
/* Adds the target and its descendants from /proc. */
void sampler_adopt_all(struct sampler *sampler);
/* Records, once, what permission is missing. Destroys the error. */
void sampler_note_limit(struct sampler *sampler, const char *consequence, struct error *error);
/* Whether a stop is now on its way. */
bool sampler_ask_for_stop(struct sampler *sampler, struct watch *watch);
/* Whether it still is. */
bool sampler_awaits_stop(const struct sampler *sampler, struct watch *watch);
bool sampler_may_stop(const struct sampler *sampler, const struct watch *watch);
/* After an exec, what was seen of the thread before says nothing of it. */
void sampler_forget_program(struct watch *watch);
/* Starts the clock, and the command if there is one. */
MUST_USE struct error *sampler_begin(struct sampler *sampler);

static inline struct watch *sampler_watch(const struct sampler *sampler, pid_t tid)
{
    const struct thread *const thread = process_tree_thread(sampler->tree, tid);
    return thread ? thread->source_data : NULL;
}

static inline struct sighting sighting_in_state(struct sighting sighting, enum thread_state state)
{
    sighting.state = state;
    return sighting;
}
