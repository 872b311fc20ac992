/* What the layouts of tables.h have in common. */
#pragma once

#include "profile/function_tree.h"

#include <stdio.h>

/* What the values of a column are shown in, and as shares of. */
struct table_scale {
    const char *unit;
    double whole;
    bool is_estimated; /* by a light run; the values are then marked */
};

/* Writes the subject, the total and the caveats. */
struct table_scale table_write_heading(const struct profile *profile, size_t column, FILE *stream);
/* A value and its share, in 21 characters. */
void table_write_cells(struct table_scale scale, int64_t value, FILE *stream);

struct weighed_node {
    int64_t self, total;
    double magnitude;                   /* the total, if no value had a sign */
    uint32_t first_child, next_sibling; /* the heaviest first; only those with a magnitude */
};

/* One for each node of `tree`, which `profile` was the last to join. The caller frees the result.
 */
NEVER_NULL struct weighed_node *table_weigh_nodes(const struct function_tree *tree,
                                                  const struct profile *profile, size_t column);
