/* Walks a heap profile's stacks by source line, and finds the program's own line in each. */
#pragma once

#include "profile/heap/wrappers.h"

/* A line of the innermost location of `stack`. A stack of 0 is beyond the outermost frame. */
struct heap_frame {
    uint32_t stack, index;
};

struct heap_place {
    uint32_t function; /* of the tree */
    uint32_t line;     /* 0 if unknown */
    const char *file;  /* interned; "" without a line */
};

struct heap_frames {
    const struct profile *profile;
    struct function_tree tree;
    enum heap_role *roles;     /* for each function of the tree */
    struct heap_frame *owners; /* for each stack that a sample has */
};

/* A stack's owner is its innermost frame that is not the system's, or else the innermost of all. */
void heap_frames_init(struct heap_frames *frames, const struct profile *profile);
/* Where a helper allocates for several lines, makes those the owners. That depends on the samples,
 * so two profiles of one program may differ in it. */
void heap_frames_pass_helpers(struct heap_frames *frames);
void heap_frames_deinit(struct heap_frames *frames);

struct heap_frame heap_frame_caller(const struct heap_frames *frames, struct heap_frame frame);
/* The nearest caller that is not the system's. */
struct heap_frame heap_frame_own_caller(const struct heap_frames *frames, struct heap_frame frame);
/* What the owner of `stack` called on its way to the allocator; a stack of 0 if nothing. */
struct heap_frame heap_frame_within_owner(const struct heap_frames *frames, uint32_t stack);
struct heap_place heap_frame_place(const struct heap_frames *frames, struct heap_frame frame);

uint64_t heap_place_hash(struct heap_place place);
/* For sorting, by name, file and line. It is 0 only for the same place. */
int heap_place_compare(const struct heap_frames *frames, struct heap_place a, struct heap_place b);
