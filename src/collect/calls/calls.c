#include "collect/calls/calls.h"

#include "base/clock.h"
#include "base/notice.h"
#include "base/text.h"
#include "collect/calls/lengths.h"
#include "profile/call_keys.h"
#include "profile/latency/estimates.h"

#include <inttypes.h>
#include <math.h>

void object_patterns_add(struct object_patterns *patterns, const char *text)
{
    vector_push(patterns, {text, strchr(text, '/') ? realpath(text, NULL) : NULL});
}

/* `libz`, `libz.so` and `libz.so.1` all name libz.so.1.2.13, and `libc` names libc-2.31.so. */
static bool names_file(const char *pattern, const char *name)
{
    if (!*pattern || !text_starts_with(name, pattern))
        return false;
    const char *const rest = name + strlen(pattern);
    if (*rest == '-' && rest[1] >= '0' && rest[1] <= '9')
        return text_ends_with(rest, ".so") || strstr(rest, ".so.");
    return !*rest || text_starts_with(rest, ".so") || (*rest == '.' && strstr(pattern, ".so"));
}

static bool names_image(const struct object_pattern *pattern, const struct image_info *info)
{
    if (pattern->real_path)
        return text_equal(pattern->real_path, info->path) || text_equal(pattern->text, info->path);
    const char *const name = text_base_name(pattern->text);
    return names_file(name, info->name) || names_file(name, info->soname);
}

bool object_patterns_match(struct object_patterns *patterns, const struct image *image)
{
    bool matches = false;
    vector_for_each (pattern, patterns)
        if (names_image(pattern, image_info(image)))
            matches = pattern->has_matched = true;
    return matches;
}

void object_patterns_deinit(struct object_patterns *patterns)
{
    vector_for_each (pattern, patterns)
        free(pattern->real_path);
    vector_deinit(patterns);
}

void object_patterns_notice_unmatched(const struct object_patterns *patterns, const char *option)
{
    vector_for_each (pattern, patterns)
        if (!pattern->has_matched)
            notice("%s '%s' matches nothing yet; a library that is loaded later may", option,
                   pattern->text);
}

const char *object_name(const struct image *image)
{
    const struct image_info *const info = image_info(image);
    return *info->soname ? text_base_name(info->soname) : info->name;
}

uint64_t probe_census_total(const struct probe_census *census)
{
    uint64_t total = 0;
    for (size_t i = 0; i < PROBE_OUTCOME_COUNT; i++)
        total += census->outcomes[i];
    return total;
}

char *probe_outcome_phrase(enum probe_outcome outcome)
{
    return string_format("not %s: %s", probe_is_counted(outcome) ? "timed" : "counted",
                         probe_outcome_text(outcome));
}

static void write_census(struct profile *profile, const struct probe_census *census, bool is_timed)
{
    uint64_t counted = 0, skipped = 0;
    for (enum probe_outcome outcome = PROBE_COMPLETE + 1; outcome < PROBE_OUTCOME_COUNT;
         outcome++) {
        const uint64_t count = census->outcomes[outcome];
        *(probe_is_counted(outcome) ? &counted : &skipped) += count;
        AUTO_FREE char *phrase = probe_outcome_phrase(outcome);
        AUTO_FREE char *key = string_format(PROPERTY_PROBES_CAUSE_PREFIX "%s", phrase);
        if (count)
            profile_set_property(profile, key, "%" PRIu64, count);
    }
    const uint64_t complete = census->outcomes[PROBE_COMPLETE];
    profile_set_property(profile, PROPERTY_RECURSION_APART, "1");
    profile_set_property(profile, PROPERTY_PROBES_TIMED, "%" PRIu64, is_timed ? complete : 0);
    profile_set_property(profile, PROPERTY_PROBES_COUNTED, "%" PRIu64,
                         counted + (is_timed ? 0 : complete));
    profile_set_property(profile, PROPERTY_PROBES_SKIPPED, "%" PRIu64, skipped);
}

struct named_counter {
    uint32_t location;
    uint32_t labels, timed_labels, untimed_labels;
};

struct sample_writer {
    const struct calls_writer *writer;
    const struct call_tree *tree;
    VECTOR(struct named_counter) counters;
    size_t self_columns, inclusive_columns; /* where each group of times starts */
};

static struct named_counter named(struct sample_writer *samples, uint32_t counter)
{
    const struct calls_writer *const writer = samples->writer;
    vector_resize(&samples->counters, MAX(samples->counters.count, (size_t)counter + 1));
    struct named_counter *const known = &samples->counters.items[counter];
    if (known->location)
        return *known;
    const struct counter_name name = writer->name(writer->context, counter);
    struct profile_label labels[] = {
        {LABEL_UNTIMED, NULL, 1}, {LABEL_FROM, name.from}, {LABEL_TO, name.to}};
    const size_t count = name.from ? 2 : 0;
    known->location = name.location;
    known->labels = known->timed_labels = known->untimed_labels =
        profile_intern_labels(writer->profile, labels + 1, count);
    if (writer->options->measures_time)
        known->untimed_labels = profile_intern_labels(writer->profile, labels, count + 1);
    if (counter < samples->tree->records.count && samples->tree->records.items[counter].estimated) {
        labels[0].key = LABEL_ESTIMATED;
        known->timed_labels = profile_intern_labels(writer->profile, labels, count + 1);
        profile_warn(writer->profile,
                     "--light timed some functions on only a part of their calls. Their times, and "
                     "their callers' self times, are estimates (" ESTIMATE_MARK ").");
    }
    return *known;
}

