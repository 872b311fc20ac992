/* dcpilist's remarks on a function: lines that start with '#', and give the shares of its heaviest
 * instructions, its loops and its blocks. */
#pragma once

#include "report/dcpi/loops.h"

#include <stdio.h>

struct loop_share {
    int64_t amount, own;  /* with the loops inside it, and without */
    uint32_t first, last; /* blocks */
    uint32_t number;      /* from 1 by address, among those with an amount */
};

struct block_marks {
    const struct block_graph *graph;
    int64_t whole;
    struct loops loops;
    struct loop_share *loop_shares;
    int64_t *block_amounts;
};

/* The shares are the steps' `taken`, out of `whole`. */
void block_marks_init(struct block_marks *marks, const struct block_graph *graph, int64_t whole);
void block_marks_deinit(struct block_marks *marks);
void block_marks_write_heaviest(const struct block_marks *marks, struct image *image, FILE *stream);
/* Writes what starts at `step`, and returns whether there was anything. Of several blocks in a row
 * that took nothing, only the first is marked. */
bool block_marks_write_before(const struct block_marks *marks, const struct code_step *step,
                              FILE *stream);
