/* Reads what profkit keeps in pprof's comments. Only the decoder uses this. */
#pragma once

#include "profile/profile.h"

struct pprof_strings {
    const char **items; /* interned in the profile */
    size_t count, capacity;
};

struct pprof_function_details {
    uint32_t mapping;
    uint64_t start;
};

/* Checks the version and restores escaped strings in `strings`. Sets `*is_ours`. */
MUST_USE struct error *pprof_comments_prepare(struct profile *profile,
                                              const struct pprof_strings *comments,
                                              struct pprof_strings *strings, bool *is_ours);
void pprof_comments_read_properties(struct profile *profile, const struct pprof_strings *comments,
                                    bool is_ours);
/* Whether the comments that name records by their ids still describe the file's records. */
bool pprof_comments_match(const struct pprof_strings *comments, uint32_t checksum);
/* Completes the profile's mappings, and fills `count` items of `functions`. */
MUST_USE struct error *pprof_comments_read_details(struct profile *profile,
                                                   const struct pprof_strings *comments,
                                                   struct pprof_function_details *functions,
                                                   size_t count);