static size_t add_time_columns(const struct calls_writer *writer, const char *elapsed,
                               const char *cpu)
{
    const size_t first = writer->profile->value_types.count;
    if (writer->has_elapsed)
        profile_add_value_type(writer->profile, elapsed, "nanoseconds");
    if (writer->options->measures_cpu)
        profile_add_value_type(writer->profile, cpu, "nanoseconds");
    return first;
}

/* Self times are rounded down and inclusive ones up, so that parts never exceed their whole. */
static void add_times(const struct sample_writer *samples, int64_t *values, int64_t elapsed,
                      int64_t off_cpu, double (*rounded)(double))
{
    if (samples->writer->has_elapsed && elapsed > 0)
        values[0] += (int64_t)rounded((double)elapsed / samples->tree->ticks_per_ns);
    if (samples->writer->options->measures_cpu && elapsed > off_cpu)
        values[samples->writer->has_elapsed] +=
            (int64_t)rounded((double)(elapsed - off_cpu) / samples->tree->ticks_per_ns);
}

/* Returns the stack. */
static uint32_t add_totals(struct sample_writer *samples, uint32_t caller, uint32_t counter,
                           const struct call_totals *totals)
{
    struct profile *const profile = samples->writer->profile;
    const struct named_counter name = named(samples, counter);
    const uint32_t stack = profile_intern_stack(profile, caller, name.location);
    int64_t *const values = profile_intern_sample(profile, stack, name.timed_labels);
    values[0] += (int64_t)totals->calls;
    add_times(samples, values + samples->self_columns, totals->elapsed, totals->off_cpu, floor);
    return stack;
}

static void add_record(struct sample_writer *samples, uint32_t counter,
                       const struct call_record *record)
{
    struct profile *const profile = samples->writer->profile;
    const bool has_inclusive = samples->inclusive_columns && record->inclusive > 0;
    if (record->unplaced.calls)
        add_totals(
            samples,
            profile_intern_stack(profile, 0, profile_intern_marker(profile, MARKER_OTHER_CALLERS)),
            counter, &record->unplaced);
    if (!record->untimed && !has_inclusive)
        return;
    const struct named_counter name = named(samples, counter);
    const uint32_t stack = profile_intern_stack(profile, 0, name.location);
    if (record->untimed)
        profile_intern_sample(profile, stack, name.untimed_labels)[0] += (int64_t)record->untimed;
    if (has_inclusive)
        add_times(samples,
                  profile_intern_sample(profile, stack, name.timed_labels) +
                      samples->inclusive_columns,
                  record->inclusive, record->inclusive_off_cpu, ceil);
}

static uint32_t locate(void *samples, uint32_t counter)
{
    return named(samples, counter).location;
}

static void write_latency(struct sample_writer *samples, const struct probe_result *result)
{
    struct profile *const profile = samples->writer->profile;
    profile->latency.is_measured = true;
    profile->latency.slowest_count = samples->writer->options->slowest_count;
    /* So that a call's start gives its time of day. */
    profile->time_ns =
        (int64_t)(clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - result->started_ns));
    const struct length_writer lengths = {profile, result, samples, locate};
    for (uint32_t counter = 0; counter < result->tree.records.count; counter++) {
        const struct call_latency *const latency = &result->tree.records.items[counter].latency;
        if (latency->count || latency->open || latency->is_partial)
            lengths_add(&lengths, counter, named(samples, counter).labels);
    }
}

static void write_samples(const struct calls_writer *writer, const struct probe_result *result)
{
    const struct call_tree *const tree = &result->tree;
    struct sample_writer samples = {writer, tree};
    profile_add_value_type(writer->profile, VALUE_CALLS, "count");
    samples.self_columns = add_time_columns(writer, VALUE_ELAPSED, VALUE_CPU);
    writer->profile->default_value = writer->options->measures_time ? samples.self_columns : 0;
    if (tree->has_unplaced || tree->has_revived)
        samples.inclusive_columns =
            add_time_columns(writer, VALUE_ELAPSED_INCLUSIVE, VALUE_CPU_INCLUSIVE);
    AUTO_FREE uint32_t *stacks = memory_zeroed(tree->contexts.count + 1, sizeof *stacks);
    for (size_t i = 0; i < tree->contexts.count; i++) {
        const struct call_context *const context = &tree->contexts.items[i];
        stacks[i + 1] =
            add_totals(&samples, stacks[context->parent], context->counter, &context->totals);
    }
    for (uint32_t counter = 0; counter < tree->records.count; counter++)
        add_record(&samples, counter, &tree->records.items[counter]);
    if (writer->options->measures_latency)
        write_latency(&samples, result);
    vector_deinit(&samples.counters);
}

void calls_write(const struct calls_writer *writer, const struct probe_result *result,
                 const struct probe_census *census)
{
    writer->profile->duration_ns = (int64_t)result->elapsed_ns;
    write_samples(writer, result);
    write_census(writer->profile, census, writer->options->measures_time);
    vector_for_each (warning, &result->warnings)
        profile_warn(writer->profile, "%s", *warning);
}
