/* The saved profiles that `report` and `diff` read. */
#pragma once

#include "cli/selection.h"
#include "profile/sample_filter.h"

/* Entries for an option table; `base` is the offset of a struct profile_filter in the settings. */
#define SAMPLE_FILTER_OPTION(base, field, value, text) \
    { \
        .name = #field, .type = OPTION_TEXT, \
        .offset = (base) + offsetof(struct profile_filter, field), .value_name = (value), \
        .help = (text) \
    }
#define SAMPLE_FILTER_OPTIONS(base) \
    SAMPLE_FILTER_OPTION(base, focus, "RE", "only stacks with a function that matches"), \
        SAMPLE_FILTER_OPTION(base, ignore, "RE", "no stacks with a function that matches"), \
        SAMPLE_FILTER_OPTION(base, thread, "NAME", \
                             "only these threads: a name, a pattern or an id"), \
        SAMPLE_FILTER_OPTION(base, state, "STATE", \
                             "only samples that are running, waiting, blocked or runnable"), \
        SAMPLE_FILTER_OPTION(base, from, "TIME", "only from then on, as 1.5s after the start"), \
        SAMPLE_FILTER_OPTION(base, to, "TIME", "only until then"), \
    { \
        .name = "holders", .offset = (base) + offsetof(struct profile_filter, holders), \
        .help = "show the threads that the chosen ones waited for" \
    }

/* `path` is a file (see input_file.h), "-" for standard input, or DATABASE[/EPOCH[/HOST]]. `within`
 * selects within a database, by default all of it. The caller destroys `*out`. */
MUST_USE struct error *inputs_read(const char *path, const struct selection_settings *within,
                                   struct profile **out);
/* Refuses to write `output` (which may be NULL) over one of `paths`, or over another profile. */
MUST_USE struct error *inputs_protect(const struct text_list *paths, const char *output);
/* The failure to end with, once the rest is reported, if a part of the input was damaged. */
MUST_USE struct error *inputs_check_whole(const struct profile *profile);
/* Finds the column `metric`, or the default one if that is NULL. "cpu" in a wall-clock profile is
 * its running samples, so this may add to the filter. */
MUST_USE struct error *inputs_choose_metric(const struct profile *profile, const char *metric,
                                            struct profile_filter *filter, size_t *column);

/* The value of --limit, which may be NULL. */
MUST_USE struct error *inputs_parse_limit(const char *text, uint64_t *rows);
