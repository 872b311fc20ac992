/* Where a computed jump gets its target, found by reading the code backwards from it. */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

/* An instruction that can run just before another. */
struct predecessor {
    uint64_t address;
    bool is_unsure; /* a call that may never return, since other ways lead to what follows it */
};

struct predecessor_list {
    struct predecessor *items;
    size_t count, capacity;
};

/* The paths through one function. */
struct code_paths {
    uint64_t entry;
    void (*add_predecessors)(const void *context, uint64_t address, struct predecessor_list *out);
    struct cursor (*bytes_at)(const void *context, uint64_t address);
    /* Whether control may also arrive there by a way that no predecessor shows. */
    bool (*is_entrance)(const void *context, uint64_t address);
    const void *context;
};

enum jump_source_kind {
    SOURCE_UNKNOWN,
    SOURCE_POINTER,  /* a whole address, from memory, an argument or a result */
    SOURCE_CONSTANT, /* `constant` */
    SOURCE_TABLE,    /* `constant` plus an entry of `table` */
};

struct jump_table {
    uint64_t address;
    uint64_t limit; /* the index is below it; 0 if the code does not say */
    uint8_t width;  /* of an entry, in bytes */
    bool is_signed;
    bool is_checked; /* the limit is from a comparison; one from a mask may lie beyond the end */
};

struct jump_source {
    enum jump_source_kind kind;
    uint64_t constant;
    struct jump_table table;
};

struct jump_source_list {
    struct jump_source *items;
    size_t count, capacity;
};

/* What the latest change of the stack pointer says of the function's frame. */
enum frame_stage { FRAME_UNKNOWN, FRAME_NEVER_BUILT, FRAME_STANDING, FRAME_TORN_DOWN };

/* After `most_steps` instructions in all, its answers are the unknown ones. */
struct jump_tracer *jump_tracer_create(const struct code_paths *paths, size_t most_steps);
void jump_tracer_destroy(struct jump_tracer *tracer);
/* Appends a source for each way in which the target is set; at least one. */
void jump_tracer_add_sources(struct jump_tracer *tracer, uint64_t jump,
                             struct jump_source_list *out);
enum frame_stage jump_tracer_frame_stage(struct jump_tracer *tracer, uint64_t jump);
/* If on every path the target of a computed call or jump is what one fixed word of memory holds,
 * returns that word's address. Else 0. */
uint64_t jump_tracer_find_slot(struct jump_tracer *tracer, uint64_t transfer);
