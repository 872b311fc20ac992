#include "profile/sample_filter.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "profile/heap/heap_profile.h"
#include "profile/heap/reshape.h"
#include "profile/keys.h"
#include "profile/latency/reshape.h"
#include "profile/merge.h"
#include "profile/timeline/reshape.h"
#include "profile/timeline/tracks.h"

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

static struct error *parse_range(const struct profile_filter *filter, uint64_t *from_ns,
                                 uint64_t *to_ns)
{
    *from_ns = 0;
    *to_ns = TIMELINE_NEVER;
    if (filter->from && !number_parse_time(filter->from, NS_PER_SECOND, from_ns))
        return error_usage("--from takes a time such as 1.5s or 200ms, not '%s'", filter->from);
    if (filter->to && !number_parse_time(filter->to, NS_PER_SECOND, to_ns))
        return error_usage("--to takes a time such as 1.5s or 200ms, not '%s'", filter->to);
    if (*to_ns <= *from_ns)
        return error_usage("--to %s must be later than --from %s", filter->to, filter->from ?: "0");
    return NULL;
}

struct error *profile_filter_check(const struct profile_filter *filter)
{
    TRY(check_pattern("--focus", filter->focus));
    TRY(check_pattern("--ignore", filter->ignore));
    if (filter->state && !text_equal(filter->state, STATE_RUNNING) &&
        !text_equal(filter->state, STATE_WAITING) && !text_equal(filter->state, STATE_BLOCKED) &&
        !text_equal(filter->state, STATE_RUNNABLE))
        return error_usage("--state takes running or waiting, or one sort of waiting, blocked or "
                           "runnable; not '%s'",
                           filter->state);
    uint64_t from_ns = 0, to_ns = 0;
    return parse_range(filter, &from_ns, &to_ns);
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

static bool is_in_state(const struct profile *profile, uint32_t labels, const char *wanted)
{
    if (text_equal(wanted, STATE_RUNNING) || text_equal(wanted, STATE_WAITING))
        return profile_is_waiting(profile, labels) == text_equal(wanted, STATE_WAITING);
    return text_equal(profile_label_text(profile, labels, LABEL_STATE), wanted);
}

static bool *match_labels(const struct profile *profile, const struct profile_filter *filter)
{
    bool *const chosen = memory_zeroed(profile->label_sets.count, sizeof *chosen);
    for (uint32_t id = 0; id < profile->label_sets.count; id++)
        chosen[id] = (!filter->thread || is_thread(profile, id, filter->thread)) &&
                     (!filter->state || is_in_state(profile, id, filter->state));
    return chosen;
}

static bool chooses(const struct choice *choice, struct profile_sample sample)
{
    return choice->labels_chosen[sample.labels] &&
           (!choice->focused || choice->focused[sample.stack]) &&
           (!choice->ignored || !choice->ignored[sample.stack]);
}

static bool is_chosen(const struct profile *from, size_t index, void *context)
{
    return chooses(context, from->samples.items[index]);
}

/* The other events stay only if there are holders, whose stacks they may be. */
static void choose_events(struct profile *profile, const struct choice *choice)
{
    struct timeline *const timeline = &profile->timeline;
    if (!timeline->events.count)
        return;
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    bool has_holders = false;
    vector_for_each (object, &tracks.objects)
        has_holders |= object->holds.count > 0;
    size_t kept = 0;
    vector_for_each (event, &timeline->events) {
        event->is_left_out |=
            !tracks_facts(&tracks, event)->held &&
            !chooses(choice, (struct profile_sample){event->stack, event->labels});
        if (has_holders || !event->is_left_out)
            timeline->events.items[kept++] = *event;
    }
    timeline->events.count = kept;
}

/* Returns the total, for `record_filter`. */
static double record_whole(struct profile *profile)
{
    size_t counts = 0;
    if (!profile_property(profile, PROPERTY_UNFILTERED) &&
        profile_count_column(profile, profile->default_value, &counts))
        profile_add_property(profile, PROPERTY_UNFILTERED, "%" PRId64,
                             profile_total(profile, counts));
    return (double)profile_magnitude(profile, profile->default_value);
}

static void record_filter(const struct profile_filter *filter, double total, const char *remark,
                          struct profile *part)
{
    const char *const fields[][2] = {{"from", filter->from},     {"to", filter->to},
                                     {"focus", filter->focus},   {"ignore", filter->ignore},
                                     {"thread", filter->thread}, {"state", filter->state}};
    AUTO_FREE char *words = string_copy("");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (fields[i][1]) {
            AUTO_FREE char *before = words;
            words = string_format("%s--%s '%s' ", before, fields[i][0], fields[i][1]);
        }
    }
    const double kept = (double)profile_magnitude(part, part->default_value);
    profile_add_property(part, PROPERTY_FILTER, "%s%skept %.1f%%%s", words,
                         filter->holders ? "--holders " : "", total != 0 ? 100 * kept / total : 0,
                         remark);
}

