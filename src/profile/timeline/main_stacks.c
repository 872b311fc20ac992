#include "profile/timeline/main_stacks.h"

#include "base/text.h"

static const double LEAST_PART = 0.1;

static bool is_system(const struct function_tree *tree, uint32_t node)
{
    const struct named_function *const function =
        &tree->functions.items[tree->nodes.items[node].function];
    return function->is_kernel || text_starts_with(function->image, "libc.so") ||
           text_starts_with(function->image, "libpthread.so") ||
           text_equal(function->image, "[vdso]");
}

uint32_t main_stacks_entry(const struct function_tree *tree, uint32_t node)
{
    uint32_t entry = node;
    for (uint32_t at = node; at && is_system(tree, at); at = tree->nodes.items[at].parent)
        entry = at;
    return tree->nodes.items[entry].parent ? entry : node;
}

bool main_stacks_is_start(const struct function_tree *tree, uint32_t node)
{
    while (node &&
           (is_system(tree, node) ||
            text_equal(tree->functions.items[tree->nodes.items[node].function].name, "_start")))
        node = tree->nodes.items[node].parent;
    return !node;
}

static int compare_falling(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)right, *(const uint32_t *)left);
}

struct node_sum {
    double time_ns;
    uint32_t main_node;
};

/* Sets each time's node to that of its main stack. A node passes its time on to its caller, unless
 * it has enough. */
static void assign(const struct function_tree *tree, struct stack_times *times)
{
    CLEANUP(map_deinit) struct map positions = {0};
    AUTO_VECTOR(uint32_t) nodes = {0};
    double total_ns = 0;
    vector_for_each (time, times) {
        time->node = main_stacks_entry(tree, time->node);
        total_ns += time->time_ns;
        for (uint32_t node = time->node; !map_insert(&positions, node)->value++;
             node = tree->nodes.items[node].parent)
            vector_push(&nodes, node);
    }
    vector_sort(&nodes, compare_falling);
    AUTO_FREE struct node_sum *sums = memory_zeroed(nodes.count, sizeof *sums);
    for (size_t i = 0; i < nodes.count; i++)
        map_find(&positions, nodes.items[i])->value = i;
#define SUM_OF(node) sums[map_find(&positions, node)->value]
    vector_for_each (time, times)
        SUM_OF(time->node).time_ns += time->time_ns;
    for (size_t i = 0; i + 1 < nodes.count; i++) {
        if (sums[i].time_ns >= LEAST_PART * total_ns)
            sums[i].main_node = nodes.items[i];
        else
            SUM_OF(tree->nodes.items[nodes.items[i]].parent).time_ns += sums[i].time_ns;
    }
    for (size_t i = nodes.count; i-- > 0;)
        if (!sums[i].main_node)
            sums[i].main_node = SUM_OF(tree->nodes.items[nodes.items[i]].parent).main_node;
    vector_for_each (time, times)
        time->node = SUM_OF(time->node).main_node;
#undef SUM_OF
}

static int compare_times(const void *left, const void *right, void *context)
{
    const struct label_facts *const facts = context;
    const struct stack_time *const a = left, *const b = right;
    return COMPARE(a->node, b->node)
               ?: COMPARE(facts[a->labels].thread, facts[b->labels].thread)
               ?: COMPARE(a->labels, b->labels);
}

static int compare_stacks(const void *left, const void *right)
{
    const struct main_stack *const a = left, *const b = right;
    return COMPARE(!a->node, !b->node)
               ?: COMPARE(b->time_ns, a->time_ns) ?: COMPARE(a->node, b->node);
}

void main_stacks_find(const struct tracks *tracks, const struct function_tree *tree,
                      struct stack_times *times, struct main_stacks *out)
{
    if (!times->count)
        return;
    assign(tree, times);
    qsort_r(times->items, times->count, sizeof *times->items, compare_times, tracks->facts);
    double labels_ns = 0;
    vector_for_each (time, times) {
        const bool is_new = time == times->items || time[-1].node != time->node;
        if (is_new)
            vector_push(out, {time->node, .labels = time->labels});
        struct main_stack *const stack = &vector_last(out);
        labels_ns = (is_new || time[-1].labels != time->labels ? 0 : labels_ns) + time->time_ns;
        stack->thread_count +=
            is_new || tracks->facts[time[-1].labels].thread != tracks->facts[time->labels].thread;
        stack->time_ns += time->time_ns;
        if (labels_ns > stack->labels_ns) {
            stack->labels = time->labels;
            stack->labels_ns = labels_ns;
        }
    }
    vector_sort(out, compare_stacks);
}
