/* The one data model: what every collector fills and every report reads. It mirrors pprof.
 *
 * Records live in arrays and are named by their index. Index 0 of mappings, functions, locations,
 * stacks and label sets is a blank record that means "none", so real ids start at 1. Every string
 * in a record is interned in the profile: never NULL, and equal text is the same pointer. The
 * `profile_add_*` and `profile_intern_*` calls copy what they are given. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/string_pool.h"
#include "profile/heap/history.h"
#include "profile/latency/latency.h"
#include "profile/timeline/timeline.h"

#include <stdbool.h>
#include <stdint.h>

/* One column of the samples. The name has no '-'. */
struct profile_value_type {
    const char *name, *unit;
};

enum profile_mapping_kind {
    MAPPING_LIBRARY,
    MAPPING_EXECUTABLE,
    MAPPING_KERNEL, /* the kernel or one of its modules */
    MAPPING_JIT,    /* code with no file behind it */
};

/* One image. It is listed once, where it was first seen loaded; the addresses of every process
 * that uses it are moved there. The ranges of two mappings may therefore overlap. */
struct profile_mapping {
    enum profile_mapping_kind kind;
    const char *path;
    const char *build_id;     /* lower-case hex, or "" */
    const char *content_hash; /* lower-case hex; only for a file without a build id */
    uint64_t start, limit;    /* run-time addresses of the whole image; `limit` is exclusive */
    uint64_t file_offset;     /* of `start` */
    uint64_t bias;            /* run-time address minus file address (the one objdump shows) */
    uint64_t text_start;      /* file address of the executable code */
    uint64_t text_size;
    int64_t modified; /* the file's modification time, in seconds since 1970 */
};

/* As in pprof, a function whose lines are in two source files has two records. */
struct profile_function {
    const char *name;        /* demangled; IMAGE+0xSTART if it has none */
    const char *system_name; /* as linked */
    const char *file;
    uint32_t start_line;
    uint32_t mapping;
    uint64_t start; /* file address of its entry; 0 where it is inlined or unknown */
};

struct profile_line {
    uint32_t function;
    uint32_t line; /* 0 if unknown */
};

/* One address. With no lines it is in no known function. A marker such as `[truncated]` has one
 * line and neither mapping nor address. */
struct profile_location {
    uint64_t address; /* run-time; for a caller, the return address */
    uint32_t mapping;
    uint32_t line_count;
    const struct profile_line *lines; /* the innermost inlined call first, the real function last */
};

/* Stacks share their outer frames as a tree. A stack's id is that of its innermost node, and is
 * greater than its caller's. */
struct profile_stack {
    uint32_t caller; /* a stack; 0 for the outermost frame */
    uint32_t location;
};

struct profile_label {
    const char *key;
    const char *text; /* NULL for a numeric label */
    int64_t number;
    const char *unit; /* of the number; NULL if it has none */
};

struct profile_labels {
    const struct profile_label *items; /* sorted by key */
    size_t count;
};

/* There is one for each pair of stack and label set. */
struct profile_sample {
    uint32_t stack, labels;
};

/* What pprof has no field for. A key may repeat. */
struct profile_property {
    const char *key, *value;
};

struct profile {
    int64_t time_ns; /* the start, since 1970 */
    int64_t duration_ns;
    struct profile_value_type period_type;
    int64_t period;
    size_t default_value; /* the column that reports show first */

    VECTOR(struct profile_value_type) value_types;
    VECTOR(struct profile_mapping) mappings;
    VECTOR(struct profile_function) functions;
    VECTOR(struct profile_location) locations;
    VECTOR(struct profile_stack) stacks;
    VECTOR(struct profile_labels) label_sets;
    VECTOR(struct profile_sample) samples; /* no blank record here */
    VECTOR(int64_t) values;                /* see profile_sample_values */
    VECTOR(struct profile_property) properties;
    struct timeline timeline;
    struct latency latency;
    struct heap_history heap;

    struct string_pool strings;
    struct arena arena;
    struct id_table function_index, stack_index, label_index, sample_index;
    struct map markers; /* interned name -> location */
};

NEVER_NULL struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

static inline void profile_cleanup(struct profile **profile)
{
    profile_destroy(*profile);
}

#define AUTO_PROFILE CLEANUP(profile_cleanup)

const char *profile_string(struct profile *profile, const char *text);

/* Samples that are there already have 0 in it. Returns the column's index. */
size_t profile_add_value_type(struct profile *profile, const char *name, const char *unit);
bool profile_find_value_type(const struct profile *profile, const char *name, size_t *column);

uint32_t profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping);
uint32_t profile_intern_function(struct profile *profile, const struct profile_function *function);
uint32_t profile_add_location(struct profile *profile, uint32_t mapping, uint64_t address);
void profile_set_lines(struct profile *profile, uint32_t location, const struct profile_line *lines,
                       size_t count);
/* The location of a frame that is a remark and not code. */
uint32_t profile_intern_marker(struct profile *profile, const char *name);
/* The stack `caller` with one more frame inside it. */
uint32_t profile_intern_stack(struct profile *profile, uint32_t caller, uint32_t location);
uint32_t profile_intern_labels(struct profile *profile, const struct profile_label *labels,
                               size_t count);

/* The values of the sample with this stack and these labels, zero at first, for the caller to add
 * to. The pointer is valid until the next call. */
int64_t *profile_intern_sample(struct profile *profile, uint32_t stack, uint32_t labels);
/* The same, and far quicker, where the caller knows that there is no such sample yet. */
int64_t *profile_add_new_sample(struct profile *profile, uint32_t stack, uint32_t labels);

/* One value for each value type. */
static inline int64_t *profile_sample_values(const struct profile *profile, size_t sample)
{
    return profile->values.items + sample * profile->value_types.count;
}

int64_t profile_total(const struct profile *profile, size_t column);
/* The sum without signs, at most UINT64_MAX. Shares are of this: a profile of changes may add up to
 * nothing. */
uint64_t profile_magnitude(const struct profile *profile, size_t column);
/* The program that was profiled, else the first executable, else 0. */
uint32_t profile_main_mapping(const struct profile *profile);

/* NULL if the set has no such label. */
const struct profile_label *profile_find_label(const struct profile *profile, uint32_t labels,
                                               const char *key);
/* "" or 0 if the set has no such label. */
const char *profile_label_text(const struct profile *profile, uint32_t labels, const char *key);
int64_t profile_label_number(const struct profile *profile, uint32_t labels, const char *key);

/* Keys have no '='. `set` replaces the first property with that key; `add` appends one more. */
void profile_set_property(struct profile *profile, const char *key, const char *format, ...)
    PRINTF_LIKE(3);
void profile_add_property(struct profile *profile, const char *key, const char *format, ...)
    PRINTF_LIKE(3);
/* Appends it unless the key has this value already. */
void profile_add_property_once(struct profile *profile, const char *key, const char *format, ...)
    PRINTF_LIKE(3);
void profile_remove_property(struct profile *profile, const char *key);
/* The first value of `key`; NULL or 0 if there is none. */
const char *profile_property(const struct profile *profile, const char *key);
uint64_t profile_property_number(const struct profile *profile, const char *key);

/* Records, once, a sentence about the data that every report shows: what is missing and why. */
void profile_warn(struct profile *profile, const char *format, ...) PRINTF_LIKE(2);
