/* The lengths of calls, as the page's data. Times are in nanoseconds. */
#include "base/text.h"
#include "profile/call_keys.h"
#include "profile/columns_and_labels.h"
#include "profile/latency/by_function.h"
#include "profile/own_code.h"
#include "report/calls/outliers.h"
#include "report/html/page.h"

/* Beyond this, every function keeps fewer of its slowest calls. */
enum { MOST_SLOW_CALLS = 50000 };

void html_write_histogram(struct json *json, uint32_t function, const struct histogram *histogram)
{
    const struct latency_bucket *const buckets = histogram->buckets.items;
    json_integer(json, "fn", function);
    json_integer(json, "min", (int64_t)histogram->min_ns);
    json_integer(json, "max", (int64_t)histogram->max_ns);
    json_integer(json, "sum", (int64_t)histogram->sum_ns);
    json_boolean(json, "isEstimated", histogram->is_estimated);
    json_integers(json, "lengths", 0, histogram->buckets.count, buckets[i].ns);
    json_integers(json, "counts", 0, histogram->buckets.count, buckets[i].calls);
}

static void write_binding(struct json *json, const struct profile *profile, uint32_t labels)
{
    if (!profile_find_label(profile, labels, LABEL_FROM))
        return;
    json_text(json, "from", profile_label_text(profile, labels, LABEL_FROM));
    json_text(json, "to", profile_label_text(profile, labels, LABEL_TO));
}

static uint32_t function_at(const struct function_tree *tree, uint32_t stack)
{
    return tree->nodes.items[tree->node_of_stack[stack]].function;
}

/* The innermost function with a name from the outlier down to its core, or else the core's. */
static uint32_t core_function(const struct profile *profile, const struct function_tree *tree,
                              const struct outlier *outlier)
{
    for (uint32_t stack = outlier->core->stack; stack && stack != outlier->call->stack;
         stack = profile->stacks.items[stack].caller)
        if (!own_code_is_nameless(&tree->functions.items[function_at(tree, stack)]))
            return function_at(tree, stack);
    return function_at(tree, outlier->core->stack);
}

/* NULL if the call is none. */
static const struct outlier *outlier_of(const struct outliers *outliers,
                                        const struct slow_call *call)
{
    vector_for_each (outlier, outliers)
        if (outlier->call->stack == call->stack && outlier->call->labels == call->labels &&
            slow_call_compare(outlier->call, call) == 0)
            return outlier;
    return NULL;
}

static void write_slow_call(struct json *json, const struct profile *profile,
                            const struct function_tree *tree, const struct slow_call *call,
                            const struct outlier *outlier)
{
    json_open(json, NULL, '{');
    if (outlier) {
        json_open(json, "core", '{');
        json_integer(json, "fn", core_function(profile, tree, outlier));
        json_integer(json, "length", (int64_t)outlier->core->length_ns);
        json_close(json, '}');
    }
    json_integer(json, "start", (int64_t)call->start_ns);
    json_integer(json, "length", (int64_t)call->length_ns);
    json_integer(json, "tid", profile_label_number(profile, call->labels, LABEL_TID));
    json_text(json, "thread", profile_label_text(profile, call->labels, LABEL_THREAD));
    json_text(json, "ending", call->is_unfinished ? "unfinished" : call->is_left ? "left" : "");
    write_binding(json, profile, call->labels);
    json_open(json, "stack", '[');
    for (uint32_t at = tree->node_of_stack[call->stack]; at; at = tree->nodes.items[at].parent)
        json_integer(json, NULL, tree->nodes.items[at].function);
    json_close(json, ']');
    json_close(json, '}');
}

static void write_slow_calls(struct json *json, const struct profile *profile,
                             const struct function_tree *tree,
                             const struct function_latencies *latencies)
{
    AUTO_CALL_ROWS rows;
    call_rows_init(&rows, profile,
                   text_equal(profile_tool(profile), TOOL_PERFCNT) ? ROWS_OF_SYMBOLS
                                                                   : ROWS_OF_FUNCTIONS);
    AUTO_FREE struct outliers outliers = outliers_find(&rows);
    size_t functions = 0;
    vector_for_each (latency, latencies)
        functions += latency->slowest.count > 0;
    const size_t most = MAX(MOST_SLOW_CALLS / MAX(functions, 1), 1);
    json_open(json, "slowCalls", '[');
    vector_for_each (latency, latencies) {
        for (size_t i = 0; i < latency->slowest.count; i++) {
            const struct slow_call *const call = &latency->slowest.items[i];
            const struct outlier *const outlier = outlier_of(&outliers, call);
            if (i < most || outlier)
                write_slow_call(json, profile, tree, call, outlier);
        }
    }
    json_close(json, ']');
}

void html_write_latency(struct json *json, const struct profile *profile,
                        const struct function_tree *tree)
{
    AUTO_FUNCTION_LATENCIES latencies;
    function_latencies_init(&latencies, tree, profile);
    json_open(json, "latency", '{');
    json_integer(json, "duration", profile->duration_ns);
    json_open(json, "histograms", '[');
    vector_for_each (entry, &profile->latency.entries) {
        const uint32_t function = function_at(tree, entry->stack);
        if (latencies.items[function].histogram.is_spoiled)
            continue;
        json_open(json, NULL, '{');
        html_write_histogram(json, function, &entry->histogram);
        write_binding(json, profile, entry->labels);
        json_close(json, '}');
    }
    json_close(json, ']');
    write_slow_calls(json, profile, tree, &latencies);
    json_close(json, '}');
}
