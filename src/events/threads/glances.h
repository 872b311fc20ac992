/* The source for threads that the probes' tracer has, where there is no perf. It works on that
 * tracer's thread, has it stop each running thread for a moment, and gives to what it sees the CPU
 * time that the thread has had since its last stop. Waiting is not sampled. */
#pragma once

#include "events/threads/options.h"
#include "events/threads/sink.h"
#include "target/ptrace/tracer.h"

/* All zeroes but the first four is a source that has yet to see a thread. */
struct glances {
    const struct source_options *options;
    const struct sample_sink *sink;
    struct process_tree *tree;
    struct source_result *result;
    struct map running_ns; /* by thread, at its latest stop */
    uint64_t due_ns;
};

/* These three are for the hooks of a struct tracer_guest. */
uint64_t glances_take_turn(struct glances *glances, struct tracer *tracer);
void glances_see(struct glances *glances, pid_t tid, const struct saved_registers *registers);
void glances_note_exec(struct glances *glances, pid_t pid);
/* Ends every thread of the tree, through the sink. */
void glances_finish(struct glances *glances);
