/* The functions and inlined calls of one unit, by address. */
#pragma once

#include "base/arena.h"
#include "image/dwarf/unit.h"

struct scope {
    uint64_t entry;  /* its offset */
    uint32_t caller; /* the scope that it is inlined in; 0 for a real function */
    uint32_t call_file, call_line;
    uint32_t start_line; /* these are set by scope_tree_name */
    const char *name;
    bool is_named;
};

/* A namespace or class, whose name qualifies those in it. */
struct container {
    uint64_t entry, end;
    uint64_t function; /* the entry of the function that it is local to, or 0 */
    uint32_t outer;
    bool is_namespace;
};

/* Both lists begin with a blank record. All zeroes is an empty tree. */
struct scope_tree {
    VECTOR(struct scope) scopes; /* a scope comes after its caller */
    VECTOR(struct container) containers;
    struct range_index index;
    struct arena names;
    /* Of the other unit that a name was last sought in, by its offset. */
    struct scope_tree *foreign;
    uint64_t foreign_start;
};

void scope_tree_init(struct scope_tree *tree, struct dwarf_unit *unit);
void scope_tree_deinit(struct scope_tree *tree);
/* The innermost scope at `address`, or 0. */
uint32_t scope_tree_find(const struct scope_tree *tree, uint64_t address);
