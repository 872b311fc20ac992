/* An interrupt waits for the instruction that is holding the processor up, so a sample lands after
 * it, and often after a few quick ones that finished along with it. As dprof does, this walks back
 * to the latest instruction that touched memory or is slow by nature. If there is none, or it
 * cannot have been the cause, the time is that of the instruction just before the sample.
 *
 * dprof tells the way into a join from the registers. They are not saved, so here the samples of
 * the blocks themselves tell which of them ran. */
#include "report/dcpi/time_taken.h"

#include <math.h>

enum {
    /* How much likelier these ways into a block are than a jump forwards. */
    ODDS_OF_LOOP = 16,
    ODDS_OF_RUNNING_ON = 4,
    /* What is worked out from a load in this many cycles does not finish along with it. */
    SEVERAL_CYCLES = 3,
};

struct walk {
    const struct block_graph *graph;
    const uint32_t *usual_ways; /* by block: the step before it, plus one; or 0 */
    size_t count;
    struct code_step *steps[1 + RETIRED_AT_ONCE]; /* the sampled one, and then ever earlier ones */
};

/* A block without samples has a trace of heat, so that the odds still decide among such. */
static double heat_of(const struct block_graph *graph, const struct code_block *block)
{
    double amount = 0.01;
    for (uint32_t i = block->first; i < block->end; i++)
        amount += fabs((double)graph->steps.items[i].sampled);
    return amount / MAX(block->end - block->first, 1);
}

static uint32_t find_usual_way(const struct block_graph *graph, uint32_t to, const double *heats,
                               uint32_t way_of_switch)
{
    uint32_t way = 0;
    double best = 0;
    vector_for_each (from, &graph->blocks.items[to].predecessors) {
        if (*from == block_graph_switch(graph))
            return way_of_switch;
        const double odds = *from >= to ? ODDS_OF_LOOP : *from + 1 == to ? ODDS_OF_RUNNING_ON : 1;
        if (odds * heats[*from] > best) {
            best = odds * heats[*from];
            way = graph->blocks.items[*from].end;
        }
    }
    return way;
}

/* The caller frees the result. */
static uint32_t *find_usual_ways(const struct block_graph *graph)
{
    AUTO_FREE double *heats = memory_zeroed(graph->blocks.count, sizeof *heats);
    for (size_t i = 0; i < graph->blocks.count; i++)
        heats[i] = heat_of(graph, &graph->blocks.items[i]);
    uint32_t *const ways = memory_zeroed(graph->blocks.count, sizeof *ways);
    for (uint32_t i = (uint32_t)graph->blocks.count; i--;)
        ways[i] = find_usual_way(graph, i, heats, ways[block_graph_switch(graph)]);
    return ways;
}

static bool walk_back(struct walk *walk)
{
    struct code_step *const steps = walk->graph->steps.items;
    const struct code_step *const oldest = walk->steps[walk->count - 1];
    const uint32_t index = (uint32_t)(oldest - steps);
    const bool starts_block = walk->graph->blocks.items[oldest->block].first == index;
    const uint32_t way = starts_block ? walk->usual_ways[oldest->block] : index;
    if (!way || walk->count == COUNT_OF(walk->steps))
        return false;
    walk->steps[walk->count++] = &steps[way - 1];
    return true;
}

/* Whether the sample can have waited for the oldest step, and not for arithmetic that followed. */
static bool may_be_cause(const struct walk *walk)
{
    /* The registers whose values took at least as many cycles after it as their index says. */
    uint64_t derived[SEVERAL_CYCLES] = {walk->steps[walk->count - 1]->timing.writes};
    for (size_t i = walk->count - 1; --i;) {
        const struct instruction_timing *const timing = &walk->steps[i]->timing;
        if (timing->reads & derived[timing->takes_cycles ? 0 : SEVERAL_CYCLES - 1])
            return false;
        for (size_t cycles = SEVERAL_CYCLES; cycles--;) {
            const bool is_derived = timing->reads & derived[cycles ? cycles - 1 : 0];
            derived[cycles] =
                is_derived ? derived[cycles] | timing->writes : derived[cycles] & ~timing->writes;
        }
    }
    return !walk->steps[1]->timing.takes_cycles || walk->steps[0]->timing.reads & derived[0];
}

static struct code_step *find_cause(struct walk *walk)
{
    if (walk->steps[0]->timing.is_interruptible)
        return walk->steps[0];
    while (walk_back(walk)) {
        struct code_step *const oldest = walk->steps[walk->count - 1];
        if (oldest->timing.touches_memory || oldest->timing.is_slow)
            return may_be_cause(walk) ? oldest : walk->steps[1];
        /* What waits for a load lands on the quick step that follows it, not on a division. */
        if (walk->steps[0]->timing.retires_in_parts)
            return walk->steps[0];
    }
    return walk->steps[walk->count > 1];
}

void time_taken_find(struct block_graph *graph)
{
    AUTO_FREE uint32_t *usual_ways = find_usual_ways(graph);
    vector_for_each (step, &graph->steps)
        if (step->sampled)
            find_cause(&(struct walk){graph, usual_ways, 1, {step}})->taken += step->sampled;
}
