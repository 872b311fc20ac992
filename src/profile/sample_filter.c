#include "profile/sample_filter.h"

#include "base/number.h"
#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "profile/keys.h"
#include "profile/merge.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <regex.h>

#define STATE_WAITING "waiting"

struct choice {
    bool *focused, *ignored; /* for each stack; NULL without that pattern */
    bool *labels_chosen;
};

static struct error *compile(const char *option, const char *pattern, regex_t *out)
{
    const int status = regcomp(out, pattern, REG_EXTENDED | REG_NOSUB);
    if (!status)
        return NULL;
    char reason[100];
    regerror(status, out, reason, sizeof reason);
    return error_usage("%s takes a regular expression, not '%s': %s", option, pattern, reason);
}

static struct error *check_pattern(const char *option, const char *pattern)
{
    if (pattern) {
        regex_t expression;
        TRY(compile(option, pattern, &expression));
        regfree(&expression);
    }
    return NULL;
}

struct error *profile_filter_check(const struct profile_filter *filter)
{
    TRY(check_pattern("--focus", filter->focus));
    TRY(check_pattern("--ignore", filter->ignore));
    if (filter->state && !text_equal(filter->state, STATE_RUNNING) &&
        !text_equal(filter->state, STATE_WAITING))
        return error_usage("--state takes running or waiting, not '%s'", filter->state);
    return NULL;
}

static struct error *match_stacks(const struct profile *profile, const char *pattern, bool **out)
{
    if (!pattern)
        return NULL;
    regex_t expression;
    TRY(compile("a filter", pattern, &expression));
    AUTO_FREE bool *functions = memory_zeroed(profile->functions.count, sizeof *functions);
    for (size_t id = 1; id < profile->functions.count; id++)
        functions[id] = regexec(&expression, profile->functions.items[id].name, 0, NULL, 0) == 0;
    regfree(&expression);
    bool *const stacks = *out = memory_zeroed(profile->stacks.count, sizeof *stacks);
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct profile_stack stack = profile->stacks.items[id];
        const struct profile_location *const location = &profile->locations.items[stack.location];
        stacks[id] = stacks[stack.caller];
        for (uint32_t i = 0; i < location->line_count; i++)
            stacks[id] |= functions[location->lines[i].function];
    }
    return NULL;
}

static bool is_thread(const struct profile *profile, uint32_t labels, const char *wanted)
{
    const char *const name = profile_thread_name(profile, labels);
    const struct profile_label *const tid = profile_thread_id(profile, labels);
    uint64_t number = 0;
    return text_equal(name, wanted) || fnmatch(wanted, name, 0) == 0 ||
           (tid && number_parse(wanted, &number) && number == (uint64_t)tid->number);
}

static bool *match_labels(const struct profile *profile, const struct profile_filter *filter)
{
    bool *const chosen = memory_zeroed(profile->label_sets.count, sizeof *chosen);
    for (uint32_t id = 0; id < profile->label_sets.count; id++)
        chosen[id] = (!filter->thread || is_thread(profile, id, filter->thread)) &&
                     (!filter->state ||
                      profile_is_waiting(profile, id) == text_equal(filter->state, STATE_WAITING));
    return chosen;
}

static bool is_chosen(const struct profile *from, size_t index, void *context)
{
    const struct choice *const choice = context;
    const struct profile_sample sample = from->samples.items[index];
    return choice->labels_chosen[sample.labels] &&
           (!choice->focused || choice->focused[sample.stack]) &&
           (!choice->ignored || !choice->ignored[sample.stack]);
}

static void record_filter(const struct profile_filter *filter, const struct profile *whole,
                          struct profile *part)
{
    const char *const fields[][2] = {{"focus", filter->focus},
                                     {"ignore", filter->ignore},
                                     {"thread", filter->thread},
                                     {"state", filter->state}};
    AUTO_FREE char *words = string_copy("");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (fields[i][1]) {
            AUTO_FREE char *before = words;
            words = string_format("%s--%s '%s' ", before, fields[i][0], fields[i][1]);
        }
    }
    const double total = (double)profile_total(whole, whole->default_value);
    const double kept = (double)profile_total(part, part->default_value);
    profile_add_property(part, PROPERTY_FILTER, "%skept %.1f%%", words,
                         total != 0 ? 100 * kept / total : 0);
}

static void record_whole(const struct profile *whole, struct profile *part)
{
    size_t counts = 0;
    if (!profile_property(part, PROPERTY_UNFILTERED) &&
        profile_count_column(whole, whole->default_value, &counts))
        profile_add_property(part, PROPERTY_UNFILTERED, "%" PRId64, profile_total(whole, counts));
}

struct error *profile_filter_apply(const struct profile_filter *filter, struct profile **profile)
{
    if (!filter->focus && !filter->ignore && !filter->thread && !filter->state)
        return NULL;
    for (size_t column = 0, other = 0; column < (*profile)->value_types.count; column++)
        if ((filter->focus || filter->ignore) && profile_inclusive_column(*profile, column, &other))
            return error_remedy(
                error_new("the profile lacks some callers, so it cannot be filtered by stack"),
                "Probe fewer functions, with --only or --skip.");
    AUTO_FREE bool *focused = NULL;
    AUTO_FREE bool *ignored = NULL;
    AUTO_FREE bool *labels_chosen = match_labels(*profile, filter);
    TRY(match_stacks(*profile, filter->focus, &focused));
    TRY(match_stacks(*profile, filter->ignore, &ignored));
    struct choice choice = {focused, ignored, labels_chosen};
    AUTO_PROFILE struct profile *part = profile_create();
    CLEANUP(profile_merger_cleanup) struct profile_merger *merger = profile_merger_create(part);
    TRY(profile_merger_add(merger, *profile,
                           &(struct merge_options){.keep = is_chosen, .context = &choice}));
    profile_copy_header(part, *profile);
    record_filter(filter, *profile, part);
    record_whole(*profile, part);
    profile_destroy(*profile);
    *profile = TAKE(part);
    return NULL;
}
