#include "base/text.h"
#include "profile/call_keys.h"
#include "profile/columns_and_labels.h"
#include "profile/epoch_keys.h"
#include "profile/heap/heap_profile.h"
#include "profile/latency/estimates.h"
#include "profile/memory_keys.h"
#include "profile/timeline/flatten.h"
#include "report/heap/limits.h"
#include "report/html/page.h"
#include "report/report.h"
#include "report/sample/idle_threads.h"

static void collect_facts(struct facts *facts, const struct profile *profile)
{
    static const char *const shown[][2] = {{"Path", PROPERTY_PATH},
                                           {"Process ID", PROPERTY_PID},
                                           {"Host", PROPERTY_HOST},
                                           {"OS Version", PROPERTY_OS},
                                           {"Trigger", PROPERTY_TRIGGER}};
    if (profile->time_ns)
        vector_push(facts, {"Date/Time", facts_time(profile, profile->time_ns)});
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        const char *const value = profile_property(profile, shown[i][1]);
        if (value)
            vector_push(facts, {shown[i][0], string_copy(value)});
    }
    facts_collect(facts, profile);
    if (heap_profile_is(profile))
        heap_add_limits(facts, profile);
    if (text_equal(profile_tool(profile), "sample") && !profile->timeline.resolution_ns)
        vector_push(facts, {"Timeline", string_copy("This profile has none.")});
}

static void write_metrics(struct json *json, const struct profile *profile)
{
    size_t other = 0;
    json_value_types(json, "metrics", profile);
    json_integer(json, "metric", (int64_t)profile->default_value);
    json_integers(json, "countMetrics", 0, profile->value_types.count,
                  profile_count_column(profile, i, &other) ? (int64_t)other : -1);
    json_integers(json, "inclusiveMetrics", 0, profile->value_types.count,
                  profile_inclusive_column(profile, i, &other) ? (int64_t)other : -1);
}

