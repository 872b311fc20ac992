/* An inclusive range of run-time addresses, as the user gave it. Each end is a number, or
 * [IMAGE:]SYMBOL[+OFFSET]; a symbol alone means its first byte as a minimum and its last as a
 * maximum. Without an image it is the program's own. */
#pragma once

#include "target/address_space.h"

struct address_bound {
    const char *option, *text; /* as typed; `text` is NULL if this end is open */
    char *image, *symbol;      /* both NULL for a number */
    uint64_t offset;           /* or the number */
    bool has_offset;
};

struct address_bounds {
    struct address_bound least, most;
};

struct address_range {
    uint64_t least, most;
};

/* Reads `option` and `text` of both ends. The errors of these two are those of wrong usage. */
MUST_USE struct error *address_bounds_parse(struct address_bounds *bounds);
/* Refuses what can be seen to be wrong from the program's file, before it runs. */
MUST_USE struct error *address_bounds_check(const struct address_bounds *bounds,
                                            const char *program);
/* False, with an empty range, while a symbol's image is not loaded. */
bool address_bounds_resolve(const struct address_bounds *bounds, const struct address_space *space,
                            struct address_range *out);
void address_bounds_deinit(struct address_bounds *bounds);

static inline bool address_range_holds(struct address_range range, uint64_t address)
{
    return address >= range.least && address <= range.most;
}
