/* What an architecture supplies for an outline: it knows where the caller's values are on one path
 * through the code, an instruction at a time. */
#pragma once

#include "arch/interface/code_outline.h"

struct outline_path;

struct outline_step {
    struct caller_places places;   /* before the instruction; for a call, those that outlast it */
    struct code_transfer transfer; /* any instruction has its start and its length */
    bool is_transfer;
    bool may_resume; /* control leaves, and may come back to the next instruction */
};

static inline bool same_place(struct value_place a, struct value_place b)
{
    return a.base == b.base && a.is_loaded == b.is_loaded && a.offset == b.offset;
}

/* `free` releases the result of each. */
struct outline_path *outline_path_create(const struct caller_places *places);
struct outline_path *outline_path_copy(const struct outline_path *path);
/* Runs the instruction at offset `at`. False if no whole one is there. */
bool outline_path_step(struct outline_path *path, const struct outline_request *request,
                       uint32_t at, struct outline_step *out);
