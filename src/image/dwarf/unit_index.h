/* Which unit describes an address. .debug_aranges says so for the units that GCC and rustc write;
 * for the others, each unit's first entry is read. */
#pragma once

#include "image/dwarf/unit.h"

struct unit_index {
    VECTOR(uint64_t) offsets;  /* of units; the ranges are valued by positions in this */
    struct range_index listed; /* from .debug_aranges */
    struct map listed_units;
    struct range_index unlisted;
    size_t units_seen;
    bool has_seen_all;
};

void unit_index_init(struct unit_index *index, struct dwarf_file *file);
void unit_index_deinit(struct unit_index *index);
/* Looks only in .debug_aranges. */
bool unit_index_find_listed(const struct unit_index *index, uint64_t address, uint64_t *offset);
bool unit_index_find_unlisted(const struct unit_index *index, uint64_t address, uint64_t *offset);
/* Takes in one more unit that starts at or before `offset`; false if there is none. The unlisted
 * units can be found once all have been seen. */
bool unit_index_advance(struct unit_index *index, struct dwarf_file *file, uint64_t offset);
