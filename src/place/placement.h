/* Which threads run on which memory, and which addresses live there. As a file, in any case and
 * order, with decimal or hex numbers and with `#` starting a comment:
 *
 *     memories M [in topology cube]
 *     threads T
 *     run thread T on memory M
 *     distribute threads across memories      in equal blocks, but for those that are named
 *     place range LO to HI on memory M        HI is the first address beyond it
 */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

struct placed_thread {
    uint64_t thread, memory;
    size_t line; /* of the file; 0 in a plan */
};

struct placed_range {
    uint64_t start, end, memory;
    size_t line;
    const char *object; /* in a plan, what the profile calls it; else NULL */
};

struct placement {
    uint64_t memory_count, thread_count; /* 0 if the file does not say */
    bool distributes;
    VECTOR(struct placed_thread) threads; /* rising */
    VECTOR(struct placed_range) ranges;   /* rising, without overlap */
};

/* Puts each range of a dprof profile, which must outlive the result, on the memory whose threads
 * use it most. */
void placement_plan(const struct profile *profile, uint64_t threads_per_memory,
                    struct placement *out);
void placement_write(const struct placement *placement, FILE *stream);

/* An error names the line. The caller frees `*out` in any case. */
MUST_USE struct error *placement_parse(const char *text, size_t size, struct placement *out);
MUST_USE struct error *placement_read(const char *path, struct placement *out);

/* False if the thread is free to run anywhere. */
bool placement_memory_of(const struct placement *placement, uint64_t thread, uint64_t *memory);
void placement_deinit(struct placement *placement);
