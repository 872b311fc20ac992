#pragma once

#include "image/dwarf/scopes.h"

/* Fills in the name and the first line of a scope of `unit`. */
const struct scope *scope_tree_name(struct scope_tree *tree, struct dwarf_unit *unit, uint32_t id);
