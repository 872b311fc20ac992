/* A dprof profile, added up in the ways that its reports and the placement need. Strings belong to
 * the profile, are raw (escape them) and never NULL. A location is an id in the profile. */
#pragma once

#include "profile/memory_keys.h"
#include "profile/profile.h"

struct memory_counts {
    int64_t samples, reads, writes;
};

/* One bucket and one thread: a row of the histogram, a cell of the heat map. */
struct memory_row {
    uint64_t address;
    uint32_t thread;
    struct memory_counts counts;
    const char *object;     /* the one that this thread used most in this bucket */
    uint64_t object_offset; /* of the bucket in it; 0 if it starts later or has no offsets */
};

/* A field of an object, or a source line that touches it. */
struct memory_part {
    const char *field; /* "" for a source line */
    uint32_t location; /* the heaviest instruction of a source line; 0 for a field */
    struct memory_counts counts;
};

struct memory_parts {
    struct memory_part *items; /* heaviest first */
    size_t count, capacity;
};

struct memory_object {
    const char *name;
    struct memory_counts counts;
    struct memory_parts fields, sources;
};

/* What one thread did to some bytes of a line, from one source line. */
struct memory_line_use {
    uint32_t thread;
    uint32_t offset, size; /* within the line */
    bool reads, writes;
    int64_t samples;
    const char *object;
    const char *field;      /* or "" */
    uint64_t object_offset; /* of the first byte; 0 if the object has no offsets */
    uint32_t location;
};

/* A cache line that is suspected of false sharing. */
struct memory_shared_line {
    uint64_t address;
    int64_t pid;
    int64_t samples;
    /* How often a thread was seen at the line between two close samples of another, on other bytes,
     * with one of the two writing. */
    int64_t interleavings;
    VECTOR(struct memory_line_use) uses; /* by offset, then thread, then falling samples */
};

/* The samples with one value of LABEL_FOUND. */
struct memory_outcome {
    const char *found;
    bool has_address, is_lost;
    int64_t samples;
};

struct memory_thread {
    uint32_t number;
    const char *name;
    int64_t samples; /* with an address or without */
};

struct memory_view {
    uint64_t bucket_size;
    int64_t samples;                /* all of them */
    struct memory_counts addressed; /* those with an address */
    int64_t lost;
    VECTOR(struct memory_row) rows;                 /* by address, then thread */
    VECTOR(struct memory_thread) threads;           /* the sampled ones, by number */
    VECTOR(struct memory_object) objects;           /* heaviest first */
    VECTOR(struct memory_shared_line) shared_lines; /* heaviest first */
    VECTOR(struct memory_outcome) outcomes;         /* with an address first, then heaviest first */
};

/* Any profile will do: one without dprof's columns gives an empty view. */
void memory_view_init(struct memory_view *view, const struct profile *profile);
void memory_view_deinit(struct memory_view *view);

/* "demo.c:12 (scan)", or as much of it as is known. The caller frees it. */
NEVER_NULL char *memory_source_name(const struct profile *profile, uint32_t location);
/* "table+0x4000", or the name alone at offset 0. The caller frees it. */
NEVER_NULL char *memory_object_name(const char *object, uint64_t offset);
