/* The saved profiles that `report` and `diff` read. */
#pragma once

#include "cli/command.h"
#include "profile/filter.h"

/* Entries for an option table; `base` is the offset of a struct profile_filter in the settings. */
#define FILTER_OPTION(base, field, value, text) \
    { \
        .name = #field, .type = OPTION_TEXT, \
        .offset = (base) + offsetof(struct profile_filter, field), .value_name = (value), \
        .help = (text) \
    }
#define FILTER_OPTIONS(base) \
    FILTER_OPTION(base, focus, "RE", "only stacks with a function that matches"), \
        FILTER_OPTION(base, ignore, "RE", "no stacks with a function that matches"), \
        FILTER_OPTION(base, thread, "NAME", "only these threads: a name, a pattern or an id"), \
        FILTER_OPTION(base, state, "STATE", "only samples that are running, or waiting")

/* `path` is a pprof file, "-" for standard input, a database, or DATABASE/EPOCH. `epochs` selects
 * within a database and may be NULL for all. The caller destroys `*out`. */
MUST_USE struct error *inputs_read(const char *path, const struct text_list *epochs,
                                   struct profile **out);
/* The failure to end with, once the rest is reported, if a database had damaged files. */
MUST_USE struct error *inputs_check_whole(const struct profile *profile);
/* Finds the column `metric`, or the default one if that is NULL. "cpu" in a wall-clock profile is
 * its running samples, so this may add to the filter. */
MUST_USE struct error *inputs_choose_metric(const struct profile *profile, const char *metric,
                                            struct profile_filter *filter, size_t *column);

/* Appends the operands, those after "--" included. */
void inputs_list(const struct arguments *arguments, struct text_list *out);
/* The value of --limit, which may be NULL. */
MUST_USE struct error *inputs_parse_limit(const char *text, uint64_t *rows);
