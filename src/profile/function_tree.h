/* A profile's stacks by function alone: inlined calls are frames like any other, and addresses and
 * lines are gone. A function is a name in an image's base name, so it is the same after a rebuild.
 */
#pragma once

#include "profile/profile.h"

struct named_function {
    const char *name;
    const char *image; /* "" for a marker or an address in no image */
    const char *file;  /* "" if unknown */
    uint32_t line;     /* where it starts */
    bool is_kernel;
    bool is_script;     /* of Python, Java or JavaScript; its `image` is its file (scripts.h) */
    bool is_of_runtime; /* it came with one of those, in a profile that has others that did not */
};

struct function_node {
    uint32_t parent; /* less than the node's own id */
    uint32_t function;
    bool is_recursive; /* the function also stands further out */
};

/* Index 0 of both arrays is blank; as a node it is the root. All zeroes is an empty tree. */
struct function_tree {
    VECTOR(struct named_function) functions;
    VECTOR(struct function_node) nodes;
    /* These describe the profile that was added last. */
    uint32_t *node_of_stack; /* the empty stack is `[stack unknown]` */
    uint32_t *of_function;   /* for each of the profile's functions */
    uint32_t *of_unknown;    /* for each mapping, its `???`, if it has one */

    struct string_pool strings;
    struct id_table function_index, node_index;
};

/* May change the name and image of `function`, to strings that it puts in `pool`. */
typedef void function_renamer(struct named_function *function, struct string_pool *pool,
                              void *context);

/* Several profiles may share one tree. `rename` may be NULL. */
void function_tree_add(struct function_tree *tree, const struct profile *profile,
                       function_renamer *rename, void *context);
void function_tree_deinit(struct function_tree *tree);

#define AUTO_FUNCTION_TREE CLEANUP(function_tree_deinit) struct function_tree

/* The function of line `index` of a location; a location without lines has index 0 only. */
uint32_t function_tree_at(const struct function_tree *tree, const struct profile_location *location,
                          uint32_t index);

struct function_value {
    int64_t self;
    int64_t total; /* with callees; a recursion counts once */
};

/* For each node, the sum of the samples that end there. The caller frees it. */
NEVER_NULL int64_t *function_tree_node_values(const struct function_tree *tree,
                                              const struct profile *profile, size_t column);
/* For each function, from the result of the call above. The caller frees it. */
NEVER_NULL struct function_value *function_tree_sum(const struct function_tree *tree,
                                                    const int64_t *node_values);
/* For each function, its values in one column. The caller frees it. */
NEVER_NULL struct function_value *function_tree_values(const struct function_tree *tree,
                                                       const struct profile *profile,
                                                       size_t column);
/* The functions that have any value, heaviest first. The caller frees it; it ends with 0. */
NEVER_NULL uint32_t *function_tree_rank(const struct function_tree *tree,
                                        const struct function_value *values);
/* The same, by their values with callees. */
NEVER_NULL uint32_t *function_tree_rank_by_total(const struct function_tree *tree,
                                                 const struct function_value *values);
/* Orders by name, then image. */
int named_function_compare(const struct named_function *a, const struct named_function *b);
