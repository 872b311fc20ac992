/* What the files of the engine share. Nothing outside the folder includes this. */
#pragma once

#include "probe/counters/counters.h"
#include "probe/engine/client.h"
#include "probe/engine/positions.h"
#include "target/link_map.h"

#define NO_REGION SIZE_MAX

/* An object that has been dealt with, whether or not it got probes. */
struct known_object {
    struct probe_object object;
    size_t region;             /* or NO_REGION */
    const struct patch *patch; /* as it was before it was placed in that region */
};

/* Each names a window by an address in its stub, or is 0. */
struct process_faults {
    uint64_t to_put_back;
    uint64_t last_put_back; /* only this one can be patched again */
    bool wants_patch_again;
    bool keeps_its_windows; /* as putting one back has failed */
    unsigned patched_again; /* times */
};

/* A fault whose handler may return to try the instruction again. */
struct handled_fault {
    uint64_t stub, origin, sp;
    unsigned calls_left; /* of the thread's system calls, any of which may be that return */
    bool is_patched;     /* its window has not been put back, so it is awaited for ever */
};

/* One address space: a process, and whatever shares its memory. */
struct probed_process {
    unsigned users;
    struct address_space space;
    VECTOR(struct known_object) objects;
    struct region_list regions;
    struct counter_file *counters; /* NULL while it has no probes */
    uint64_t detour;               /* in a region that stays; 0 if there is none yet */
    uint64_t notified_at;          /* see runtime_notified */
    uint32_t mapped_blocks;        /* at least so many */
    uint32_t batches;
    struct process_faults faults;
    const struct process_watcher *watcher;
    void *watched;         /* what that has for it, or NULL */
    bool is_first_program; /* of a launched command */
    bool is_settled;       /* it has been given its probes, or is not to get any */
    bool is_partly_probed; /* it runs, although some objects that have run are yet to be patched */
    bool is_harvested;     /* its calls count no more */
    bool is_retired;       /* they have been taken out again */
};

struct probed_thread {
    struct probed_process *process;
    uint64_t stack_top;     /* of the stack that it was found on */
    uint64_t own_stack_top; /* as in thread_block */
    struct handled_fault fault;
    unsigned cancellation_delays;
    uint32_t block;
    bool has_block;
    void *watched; /* what the watcher of blocks has for it */
};

struct probe_engine {
    struct probe_options options;
    struct probe_client client;
    struct counter_settings settings;
    struct tracer tracer;
    struct file_cache files;
    struct probe_result result;
    uint32_t counter_count;
    uint64_t patching_ns; /* spent at execs and on loaded libraries */
    uint64_t started_ns;  /* when the first probes went in */
    bool has_first_program, has_first_libraries, is_finishing;
    struct error *failure; /* of the first program */
};

void engine_warn(struct probe_engine *engine, const char *format, ...) PRINTF_LIKE(2);
/* Says which process `error` is about. NULL stays NULL. */
MUST_USE struct error *engine_blame(struct error *error, pid_t pid);
void engine_give_block(struct probe_engine *engine, struct tracee *thread);

/* NULL for a thread that nothing is known of. */
struct probed_process *engine_process_of(const struct tracee *thread);
/* Warns that a process runs on without probes, and frees `error`. */
void engine_warn_of_missing(struct probe_engine *engine, struct error *error);

/* held_process.c */
struct held_process {
    struct probed_process *process;
    struct injector injector;
    struct memory_layout layout;
    struct position_list positions;
    bool may_have_breaks; /* while probes are put in */
    uint64_t held_at;     /* in ticks, since its latest break; 0 if it has had none */
};

/* `held` has its process, and is otherwise zero. It fails if a thread is not held. */
MUST_USE struct error *held_process_init(struct tracer *tracer, struct held_process *held);
void held_process_deinit(struct held_process *held);
/* A break lets the process run, between pieces of work that would together hold it for too long.
 * During one, only its memory may be used. If the end fails, `injector.thread` is NULL. */
