/* dprof's collector as its two files share it. findings.c finds the accesses behind each snapshot,
 * and data_addresses.c gives them the time that follows. */
#pragma once

#include "collect/dprof/data_options.h"
#include "collect/dprof/heap_objects.h"
#include "collect/dprof/pause_switch.h"
#include "collect/dprof/probed_run.h"
#include "collect/stack_walker.h"

/* Ticks go to the thread's latest finding. Late ones would be a guess with any snapshot. */
enum { FINDING_TOKEN = 1, GUEST_TOKEN };

struct process_data {
    uint64_t instance;
    struct process_objects objects;
    uint64_t modules_loaded_ns;
    struct address_range instructions, data;
    size_t resolved_modules; /* how many there were when the ranges were worked out */
};

struct thread_data {
    uint64_t instance;
    struct thread_objects objects;
    /* The latest snapshot, until its ticks come. */
    uint64_t time_ns;
    struct data_sample samples[MOST_ACCESSES];
    size_t sample_count;
    bool is_nearby;
    size_t turn; /* which of two accesses gets the next sample */
};

struct collector {
    const struct data_options *options;
    struct process_tree tree;
    struct profile *profile;
    struct stack_walker *walker;
    struct access_finder *finder;
    struct object_namer namer;
    struct data_tally tally;
    struct sharing_watch sharing;
    struct pause_switch pause;
    struct probed_run *probed; /* NULL without --heap */
    struct heap_objects heap;
    uint64_t nearby_samples;
    uint64_t carry_ns[THREAD_STATE_COUNT]; /* time that no sample stands for yet */
    bool has_sampled, has_resolved_bounds;
};

/* Whether a sample from that time counts. */
bool collector_is_on(struct collector *collector, uint64_t time_ns);
struct data_sample collector_sample_of(struct collector *collector, const struct thread *thread,
                                       const char *found);
struct thread_data *findings_of_thread(struct thread *thread);

/* For a struct sample_sink whose context is the collector. */
struct capture findings_capture(void *context, const struct snapshot *snapshot);
void findings_note_mapping(void *context, struct process *process,
                           const struct proc_mapping *mapping);
void findings_forget_thread(void *context, struct thread *thread);
void findings_forget_process(void *context, struct process *process);
