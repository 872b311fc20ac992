/* What an attribute's value refers to: strings, and ranges of addresses. */
#pragma once

#include "image/dwarf/unit.h"

/* Entries can share one long list of ranges, so an index needs a bound of its own. */
enum { DWARF_MOST_RANGES = 1 << 22 };

/* NULL if absent or empty. `home` is the section in which the value stood. */
const char *dwarf_string(const struct dwarf_unit *unit, enum dwarf_section_name home,
                         struct dwarf_value value);
/* Adds the entry's address ranges to `out` under `value`, and returns whether it had any. */
bool dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
                      struct range_index *out, uint32_t value);

/* A linker points the debug information of code that it has dropped at one of these addresses. */
static inline bool dwarf_is_discarded(uint64_t address)
{
    return address <= 1 || address >= UINT64_MAX - 1;
}
