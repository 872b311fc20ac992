/* Turns what the heap probes say of a stack into one of the profile.
 *
 * It is read after the thread has gone on, when an interpreter's own records tell of another
 * moment. So a language runtime takes part only from generated code outwards, whose frames are all
 * in the copy of the stack. */
#pragma once

#include "collect/stack_walker.h"
#include "probe/heap/heap_events.h"

struct allocating_stacks {
    struct profile *profile;
    struct process_tree tree; /* only its files are used */
    struct symbolizer *symbolizer;
    struct stack_walker *walker;
    struct map is_forwarder; /* by location: 1 + whether it only passes a request on */
    uint64_t time_ns;        /* for the caller to raise: no stack that is yet to come is older */
    uint64_t next_search_ns; /* for generated code */
};

/* The code of one program. It must not move. */
struct program_code {
    struct process process;
    struct thread thread;
};

void allocating_stacks_init(struct allocating_stacks *stacks, struct profile *profile,
                            struct runtime_options runtimes);
/* Never 0. The innermost frame is the one that asked for the block. */
uint32_t allocating_stacks_name(struct allocating_stacks *stacks, struct program_code *code,
                                const struct heap_stack *stack);
/* Names the profile's locations, and frees the rest. Call it once the samples are in. */
void allocating_stacks_finish(struct allocating_stacks *stacks);

/* `parent` is NULL unless the program is a fork of it. */
void program_code_init(struct program_code *code, struct allocating_stacks *stacks, pid_t pid,
                       const struct program_code *parent);
void program_code_load(struct program_code *code, struct allocating_stacks *stacks, char *maps);
void program_code_deinit(struct program_code *code);
