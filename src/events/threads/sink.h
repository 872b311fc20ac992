/* What a thread sampler hands to a collector. The sampler finds out when and in what state; the
 * sink decides what a sample means.
 *
 * The sink is first shown a snapshot, while the thread may still be stopped, and answers with a
 * token of its own, such as a stack's id. Time is counted against tokens later: one snapshot of a
 * sleeping thread serves for all the time that it sleeps. */
#pragma once

#include "arch/arch.h"
#include "target/locks.h"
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
    bool is_native;        /* no language runtime is to take part in its walk */
    bool is_at_return;     /* the registers are those of a caller, as its callee returns */
};

struct capture {
    uint32_t token;       /* not 0 */
    bool needs_stop;      /* a stopped thread would give a better answer: more stack or registers */
    uint64_t stack_bytes; /* how far above the stack pointer the walk read */
    /* The stack is not told by its innermost address and stack pointer, as Python's is not. */
    bool is_in_heap;
    /* Of a stop in a system call: the same stack with the kernel's frames, or 0. */
    uint32_t token_in_kernel;
};

/* What a thread was doing. */
struct activity {
    uint32_t token; /* 0: there was no snapshot of it */
    enum thread_state state;
    int64_t syscall; /* that a blocked thread is in, or -1 */
    uint64_t futex;  /* that it waits on, or 0 */
    uint32_t object; /* what it waits for, as `name_wait` has numbered it; or 0 */
    bool is_exit;    /* it had no stack any more */
};

struct wait_call {
    int64_t number;
    uint64_t arguments[3];
};

/* Where in the run a stretch lies, as far as that is known. */
struct extent {
    uint64_t from_ns, to_ns;
    bool is_unbroken; /* one wait, which is known to have lasted for most of that */
    bool is_sequel;   /* it goes on with a stretch that ended at `from_ns` */
};

/* A part of a thread's life. Its length is the snapshot's share of the kernel's total for that
 * state, so neighbours may overlap or leave a gap. Stretches come in no order. */
struct stretch {
    uint64_t start_ns, length_ns;
    struct activity activity;
    bool is_estimate; /* the snapshot was taken at another time, or of another thread */
    struct extent extent;
};

enum lock_verdict { IS_NO_LOCK, IS_LOCK, IS_UNDECIDED };

/* All but `capture` and `count` may be NULL. */
struct sample_sink {
    void *context;
    struct capture (*capture)(void *context, const struct snapshot *snapshot);
    void (*count)(void *context, struct thread *thread, const struct stretch *stretch);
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
    /* For slow work. Called when no thread is stopped or about to be. */
    void (*at_leisure)(void *context);

    /* These serve a timeline. The first comes before any time is counted. */
    void (*run_beginning)(void *context, uint64_t start_ns);
    void (*thread_starting)(void *context, struct thread *thread);
    /* Just before `thread_ending`. `to_ns` is UINT64_MAX for a thread that outlives the run. */
    void (*thread_lived)(void *context, struct thread *thread, uint64_t from_ns, uint64_t to_ns);

    /* These three come together, and find out who waits for whom (holders.h).
     * Gives a number to what the call waits for, or 0. `ended_ns` is 0 while the thread is still in
     * it. Some thread may be stopped. */
    uint32_t (*name_wait)(void *context, struct thread *thread, uint32_t token,
                          const struct wait_call *call, uint64_t ended_ns);
    /* Whether that is a lock whose owner can be read. Deciding may have to wait for leisure. */
    enum lock_verdict (*find_lock)(void *context, struct thread *waiter, uint32_t object,
                                   struct lock *out);
    /* The stretch says what the lock's holder was doing, and its length is the waiting that this
     * stands for. Without a `holder`, `owner` says why. */
    void (*count_hold)(void *context, const struct lock *lock, pid_t owner, struct thread *holder,
                       const struct stretch *stretch);
    /* As `lock_read_owner`, for a lock that `find_lock` has given as LOCK_OF_RUNTIME. */
    pid_t (*read_runtime_lock)(struct thread *waiter, uint64_t address);
};

/* Turns time into whole samples. What is left over is carried on, so that the sum stays right. */
static inline uint64_t samples_in(uint64_t length_ns, uint64_t interval_ns, uint64_t *carry_ns)
{
    const uint64_t total_ns = *carry_ns + length_ns;
    *carry_ns = total_ns % interval_ns;
    return total_ns / interval_ns;
}
