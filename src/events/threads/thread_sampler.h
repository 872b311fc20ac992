/* Samples the threads of a process and its descendants, through perf where it can and ptrace where
 * it must. A source finds out when and in what state; a sink decides what a sample means.
 *
 * The sink is first shown a snapshot, while the thread may still be stopped, and answers with a
 * token of its own, such as a stack's id. Ticks are then counted against tokens: one snapshot of a
 * sleeping thread serves for all the time that it sleeps. */
#pragma once

#include "arch/arch.h"
#include "events/perf/event.h"
#include "target/launch.h"
#include "target/process_tree.h"

enum thread_state { THREAD_RUNNING, THREAD_IN_KERNEL, THREAD_RUNNABLE, THREAD_BLOCKED };
enum { THREAD_STATE_COUNT = THREAD_BLOCKED + 1 };

struct snapshot {
    struct thread *thread;
    uint64_t time_ns;
    struct registers registers; /* of user code */
    bool in_kernel;             /* so the registers are those of the way into the kernel */
    bool is_still;              /* stopped or asleep: `target_read` shows its stack as it was */
    const uint8_t *stack;       /* a copy from the stack pointer up; none when `is_still` */
    size_t stack_size;
    const uint64_t *kernel_frames; /* innermost first */
    size_t kernel_frame_count;
    uint64_t data_address; /* as the event gave it; 0 if it gave none */
};

struct capture {
    uint32_t token;       /* not 0 */
    bool needs_stop;      /* a stopped thread would give a better answer: more stack or registers */
    uint64_t stack_bytes; /* how far above the stack pointer the walk read */
};

struct ticks {
    uint64_t count;
    uint32_t token; /* 0: the time is known, but there was no snapshot for it */
    enum thread_state state;
    int64_t syscall; /* that a blocked thread is in, or -1 */
    uint64_t futex;  /* that it waits on, or 0 */
};

/* All but `capture` and `count` may be NULL. */
struct sample_sink {
    void *context;
    struct capture (*capture)(void *context, const struct snapshot *snapshot);
    void (*count)(void *context, struct thread *thread, const struct ticks *ticks);
    /* The last word on a thread or process, for freeing its `data`. */
    void (*thread_ending)(void *context, struct thread *thread);
    void (*process_ending)(void *context, struct process *process);
    /* Called between samples, at least ten times a second. Returning false ends the run. */
    bool (*heartbeat)(void *context, uint64_t now_ns);
    /* Asked when `source_options.intercepted_signal` is about to reach the target, which never
     * sees it. */
    void (*signal_intercepted)(void *context);
    /* A new mapping that is not executable, in order with the samples. Only perf reports them. */
    void (*data_mapped)(void *context, struct process *process, const struct proc_mapping *mapping);
};

enum source_kind { SOURCE_AUTOMATIC, SOURCE_PERF, SOURCE_PTRACE };

struct source_options {
    enum source_kind kind;
    uint64_t interval_ns;
    uint64_t duration_ns; /* 0: until the process ends */
    bool cpu_only;        /* count only the time on a CPU */
    bool user_only;       /* with `cpu_only`: time in the kernel is not worth a stop */
    bool no_stop;
    bool is_short; /* its first interval matters, which a timer of that period never samples */
    bool kernel_frames;
    uint32_t stack_bytes;   /* that perf copies with each sample; at most SOURCE_MOST_STACK_BYTES */
    int intercepted_signal; /* or 0; keeps every thread traced */
    /* With `cpu_only` and perf: sample every `event_period` of these events in place of time. */
    const struct perf_event_kind *event;
    uint64_t event_period;
    uint64_t most_delay_ns; /* from a perf sample to its capture; 0 for the default */
};

enum { SOURCE_MOST_STACK_BYTES = 63 * 1024 };

struct source_result {
    const char *name; /* "perf" or "ptrace" */
    char note[256];   /* why it is not perf, or what perf may not see; or "" */
    char limit[512];  /* what could not be done for lack of permission, and the remedy; or "" */
    uint64_t elapsed_ns;
    uint64_t stops;
    uint64_t lost_records; /* dropped by the kernel from a full ring, or by throttling */
    uint64_t late_ticks;   /* counted against the nearest snapshot, as profkit itself was delayed */
    uint64_t calls_cut_short;
};

/* Samples process `pid` until it ends, the duration is over or a signal asks for the end. With
 * `launch` (else NULL), which must be prepared and not yet released, it releases and confirms the
 * command, and leaves `launch_wait` to the caller. Every thread in `tree` has ended, through the
 * sink, on return; the tree's open files stay for another run. The sink is called on a thread of
 * the source's own while the caller waits. */
MUST_USE struct error *thread_sampler_run(const struct source_options *options,
                                          const struct sample_sink *sink, struct process_tree *tree,
                                          pid_t pid, struct launch *launch,
                                          struct source_result *out);