bool held_process_needs_break(const struct region *region);
/* Keeps the hold since the latest break out of the times of open calls. */
void held_process_forgive(const struct held_process *held);
void held_process_begin_break(struct held_process *held);
MUST_USE struct error *held_process_end_break(struct held_process *held);

/* faults.c */
/* For a thread that is about to get the signal of a fault. */
enum signal_verdict faults_judge(struct probe_engine *engine, struct tracee *thread,
                                 struct saved_registers registers);
/* Whether the window has its original code, for now or for good. */
bool faults_is_put_back(const struct tracee *thread, const struct known_object *known,
                        const struct window *window);
/* If the handler returns to `origin`, the thread is to go on in the stub. */
void faults_await_return(struct tracee *thread, struct handled_fault fault);
/* For a thread at the end of a system call. */
void faults_see_return(struct probe_engine *engine, struct tracee *thread);
/* Once the probes are out: a thread at a moved instruction goes back to the original, as a fault
 * there would no longer be seen. */
void faults_leave_stubs(struct held_process *held);
bool faults_want_hold(const struct probed_process *process);
/* Does what those have asked for, and ends the hold. */
void faults_change_windows(struct probe_engine *engine);

/* cancellation.c */
enum { CANCEL_SIGNAL = 32 }; /* what glibc's pthread_cancel sends */
enum signal_verdict cancellation_judge(struct probe_engine *engine, struct tracee *thread,
                                       struct saved_registers registers);
/* Holds the process and calls `held_process_init`, if it can while no thread is being cancelled. */
MUST_USE struct error *cancellation_hold_between(struct tracer *tracer, struct held_process *held);
/* For a held process whose probes are out. It is held again afterwards. */
MUST_USE struct error *cancellation_see_threads_out(struct tracer *tracer,
                                                    struct held_process *held);

struct planned_object {
    struct probe_object object;
    const struct patch *patch; /* not yet placed; NULL if it gets no probes */
};

/* patch_cache.c */
void patch_cache_release(void *context, void *data);
/* Completes `planned`, which has its object. */
MUST_USE struct error *patch_cache_find(struct probe_engine *engine,
                                        const struct probe_scene *scene,
                                        struct planned_object *planned);

/* process.c */
enum process_moment {
    MOMENT_EXEC,   /* no code has run */
    MOMENT_LOADED, /* the new objects have not run, but other threads do */
    MOMENT_ATTACH, /* everything may have run */
};

/* The objects of a process that are new, and their plans. */
struct process_work {
    VECTOR(struct planned_object) objects;
    struct probe_object executable;
    bool has_probes;
    bool has_libraries; /* none that the program starts with is still to come */
};

struct probed_process *process_create(void);
struct probed_process *process_copy(const struct probed_process *parent);
void process_release(struct probed_process *process);
/* NULL if `pc` is in the stubs of none. */
const struct known_object *process_object_with_stub(const struct probed_process *process,
                                                    uint64_t pc);
/* The file address from which the instruction at `pc` has moved, or 0. */
uint64_t process_origin_of(const struct probed_process *process, const struct known_object *known,
                           uint64_t pc);
/* Reads the process and plans. It changes nothing in the process, which need not be stopped. */
MUST_USE struct error *process_survey(struct probe_engine *engine, struct probed_process *process,
                                      pid_t tid, enum process_moment moment,
                                      struct process_work *out);
/* Maps the counters, over those of an earlier run if `layout` shows any. */
MUST_USE struct error *process_share_counters(struct probe_engine *engine,
                                              struct probed_process *process,
                                              struct injector *injector,
                                              const struct memory_layout *layout);
/* Forgets the objects that have been unloaded and loaded again in the same place. */
void process_forget_reloaded(struct held_process *held);
/* A library that fails costs a warning; the executable, an error. */
MUST_USE struct error *process_install(struct probe_engine *engine, struct held_process *held,
                                       const struct process_work *work);

/* attach.c */
/* The process and its descendants. Only a failure in the first is an error. */
MUST_USE struct error *attach_and_install(struct probe_engine *engine);
/* Takes the probes out of a process whose threads are held. `pid` is for messages. */
void remove_probes(struct probe_engine *engine, struct probed_process *process, pid_t pid);
