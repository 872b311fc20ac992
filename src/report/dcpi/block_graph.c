#include "report/dcpi/block_graph.h"

static void read_steps(struct block_graph *graph, const struct image *image,
                       const struct image_symbol *function)
{
    for (uint64_t address = function->address; address - function->address < function->size;) {
        size_t size = 0;
        const uint8_t *const bytes = image_bytes_at(image, address, &size);
        if (!bytes)
            return;
        struct disassembly code;
        struct code_step step = {
            address, address + (disassemble(bytes, size, address, &code) ?: INSTRUCTION_ALIGNMENT),
            .timing = instruction_timing(bytes, size)};
        if (!instruction_decode(bytes, size, address, &step.instruction))
            step.instruction = (struct instruction){.flow = FLOW_HALT};
        vector_push(&graph->steps, step);
        address = step.end;
    }
}

static int compare_with_step(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct code_step *const step = item;
    return address < step->address ? -1 : address >= step->end;
}

struct code_step *block_graph_step_at(const struct block_graph *graph, uint64_t address)
{
    return graph->steps.count ? bsearch(&address, graph->steps.items, graph->steps.count,
                                        sizeof *graph->steps.items, compare_with_step)
                              : NULL;
}

/* NULL unless it is a jump within the function. */
static const struct code_step *target_of(const struct block_graph *graph,
                                         const struct code_step *step)
{
    const enum instruction_flow flow = step->instruction.flow;
    return flow == FLOW_BRANCH || flow == FLOW_JUMP
               ? block_graph_step_at(graph, step->instruction.target)
               : NULL;
}

/* The padding after a jump is a block of its own, since it never runs. */
static void cut_blocks(struct block_graph *graph)
{
    AUTO_FREE bool *is_target = memory_zeroed(graph->steps.count + 1, sizeof *is_target);
    vector_for_each (step, &graph->steps) {
        const struct code_step *const target = target_of(graph, step);
        if (target)
            is_target[target - graph->steps.items] = true;
    }
    bool has_ended = true, is_padding = false;
    for (uint32_t i = 0; i < graph->steps.count; i++) {
        struct code_step *const step = &graph->steps.items[i];
        const bool is_filler = step->instruction.role == ROLE_FILLER;
        if (has_ended || is_target[i] || (is_padding && !is_filler)) {
            vector_push(&graph->blocks, {i});
            is_padding = i && is_filler && !is_target[i] && flow_stops(step[-1].instruction.flow);
        }
        step->block = (uint32_t)graph->blocks.count - 1;
        vector_last(&graph->blocks).end = i + 1;
        has_ended = step->instruction.flow == FLOW_BRANCH || flow_stops(step->instruction.flow);
    }
    vector_push(&graph->blocks, {0});
}

static void connect(struct block_graph *graph, uint32_t from, uint32_t to)
{
    vector_push(&graph->blocks.items[from].successors, to);
    vector_push(&graph->blocks.items[to].predecessors, from);
}

static bool is_unreached_padding(const struct block_graph *graph, const struct code_block *block)
{
    return block->first && !block->predecessors.count &&
           graph->steps.items[block->first].instruction.role == ROLE_FILLER;
}

static void connect_blocks(struct block_graph *graph)
{
    const uint32_t hub = block_graph_switch(graph);
    for (uint32_t i = 0; i < hub; i++) {
        const struct code_step *const last = &graph->steps.items[graph->blocks.items[i].end - 1];
        const struct code_step *const target = target_of(graph, last);
        if (target)
            connect(graph, i, target->block);
        if (last->instruction.flow == FLOW_JUMP_COMPUTED)
            connect(graph, i, hub);
    }
    for (uint32_t i = 0; i < hub; i++) {
        const struct code_block *const block = &graph->blocks.items[i];
        if (is_unreached_padding(graph, block))
            continue;
        if (i && !block->predecessors.count && graph->blocks.items[hub].predecessors.count)
            connect(graph, hub, i);
        if (i + 1 < hub && !flow_stops(graph->steps.items[block->end - 1].instruction.flow))
            connect(graph, i, i + 1);
    }
}

void block_graph_init(struct block_graph *graph, const struct image *image,
                      const struct image_symbol *function)
{
    *graph = (struct block_graph){0};
    read_steps(graph, image, function);
    cut_blocks(graph);
    connect_blocks(graph);
}

void block_graph_deinit(struct block_graph *graph)
{
    vector_for_each (block, &graph->blocks) {
        vector_deinit(&block->predecessors);
        vector_deinit(&block->successors);
    }
    vector_deinit(&graph->blocks);
    vector_deinit(&graph->steps);
}
