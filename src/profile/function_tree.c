#include "profile/function_tree.h"

#include "base/hash.h"
#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "profile/keys.h"
#include "profile/scripts.h"

static uint32_t intern_function(struct function_tree *tree, struct named_function function)
{
    function.name = string_pool_intern(&tree->strings, function.name);
    function.image = string_pool_intern(&tree->strings, function.image);
    function.file = string_pool_intern(&tree->strings, function.file);
    const uint64_t hash =
        hash_combine(hash_word((uintptr_t)function.name), (uintptr_t)function.image);
    id_table_for_each (id, &tree->function_index, hash) {
        struct named_function *const known = &tree->functions.items[id];
        if (known->name != function.name || known->image != function.image)
            continue;
        if (!*known->file || (!known->line && function.line))
            *known = function;
        return id;
    }
    const uint32_t id = (uint32_t)tree->functions.count;
    vector_push(&tree->functions, function);
    id_table_add(&tree->function_index, hash, id);
    return id;
}

static uint32_t intern_node(struct function_tree *tree, uint32_t parent, uint32_t function)
{
    const uint64_t hash = hash_word(map_pair(parent, function));
    id_table_for_each (id, &tree->node_index, hash)
        if (tree->nodes.items[id].parent == parent && tree->nodes.items[id].function == function)
            return id;
    const uint32_t id = (uint32_t)tree->nodes.count;
    vector_push(&tree->nodes, {parent, function});
    id_table_add(&tree->node_index, hash, id);
    return id;
}

static bool has_own_script(const struct profile *profile, const char *const *script_images)
{
    for (size_t id = 0; id < profile->functions.count; id++)
        if (script_images[id] && !scripts_came_with_runtime(profile, &profile->functions.items[id]))
            return true;
    return false;
}

static void name_functions(struct function_tree *tree, const struct profile *profile,
                           function_renamer *rename, void *context)
{
    AUTO_FREE const char **script_images =
        scripts_are_in(profile) ? scripts_name_images(profile, &tree->strings) : NULL;
    const bool is_library_foreign = script_images && has_own_script(profile, script_images);
    for (size_t id = 0; id < profile->functions.count; id++) {
        const struct profile_function *const function = &profile->functions.items[id];
        struct named_function named = {
            *function->name ? function->name : UNKNOWN_FUNCTION,
            text_base_name(profile->mappings.items[function->mapping].path), function->file,
            function->start_line};
        named.is_kernel = profile->mappings.items[function->mapping].kind == MAPPING_KERNEL;
        named.is_script = script_images && script_images[id];
        named.image = named.is_script ? script_images[id] : named.image;
        named.is_of_runtime = script_images && (!named.is_script || is_library_foreign) &&
                              scripts_came_with_runtime(profile, function);
        if (rename)
            rename(&named, &tree->strings, context);
        tree->of_function[id] = intern_function(tree, named);
    }
    vector_for_each (location, &profile->locations) {
        if (location->line_count || tree->of_unknown[location->mapping])
            continue;
        struct named_function named = {
            UNKNOWN_FUNCTION, text_base_name(profile->mappings.items[location->mapping].path)};
        named.is_kernel = profile->mappings.items[location->mapping].kind == MAPPING_KERNEL;
        if (rename)
            rename(&named, &tree->strings, context);
        tree->of_unknown[location->mapping] = intern_function(tree, named);
    }
}

/* Walks the tree depth first, counting how often each function stands on the path. */
static void mark_recursion(struct function_tree *tree)
{
    struct function_node *const nodes = tree->nodes.items;
    AUTO_FREE uint32_t *unvisited_child = memory_zeroed(tree->nodes.count, sizeof(uint32_t));
    AUTO_FREE uint32_t *sibling = memory_zeroed(tree->nodes.count, sizeof(uint32_t));
    AUTO_FREE uint32_t *on_path = memory_zeroed(tree->functions.count, sizeof(uint32_t));
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        sibling[id] = unvisited_child[nodes[id].parent];
        unvisited_child[nodes[id].parent] = id;
    }
    for (uint32_t at = 0; at || unvisited_child[0];) {
        const uint32_t child = unvisited_child[at];
        if (child) {
            unvisited_child[at] = sibling[child];
            nodes[child].is_recursive = on_path[nodes[child].function]++ > 0;
            at = child;
        } else {
            on_path[nodes[at].function]--;
            at = nodes[at].parent;
        }
    }
}

static void forget_profile(struct function_tree *tree)
{
    free(tree->node_of_stack);
    free(tree->of_function);
    free(tree->of_unknown);
}

