#include "profile/timeline/dwells.h"

#include <math.h>

/* A stay counts if chance would bring one like it in fewer than so many runs. */
static const double LEAST_ODDS = 1e4;
/* Samples that come in bursts fall in step with a server's own rhythm. */
static const double ROUGH_SIGHTING = 0.25;
static const double MOST_PART_OF_LIFE = 0.1;
/* An inner call that takes this much of a stay is its cause. */
static const double CAUSING_PART = 0.8;

struct node_history {
    uint64_t total_ns, in_long_ns; /* in all its dwells, and in the long ones */
    uint64_t last_ns;              /* when it was last left */
};

struct search {
    const struct function_tree *tree;
    uint64_t shortest_ns;
    VECTOR(struct dwell) open; /* outermost first */
    VECTOR(uint32_t) path;
    struct dwell_list long_ones; /* in the order of their ends, so inner before outer */
    struct map histories;        /* a node -> one more than an index */
    VECTOR(struct node_history) history_list;
};

static struct node_history *history_of(struct search *search, uint32_t node)
{
    struct map_entry *const entry = map_insert(&search->histories, node);
    if (!entry->value) {
        vector_push(&search->history_list, {0});
        entry->value = search->history_list.count;
    }
    return &search->history_list.items[entry->value - 1];
}

/* An open dwell has the sightings of the whole thread before it. Returns the last node closed. */
static uint32_t close_down_to(struct search *search, size_t depth, uint64_t time_ns,
                              double sightings)
{
    uint32_t node = 0;
    while (search->open.count > depth) {
        struct dwell dwell = search->open.items[--search->open.count];
        dwell.to_ns = time_ns;
        dwell.sightings = sightings - dwell.sightings;
        struct node_history *const history = history_of(search, node = dwell.node);
        history->total_ns += time_ns - dwell.from_ns;
        history->last_ns = time_ns;
        if (time_ns - dwell.from_ns >= search->shortest_ns) {
            history->in_long_ns += time_ns - dwell.from_ns;
            vector_push(&search->long_ones, dwell);
        }
    }
    return node;
}

/* Leaves in `path` the nodes that are not open yet, innermost first, and returns how many are. A
 * node's id is greater than its parent's. */
static size_t find_new_nodes(struct search *search, uint32_t node)
{
    size_t depth = search->open.count;
    search->path.count = 0;
    while (node != (depth ? search->open.items[depth - 1].node : 0)) {
        if (depth && search->open.items[depth - 1].node > node) {
            depth--;
        } else {
            vector_push(&search->path, node);
            node = search->tree->nodes.items[node].parent;
        }
    }
    return depth;
}

/* Returns the sightings in all. */
static double follow(struct search *search, const struct slice_list *slices, uint64_t resolution_ns)
{
    double sightings = 0;
    uint64_t reached_ns = 0;
    vector_for_each (slice, slices) {
        const size_t depth =
            find_new_nodes(search, search->tree->node_of_stack[slice->event->stack]);
        const uint32_t before = close_down_to(search, depth, reached_ns, sightings);
        while (search->path.count)
            vector_push(&search->open, {slice->from_ns, 0, search->path.items[--search->path.count],
                                        slice->event, sightings, before});
        reached_ns = slice->to_ns;
        sightings += slice->event->is_unbroken
                         ? fmax((double)(reached_ns - slice->from_ns) / (double)resolution_ns, 1)
                     : event_is_rough(slice->event, resolution_ns) ? ROUGH_SIGHTING
                                                                   : 1;
    }
    close_down_to(search, 0, reached_ns, sightings);
    return sightings;
}

/* A phase of a batch job is rare and long too, but the job does not go back to what it did before.
 */
static bool is_unusual(struct search *search, const struct dwell *dwell, double life_ns,
                       double sightings)
{
    const struct node_history history = *history_of(search, dwell->node);
    const double share = (double)history.total_ns / life_ns;
    return dwell->before && history_of(search, dwell->before)->last_ns > dwell->to_ns &&
           (double)history.in_long_ns <= MOST_PART_OF_LIFE * life_ns &&
           -dwell->sightings * log(share) > log(sightings * LEAST_ODDS);
}

/* Puts `dwell` in the place of those inside it. If its function is mostly brief, as the handler of
 * a request is, one of those may be the cause and stay. */
static void add_outer(struct search *search, struct dwell_list *out, const struct dwell *dwell)
{
    const struct node_history *const history = history_of(search, dwell->node);
    const bool is_mostly_brief = history->in_long_ns < history->total_ns / 2;
    struct dwell chosen = *dwell;
    for (; out->count && vector_last(out).from_ns >= dwell->from_ns; out->count--)
        if (is_mostly_brief && (double)(vector_last(out).to_ns - vector_last(out).from_ns) >=
                                   CAUSING_PART * (double)(dwell->to_ns - dwell->from_ns))
            chosen = vector_last(out);
    vector_push(out, chosen);
}

void dwells_find_unusual(const struct function_tree *tree, const struct slice_list *slices,
                         uint64_t resolution_ns, uint64_t shortest_ns, struct dwell_list *out)
{
    out->count = 0;
    if (!slices->count)
        return;
    struct search search = {tree, shortest_ns};
    const double sightings = follow(&search, slices, resolution_ns);
    const double life_ns = (double)(vector_last(slices).to_ns - slices->items[0].from_ns);
    vector_for_each (dwell, &search.long_ones)
        if (is_unusual(&search, dwell, life_ns, sightings))
            add_outer(&search, out, dwell);
    vector_deinit(&search.open);
    vector_deinit(&search.path);
    vector_deinit(&search.long_ones);
    vector_deinit(&search.history_list);
    map_deinit(&search.histories);
}
