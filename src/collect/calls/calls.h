/* What the two collectors of probed calls share. */
#pragma once

#include "probe/engine/engine.h"
#include "probe/plan/sites.h"
#include "symbolize/symbolizer.h"

/* Names of objects as people give them: `libc`, `libc.so.6` or a path. */
struct object_pattern {
    const char *text;
    char *real_path; /* NULL unless it is the path of a file that exists */
    bool has_matched;
};

struct object_patterns {
    struct object_pattern *items;
    size_t count, capacity;
};

void object_patterns_add(struct object_patterns *patterns, const char *text);
/* Whether any names the image; it marks all that do. */
bool object_patterns_match(struct object_patterns *patterns, const struct image *image);
void object_patterns_deinit(struct object_patterns *patterns);
/* Says at once which have matched nothing so far. */
void object_patterns_notice_unmatched(const struct object_patterns *patterns, const char *option);
/* The name by which programs know an object: libz.so.1, not libz.so.1.2.13. */
const char *object_name(const struct image *image);

/* How many probes had which outcome. */
struct probe_census {
    uint64_t outcomes[PROBE_OUTCOME_COUNT];
};

uint64_t probe_census_total(const struct probe_census *census);
/* "not timed: CAUSE" or "not counted: CAUSE". The caller frees it. */
char *probe_outcome_phrase(enum probe_outcome outcome);

/* How a counter shows in the profile. */
struct counter_name {
    uint32_t location;
    const char *from, *to; /* labels; both NULL for none */
};

struct calls_writer {
    struct profile *profile;
    const struct probe_options *options;
    bool has_elapsed;
    void *context;
    struct counter_name (*name)(void *context, uint32_t counter); /* called once for each */
};

/* Adds the value types, the samples, the census and the warnings. */
void calls_write(const struct calls_writer *writer, const struct probe_result *result,
                 const struct probe_census *census);
