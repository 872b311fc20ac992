/* The loops of a function, and how they nest. */
#pragma once

#include "report/dcpi/block_graph.h"

struct loop {
    uint32_t outer; /* the loop that it lies in, which comes before it; or 0 */
};

struct loops {
    VECTOR(struct loop) all; /* the first stands for no loop */
    uint32_t *of_block;      /* the innermost */
};

void loops_init(struct loops *loops, const struct block_graph *graph);
void loops_deinit(struct loops *loops);
