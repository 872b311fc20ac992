/* Walks backwards along the paths of a function, to the instructions that gave a value. */
#pragma once

#include "arch/interface/jump_tracer.h"
#include "arch/x86_64/emulate/operation.h"
#include "base/arena.h"
#include "base/map.h"

struct jump_tracer {
    struct code_paths paths;
    size_t steps_left, searches;
    struct map operations; /* address -> struct decoded, in the arena */
    struct arena arena;
    bool minds_entrances; /* a value then also comes from outside at each of those */
};

/* A register, or the word of the stack at that register plus `offset`. */
struct holder {
    uint8_t id;
    bool is_slot;
    int64_t offset;
};

struct writer {
    const struct operation *operation; /* NULL if the value comes from outside the function */
    bool is_unsure;                    /* all its paths lead through unsure predecessors */
};

struct writer_list {
    struct writer *items;
    size_t count, capacity;
};

/* NULL if the bytes are no instruction, or the steps are used up. */
const struct operation *backtrack_decode(struct jump_tracer *tracer, uint64_t address);
/* Appends what may have been the last to write `holder` before `address`, the sure ones first.
 * False if the search was cut short. */
bool backtrack_to_writers(struct jump_tracer *tracer, struct holder holder, uint64_t address,
                          struct writer_list *out);
/* Fills in the limit that the code before `address` puts on the register `index`, if any. */
void backtrack_to_limit(struct jump_tracer *tracer, uint8_t index, uint64_t address,
                        struct jump_table *table);
/* What the operation adds to the stack pointer. False if that is no fixed amount. */
bool operation_stack_change(const struct operation *operation, int64_t *out);
