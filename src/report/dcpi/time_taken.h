/* Which instruction took the time that a sample stands for. */
#pragma once

#include "report/dcpi/block_graph.h"

/* Sets each step's `taken` from all the steps' `sampled`. The two have the same sum. */
void time_taken_find(struct block_graph *graph);
