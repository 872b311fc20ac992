/* The tree that `sample` prints: a root, its threads, call sites, and leaves for own time. */
#pragma once

#include "profile/columns_and_labels.h"
#include "profile/function_tree.h"

enum call_node_kind { CALL_THREAD, CALL_SITE, CALL_LEAF };

/* Line `index` of a location. */
struct call_frame {
    uint32_t location, index;
};

struct call_node {
    uint32_t parent;
    uint32_t first_child, next_sibling; /* falling by count */
    enum call_node_kind kind;
    uint32_t function; /* of the function tree; for a thread, its index among the threads */
    uint64_t site;     /* what tells the node from siblings of the same kind */
    int64_t count;
    /* A call site has one frame; where the callee is inlined, that with the lowest address. A leaf
     * has its two heaviest. */
    struct call_frame frames[2];
    uint32_t frame_count; /* all that a leaf merges */
    bool has_many_lines;
};

struct call_graph {
    const struct profile *profile;
    size_t column;
    bool merges_threads;
    struct function_tree names;
    struct profile_threads threads;
    VECTOR(struct call_node) nodes; /* 0 is the root */
    struct id_table index;
};

void call_graph_init(struct call_graph *graph, const struct profile *profile);
void call_graph_deinit(struct call_graph *graph);
/* Orders nodes that have the same count. */
int call_graph_compare(const struct call_graph *graph, const struct call_node *a,
                       const struct call_node *b);

static inline const struct profile_location *call_frame_location(const struct call_graph *graph,
                                                                 struct call_frame frame)
{
    return &graph->profile->locations.items[frame.location];
}

/* Function and line 0 if the frame is in no known function. */
static inline struct profile_line call_frame_line(const struct call_graph *graph,
                                                  struct call_frame frame)
{
    const struct profile_location *const location = call_frame_location(graph, frame);
    return location->line_count ? location->lines[frame.index] : (struct profile_line){0};
}