static void write_images(struct json *json, const struct profile *profile)
{
    static const char *const kinds[] = {"library", "executable", "kernel", "jit"};
    json_open(json, "images", '[');
    for (size_t id = 1; id < profile->mappings.count; id++) {
        const struct profile_mapping *const image = &profile->mappings.items[id];
        json_open(json, NULL, '{');
        json_text(json, "name", text_base_name(image->path));
        json_text(json, "path", image->path);
        json_text(json, "buildId", image->build_id);
        json_text(json, "kind", kinds[image->kind]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* A facet sorts the samples into named groups, which the page can filter by. */
static void begin_facet(struct json *json, const char *key, const struct profile *profile,
                        const uint32_t *group_of_labels)
{
    json_open(json, key, '{');
    json_integers(json, "of", 0, profile->samples.count,
                  group_of_labels[profile->samples.items[i].labels]);
    json_open(json, "names", '[');
}

static void write_label_facet(struct json *json, const struct profile *profile, const char *key)
{
    AUTO_FREE uint32_t *groups = memory_zeroed(profile->label_sets.count, sizeof *groups);
    AUTO_VECTOR(const char *) names = {0};
    CLEANUP(map_deinit) struct map positions = {0};
    bool is_present = false;
    vector_for_each (sample, &profile->samples) {
        const char *const name = profile_label_text(profile, sample->labels, key);
        struct map_entry *const entry = map_insert(&positions, *name ? (uintptr_t)name : 0);
        if (!entry->value) {
            vector_push(&names, name);
            entry->value = names.count;
        }
        groups[sample->labels] = (uint32_t)entry->value - 1;
        is_present |= *name != '\0';
    }
    if (!is_present)
        return;
    begin_facet(json, key, profile, groups);
    for (size_t i = 0; i < names.count; i++)
        json_text(json, NULL, names.items[i]);
    json_close(json, ']');
    json_close(json, '}');
}

static void write_thread_facet(struct json *json, const struct profile *profile,
                               const struct function_tree *tree)
{
    CLEANUP(profile_threads_deinit) struct profile_threads threads;
    profile_threads_init(&threads, profile);
    begin_facet(json, "thread", profile, threads.of_labels);
    vector_for_each (thread, &threads.list)
        json_text(json, NULL, thread->name);
    json_close(json, ']');
    json_integers(json, "ids", 0, threads.list.count, threads.list.items[i].tid);
    AUTO_FREE bool *is_idle = idle_threads_find(profile, tree, &threads);
    json_integers(json, "idle", 0, threads.list.count, is_idle[i]);
    json_close(json, '}');
}

static void write_epoch_facet(struct json *json, const struct profile *profile)
{
    CLEANUP(profile_epochs_deinit) struct profile_epochs epochs;
    profile_epochs_init(&epochs, profile);
    if (!epochs.list.count)
        return;
    begin_facet(json, "epoch", profile, epochs.of_labels);
    vector_for_each (epoch, &epochs.list) {
        AUTO_FREE char *name = string_format("%.*s", (int)epoch->name_length, epoch->name);
        json_text(json, NULL, name);
    }
    json_close(json, ']');
    json_integers(json, "starts", 0, epochs.list.count, epochs.list.items[i].start_ns);
    json_integers(json, "durations", 0, epochs.list.count, epochs.list.items[i].duration_ns);
    json_close(json, '}');
}

static void write_samples(struct json *json, const struct profile *profile,
                          const struct html_frames *frames)
{
    const size_t count = profile->samples.count;
    json_open(json, "samples", '{');
    json_integers(json, "frame", 0, count, frames->frame_of_stack[profile->samples.items[i].stack]);
    json_open(json, "values", '[');
    for (size_t column = 0; column < profile->value_types.count; column++)
        json_integers(json, NULL, 0, count, profile_sample_values(profile, i)[column]);
    json_close(json, ']');
    if (text_equal(profile_tool(profile), TOOL_DAPPPROF) ||
        text_equal(profile_tool(profile), TOOL_DAPPTRACE) ||
        text_equal(profile_tool(profile), TOOL_PERFCNT))
        json_integers(
            json, "untimed", 0, count,
            profile_label_number(profile, profile->samples.items[i].labels, LABEL_UNTIMED));
    json_close(json, '}');
    json_open(json, "facets", '{');
    write_thread_facet(json, profile, &frames->names);
    write_epoch_facet(json, profile);
    const char *const keys[] = {LABEL_STATE, LABEL_FROM, LABEL_TO, LABEL_RUN};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        write_label_facet(json, profile, keys[i]);
    if (heap_profile_is(profile))
        write_label_facet(json, profile, LABEL_PROCESS);
    json_close(json, '}');
}

/* The timeline has stacks that no sample has. For the page they are samples without a value. */
static void write_rows(struct json *json, const struct profile *profile,
                       const struct timeline_rows *rows, const struct html_frames *frames)
{
    const size_t columns = profile->value_types.count;
    AUTO_FREE int64_t *values = memory_zeroed(rows->list.count * columns, sizeof *values);
    for (size_t i = 0; i < profile->values.count; i++)
        values[i] = profile->values.items[i];
    /* It shares everything else with `profile`, and is only read. */
    struct profile view = *profile;
    view.samples.items = rows->list.items;
    view.samples.count = rows->list.count;
    view.values.items = values;
    write_samples(json, &view, frames);
}

static void write_estimates(struct json *json, const struct profile *profile,
                            const struct function_tree *tree)
{
    AUTO_FREE struct estimated *functions = estimates_by_function(tree, profile);
    json_open(json, "estimated", '{');
    json_integers(json, "self", 0, tree->functions.count, functions[i].self);
    json_integers(json, "total", 0, tree->functions.count, functions[i].total);
    json_close(json, '}');
}

static void write_page(const struct profile *profile, const struct source_access *sources,
                       FILE *stream)
{
    CLEANUP(facts_deinit) struct facts facts = {0};
    collect_facts(&facts, profile);
    CLEANUP(html_frames_deinit) struct html_frames frames;
    html_frames_init(&frames, profile);
    struct json json = {stream};
    html_begin(&json, profile_tool(profile), facts_subject(profile), &facts);
    json_boolean(&json, "recursionApart",
                 profile_property_number(profile, PROPERTY_RECURSION_APART));
    write_metrics(&json, profile);
    write_images(&json, profile);
    html_write_frames(&json, &frames);
    html_write_files(&json, profile, &frames, sources);
    CLEANUP(timeline_rows_deinit) struct timeline_rows rows;
    timeline_rows_init(&rows, profile);
    write_rows(&json, profile, &rows, &frames);
    if (profile->timeline.resolution_ns)
        html_write_timeline(&json, profile, &rows, &frames.names);
    if (text_equal(profile_tool(profile), TOOL_DPROF))
        html_write_memory(&json, profile, &frames);
    if (heap_profile_is(profile) && !profile->timeline.resolution_ns)
        html_write_heap(&json, profile, &frames);
    if (estimates_exist(profile))
        write_estimates(&json, profile, &frames.names);
    if (profile->latency.is_measured && !profile->timeline.resolution_ns)
        html_write_latency(&json, profile, &frames.names);
    html_end(&json);
}

void report_html(const struct profile *profile, const struct source_access *sources, FILE *stream)
{
    CLEANUP(timeline_deinit) struct timeline stretches = {0};
    struct profile view = *profile; /* it shares all but the timeline, and is only read */
    if (profile->timeline.is_of_calls) {
        timeline_flatten(profile, &stretches);
        view.timeline = stretches;
    }
    write_page(&view, sources, stream);
}