static char *remark_on_precision(const struct profile *profile)
{
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    return string_format("; samples are placed to about %.3g ms",
                         (double)tracks_precision_ns(&tracks) / NS_PER_MS);
}

static void cut_heap(uint64_t from_ns, uint64_t to_ns, struct profile **profile)
{
    heap_cut(profile, from_ns, to_ns);
    const double begun =
        (double)profile_property_number(*profile, PROPERTY_FROM_NS) / NS_PER_SECOND;
    profile_add_property(*profile, PROPERTY_FILTER,
                         "from %.3f to %.3f s; what is held includes older blocks", begun,
                         begun + (double)(*profile)->duration_ns / NS_PER_SECOND);
}

struct error *profile_filter_cut(const struct profile_filter *filter, struct profile **profile)
{
    if (!filter->from && !filter->to)
        return NULL;
    uint64_t from_ns = 0, to_ns = 0;
    TRY(parse_range(filter, &from_ns, &to_ns));
    const bool is_heap = heap_profile_is(*profile);
    TRY((is_heap ? heap_require_steps : timeline_require_samples)(*profile, filter->from ? "--from"
                                                                                         : "--to"));
    const double begun_ns = (double)profile_property_number(*profile, PROPERTY_FROM_NS);
    const double ended_ns = begun_ns + (double)(*profile)->duration_ns;
    if ((double)from_ns >= ended_ns || (double)to_ns <= begun_ns)
        return error_remedy(error_new("the range lies outside the profile"),
                            "That goes from %.3f to %.3f s. A bare number is in seconds.",
                            begun_ns / NS_PER_SECOND, ended_ns / NS_PER_SECOND);
    if (is_heap) {
        cut_heap(from_ns, to_ns, profile);
        return NULL;
    }
    const double total = record_whole(*profile);
    AUTO_FREE char *remark = remark_on_precision(*profile);
    timeline_cut(profile, from_ns, to_ns);
    record_filter(&(struct profile_filter){.from = filter->from, .to = filter->to}, total, remark,
                  *profile);
    return NULL;
}

static struct error *choose(const struct profile_filter *filter, struct profile **profile)
{
    for (size_t column = 0, other = 0; column < (*profile)->value_types.count; column++)
        if ((filter->focus || filter->ignore) && profile_inclusive_column(*profile, column, &other))
            return error_remedy(
                error_new("the profile lacks some callers, so it cannot be filtered by stack"),
                "Probe fewer functions, with --only or --skip.");
    if (filter->thread && (*profile)->latency.is_measured)
        return error_remedy(
            error_new("the profile adds up the calls of all threads, so --thread cannot choose"),
            "Only the slowest calls have a thread: '--format json' lists them all.");
    AUTO_FREE bool *focused = NULL;
    AUTO_FREE bool *ignored = NULL;
    AUTO_FREE bool *labels_chosen = match_labels(*profile, filter);
    TRY(match_stacks(*profile, filter->focus, &focused));
    TRY(match_stacks(*profile, filter->ignore, &ignored));
    struct choice choice = {focused, ignored, labels_chosen};
    choose_events(*profile, &choice);
    latency_drop_split(*profile, is_chosen, &choice);
    const double total = record_whole(*profile);
    profile_keep_only(profile, &(struct merge_options){.keep = is_chosen,
                                                       .context = &choice,
                                                       .with_timeline = true,
                                                       .with_latency = true});
    record_filter(
        &(struct profile_filter){filter->focus, filter->ignore, filter->thread, filter->state},
        total, "", *profile);
    return NULL;
}

struct error *profile_filter_apply(const struct profile_filter *filter, struct profile **profile)
{
    if (filter->state && heap_profile_is(*profile))
        return error_new("a heap profile has no states of threads, so --state cannot choose");
    if (filter->holders && profile_property(*profile, PROPERTY_HOLDERS))
        return error_new("the profile is already one of holders");
    if (filter->holders)
        TRY(timeline_require_samples(*profile, "--holders"));
    if (filter->focus || filter->ignore || filter->thread || filter->state)
        TRY(choose(filter, profile));
    if (filter->holders) {
        const double total = record_whole(*profile);
        timeline_turn_to_holders(profile);
        record_filter(&(struct profile_filter){.holders = true}, total,
                      "; each time is the waiting that a holder caused, not its own", *profile);
    }
    return NULL;
}