void function_tree_add(struct function_tree *tree, const struct profile *profile,
                       function_renamer *rename, void *context)
{
    if (!tree->nodes.count) {
        vector_push(&tree->functions, {"", "", ""});
        vector_resize(&tree->nodes, 1);
    }
    forget_profile(tree);
    tree->node_of_stack = memory_zeroed(profile->stacks.count, sizeof(uint32_t));
    tree->of_function = memory_zeroed(profile->functions.count, sizeof(uint32_t));
    tree->of_unknown = memory_zeroed(profile->mappings.count, sizeof(uint32_t));
    name_functions(tree, profile, rename, context);
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct profile_stack stack = profile->stacks.items[id];
        const struct profile_location *const location = &profile->locations.items[stack.location];
        uint32_t node = tree->node_of_stack[stack.caller];
        for (uint32_t index = MAX(location->line_count, 1); index--;)
            node = intern_node(tree, node, function_tree_at(tree, location, index));
        tree->node_of_stack[id] = node;
    }
    tree->node_of_stack[0] =
        intern_node(tree, 0, intern_function(tree, (struct named_function){MARKER_STACK_UNKNOWN}));
    mark_recursion(tree);
}

void function_tree_deinit(struct function_tree *tree)
{
    forget_profile(tree);
    vector_deinit(&tree->functions);
    vector_deinit(&tree->nodes);
    string_pool_deinit(&tree->strings);
    id_table_deinit(&tree->function_index);
    id_table_deinit(&tree->node_index);
}

uint32_t function_tree_at(const struct function_tree *tree, const struct profile_location *location,
                          uint32_t index)
{
    return location->line_count ? tree->of_function[location->lines[index].function]
                                : tree->of_unknown[location->mapping];
}

int64_t *function_tree_node_values(const struct function_tree *tree, const struct profile *profile,
                                   size_t column)
{
    int64_t *const values = memory_zeroed(tree->nodes.count, sizeof *values);
    for (size_t i = 0; i < profile->samples.count; i++)
        values[tree->node_of_stack[profile->samples.items[i].stack]] +=
            profile_sample_values(profile, i)[column];
    return values;
}

struct function_value *function_tree_sum(const struct function_tree *tree,
                                         const int64_t *node_values)
{
    struct function_value *const values = memory_zeroed(tree->functions.count, sizeof *values);
    AUTO_FREE int64_t *below = memory_copy(node_values, tree->nodes.count * sizeof *below);
    for (size_t id = tree->nodes.count - 1; id > 0; id--) {
        const struct function_node node = tree->nodes.items[id];
        below[node.parent] += below[id];
        values[node.function].self += node_values[id];
        if (!node.is_recursive)
            values[node.function].total += below[id];
    }
    return values;
}

struct function_value *function_tree_values(const struct function_tree *tree,
                                            const struct profile *profile, size_t column)
{
    AUTO_FREE int64_t *node_values = function_tree_node_values(tree, profile, column);
    struct function_value *const values = function_tree_sum(tree, node_values);
    if (profile_inclusive_column(profile, column, &column)) {
        AUTO_FREE int64_t *given = function_tree_node_values(tree, profile, column);
        AUTO_FREE struct function_value *totals = function_tree_sum(tree, given);
        for (size_t id = 1; id < tree->functions.count; id++)
            values[id].total = totals[id].self ?: values[id].total;
    }
    return values;
}

int named_function_compare(const struct named_function *a, const struct named_function *b)
{
    return strcmp(a->name, b->name) ?: strcmp(a->image, b->image);
}

struct ranking {
    const struct named_function *functions;
    const struct function_value *values;
};

static int compare_ranks(const void *left, const void *right, void *context)
{
    const struct ranking *const ranking = context;
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(llabs(ranking->values[b].self), llabs(ranking->values[a].self))
               ?: COMPARE(llabs(ranking->values[b].total), llabs(ranking->values[a].total))
               ?: named_function_compare(&ranking->functions[a], &ranking->functions[b]);
}

uint32_t *function_tree_rank(const struct function_tree *tree, const struct function_value *values)
{
    uint32_t *const order = memory_zeroed(tree->functions.count, sizeof *order);
    size_t count = 0;
    for (uint32_t id = 1; id < tree->functions.count; id++)
        if (values[id].self || values[id].total)
            order[count++] = id;
    struct ranking ranking = {tree->functions.items, values};
    qsort_r(order, count, sizeof *order, compare_ranks, &ranking);
    return order;
}

uint32_t *function_tree_rank_by_total(const struct function_tree *tree,
                                      const struct function_value *values)
{
    AUTO_FREE struct function_value *swapped =
        memory_zeroed(tree->functions.count, sizeof *swapped);
    for (size_t id = 1; id < tree->functions.count; id++)
        swapped[id] = (struct function_value){values[id].total, values[id].self};
    return function_tree_rank(tree, swapped);
}
