/* A function's instructions, in blocks that are entered only at their start. */
#pragma once

#include "arch/arch.h"
#include "image/symbols.h"

struct code_step {
    uint64_t address, end;
    struct instruction instruction;
    struct instruction_timing timing;
    uint32_t block;
    int64_t sampled; /* the amount that the samples at this address stand for */
    int64_t taken;   /* the amount that this instruction took */
};

struct block_list {
    uint32_t *items;
    size_t count, capacity;
};

struct code_block {
    uint32_t first, end; /* steps */
    struct block_list predecessors, successors;
};

/* The last block has no steps. All computed jumps lead to it, and it leads to the blocks that
 * nothing else does, as the cases of a switch are. */
struct block_graph {
    VECTOR(struct code_step) steps;
    VECTOR(struct code_block) blocks; /* by address */
};

void block_graph_init(struct block_graph *graph, const struct image *image,
                      const struct image_symbol *function);
void block_graph_deinit(struct block_graph *graph);
/* The step that holds `address`, or NULL. */
struct code_step *block_graph_step_at(const struct block_graph *graph, uint64_t address);

static inline uint32_t block_graph_switch(const struct block_graph *graph)
{
    return (uint32_t)graph->blocks.count - 1;
}
