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
    size_t region; /* or NO_REGION */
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
};

struct probed_thread {
    struct probed_process *process;
    uint64_t stack_top;
    uint32_t block;
    bool has_block;
};

struct probe_engine {
    struct probe_options options;
    struct probe_client client;
    struct counter_settings settings;
    struct tracer tracer;
    struct file_cache files;
    struct probe_result result;
    uint32_t counter_count;
    uint64_t spilled_threads;
    uint64_t patching_ns; /* spent at execs and on loaded libraries */
    bool has_first_program;
    struct error *failure; /* of the first program */
};

void engine_warn(struct probe_engine *engine, const char *format, ...) PRINTF_LIKE(2);
/* Says which process `error` is about. NULL stays NULL. */
MUST_USE struct error *engine_blame(struct error *error, pid_t pid);
void engine_give_block(struct probe_engine *engine, struct tracee *thread);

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
};

struct probed_process *process_create(void);
struct probed_process *process_copy(const struct probed_process *parent);
void process_release(struct probed_process *process);
/* Reads the process and plans. It changes nothing in the process, which need not be stopped. */
MUST_USE struct error *process_survey(struct probe_engine *engine, struct probed_process *process,
                                      pid_t tid, enum process_moment moment,
                                      struct process_work *out);
/* Maps the counters, over those of an earlier run if `layout` shows any. */
MUST_USE struct error *process_share_counters(struct probe_engine *engine,
                                              struct probed_process *process,
                                              struct injector *injector,
                                              const struct memory_layout *layout);
/* A library that fails costs a warning; the executable, an error. */
MUST_USE struct error *process_install(struct probe_engine *engine, struct probed_process *process,
                                       struct injector *injector, struct memory_layout *layout,
                                       struct position_list *positions,
                                       const struct process_work *work);

/* attach.c */
MUST_USE struct error *attach_and_install(struct probe_engine *engine);
/* Takes the probes out of every process that still runs. All threads are held. */
void remove_all_probes(struct probe_engine *engine);
