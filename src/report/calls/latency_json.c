#include "report/calls/latency_json.h"

#include "base/clock.h"
#include "profile/call_keys.h"
#include "profile/columns_and_labels.h"

static void write_percentiles(struct json *json, const struct histogram *histogram)
{
    static const struct {
        const char *name;
        double share;
    } percentiles[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p999", 0.999}};
    json_open(json, "latency", '{');
    if (!histogram->is_estimated)
        json_integer(json, "min", (int64_t)histogram->min_ns);
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        json_integer(json, percentiles[i].name,
                     (int64_t)histogram_percentile(histogram, percentiles[i].share));
    if (!histogram->is_estimated)
        json_integer(json, "max", (int64_t)histogram->max_ns);
    json_close(json, '}');
}

static void write_histogram(struct json *json, const struct histogram *histogram)
{
    json_open(json, "histogram", '{');
    json_integer(json, "calls", (int64_t)histogram->calls);
    json_integer(json, "sum_ns", (int64_t)histogram->sum_ns);
    json_open(json, "buckets", '[');
    vector_for_each (bucket, &histogram->buckets) {
        json_open(json, NULL, '[');
        json_integer(json, NULL, (int64_t)bucket->ns);
        json_integer(json, NULL, (int64_t)bucket->calls);
        json_close(json, ']');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static const char *name_at(const struct profile *profile, uint32_t stack)
{
    return profile->functions.items[profile_leaf_function(profile, stack)].name;
}

static void write_thread_ids(struct json *json, const struct profile *profile, uint32_t labels)
{
    json_integer(json, "pid", profile_label_number(profile, labels, LABEL_PID));
    json_integer(json, "tid", profile_label_number(profile, labels, LABEL_TID));
}

static void write_circumstances(struct json *json, const struct profile *profile,
                                const struct slow_call *call)
{
    json_text(json, "ending", call->is_unfinished ? "open" : call->is_left ? "left" : "returned");
    if (profile_find_label(profile, call->labels, LABEL_FROM))
        json_text(json, "from", profile_label_text(profile, call->labels, LABEL_FROM));
    json_open(json, "callers", '[');
    for (uint32_t stack = call->stack; (stack = profile->stacks.items[stack].caller);)
        json_text(json, NULL, name_at(profile, stack));
    json_close(json, ']');
}

void json_function_latency(struct json *json, const struct profile *profile,
                           const struct function_latency *latency)
{
    if (latency->histogram.calls) {
        write_percentiles(json, &latency->histogram);
        write_histogram(json, &latency->histogram);
    }
    if (!latency->slowest.count)
        return;
    json_open(json, "slowest", '[');
    vector_for_each (call, &latency->slowest) {
        json_open(json, NULL, '{');
        json_integer(json, "start_ns", (int64_t)call->start_ns);
        json_integer(json, "length_ns", (int64_t)call->length_ns);
        write_thread_ids(json, profile, call->labels);
        json_text(json, "thread", profile_label_text(profile, call->labels, LABEL_THREAD));
        write_circumstances(json, profile, call);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_thread_name(struct json *json, const struct profile *profile, uint32_t labels)
{
    json_open(json, NULL, '{');
    json_text(json, "name", "thread_name");
    json_text(json, "ph", "M");
    write_thread_ids(json, profile, labels);
    json_open(json, "args", '{');
    json_text(json, "name", profile_label_text(profile, labels, LABEL_THREAD));
    json_close(json, '}');
    json_close(json, '}');
}

static void write_slice(struct json *json, const struct profile *profile,
                        const struct slow_call *call)
{
    json_open(json, NULL, '{');
    json_text(json, "name", name_at(profile, call->stack));
    json_text(json, "ph", "X");
    write_thread_ids(json, profile, call->labels);
    json_text(json, "cat", "slowest");
    json_real(json, "ts", (double)call->start_ns / NS_PER_US);
    json_real(json, "dur", (double)call->length_ns / NS_PER_US);
    json_open(json, "args", '{');
    write_circumstances(json, profile, call);
    json_close(json, '}');
    json_close(json, '}');
}

/* Viewers want each call before those inside it. */
static int compare_starts(const void *left, const void *right)
{
    const struct slow_call *const a = left, *const b = right;
    return COMPARE(a->start_ns, b->start_ns) ?: slow_call_compare(a, b);
}

void json_slow_call_events(struct json *json, const struct profile *profile,
                           const struct function_tree *tree)
{
    AUTO_FUNCTION_LATENCIES latencies;
    function_latencies_init(&latencies, tree, profile);
    AUTO_VECTOR(struct slow_call) calls = {0};
    vector_for_each (latency, &latencies)
        vector_for_each (call, &latency->slowest)
            vector_push(&calls, *call);
    vector_sort(&calls, compare_starts);
    CLEANUP(map_deinit) struct map named = {0};
    vector_for_each (call, &calls) {
        const uint32_t tid = (uint32_t)profile_label_number(profile, call->labels, LABEL_TID);
        if (!map_insert(&named, tid)->value++)
            write_thread_name(json, profile, call->labels);
        write_slice(json, profile, call);
    }
}
