#include "report/calls/slowest_calls.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/call_keys.h"
#include "profile/columns_and_labels.h"
#include "profile/own_code.h"
#include "report/calls/outliers.h"
#include "report/format.h"

#include <inttypes.h>

enum { MOST_FUNCTIONS = 10, MOST_FRAMES = 8, NAME_WIDTH = 60 };

struct chosen_rows {
    const struct call_row *items[MOST_FUNCTIONS];
    size_t count;
};

/* With `skips_repeats`, not a row whose longest call is nearly all of a chosen row's. */
static void choose(const struct profile *profile, const struct call_row *row, bool skips_repeats,
                   struct chosen_rows *chosen)
{
    if (chosen->count == MOST_FUNCTIONS || !row->latency.slowest.count)
        return;
    const struct slow_call *const longest = row->latency.slowest.items;
    for (size_t i = 0; i < chosen->count; i++) {
        const struct slow_call *const other = chosen->items[i]->latency.slowest.items;
        if (other == longest || (skips_repeats && longest->length_ns > other->length_ns / 10 * 9 &&
                                 slow_call_encloses(profile, other, longest)))
            return;
    }
    chosen->items[chosen->count++] = row;
}

static int compare_weights(const void *left, const void *right)
{
    const struct call_row *const a = *(struct call_row *const *)left;
    const struct call_row *const b = *(struct call_row *const *)right;
    return COMPARE(b->value, a->value) ?: strcmp(a->name, b->name);
}

static struct chosen_rows choose_rows(const struct call_rows *rows, const struct outliers *outliers)
{
    struct chosen_rows chosen = {0};
    vector_for_each (outlier, outliers)
        choose(rows->profile, outlier->row, false, &chosen);
    for (int skips_repeats = 1; skips_repeats >= 0; skips_repeats--)
        for (size_t i = rows->order.count; i--;)
            choose(rows->profile, rows->order.items[i], skips_repeats, &chosen);
    qsort((void *)chosen.items, chosen.count, sizeof(const struct call_row *), compare_weights);
    return chosen;
}

static const char *name_at(const struct profile *profile, uint32_t stack)
{
    return profile->functions.items[profile_leaf_function(profile, stack)].name;
}

struct path {
    const char **items; /* innermost first; NULL stands for any number that are left out */
    size_t count, capacity;
};

static bool is_nameless(const struct profile *profile, uint32_t stack)
{
    const struct profile_function *const function =
        &profile->functions.items[profile_leaf_function(profile, stack)];
    const char *const image = text_base_name(profile->mappings.items[function->mapping].path);
    return own_code_is_nameless(&(struct named_function){function->name, image, ""});
}

/* From `inner` out to below `outer`. A long path loses its nameless functions, then its middle. The
 * caller frees the items. */
static struct path path_between(const struct profile *profile, uint32_t inner, uint32_t outer)
{
    const struct profile_stack *const stacks = profile->stacks.items;
    size_t depth = 0, named = 0;
    for (uint32_t stack = inner; stack && stack != outer; stack = stacks[stack].caller, depth++)
        named += !is_nameless(profile, stack);
    const bool skips_nameless = depth > MOST_FRAMES && named;
    const size_t count = skips_nameless ? named : depth;
    struct path path = {0};
    for (size_t seen = 0; depth--; inner = stacks[inner].caller) {
        const bool is_skipped = skips_nameless && is_nameless(profile, inner);
        seen += !is_skipped;
        if (!is_skipped && (seen <= MOST_FRAMES / 2 || count - seen < MOST_FRAMES / 2))
            vector_push(&path, name_at(profile, inner));
        else if (!path.count || vector_last(&path))
            vector_push(&path, NULL);
    }
    return path;
}

static void write_path(struct path path, bool is_outward, FILE *stream)
{
    for (size_t i = 0; i < path.count; i++) {
        if (i)
            fputs(is_outward ? " < " : " > ", stream);
        format_short_name(path.items[is_outward ? i : path.count - 1 - i] ?: "...", NAME_WIDTH,
                          stream);
    }
}

static struct formatted time_text(uint64_t ns)
{
    return format_value((double)ns, UNIT_NANOSECONDS);
}

static void write_call(const struct profile *profile, const struct slow_call *call, FILE *stream)
{
    fprintf(stream, "    %7s  at %.6f s  in %" PRId64 "/%" PRId64, time_text(call->length_ns).text,
            (double)call->start_ns / NS_PER_SECOND,
            profile_label_number(profile, call->labels, LABEL_PID),
            profile_label_number(profile, call->labels, LABEL_TID));
    AUTO_FREE char *thread =
        text_escaped(profile_label_text(profile, call->labels, LABEL_THREAD), NULL);
    if (*thread)
        fprintf(stream, " (%s)", thread);
    if (call->is_unfinished || call->is_left)
        fputs(call->is_unfinished ? "  [had not ended]" : "  [left by an exception or longjmp]",
              stream);
    AUTO_FREE struct path callers =
        path_between(profile, profile->stacks.items[call->stack].caller, 0);
    AUTO_FREE char *object =
        text_escaped(profile_label_text(profile, call->labels, LABEL_FROM), NULL);
    if (*object || callers.count)
        fprintf(stream, "  from %s%s", object, *object && callers.count ? " < " : "");
    write_path(callers, true, stream);
    fputc('\n', stream);
}

static void write_title(const struct profile *profile, const struct call_row *row, FILE *stream)
{
    fprintf(stream, "  %s", row->name);
    if (profile_property_number(profile, PROPERTY_SHOW_MODULES))
        fprintf(stream, "  (in %s)", row->module);
    fprintf(stream, ": %" PRId64 " call%s", row->calls, text_plural((size_t)row->calls));
    if (row->latency.histogram.calls > 1)
        fprintf(stream, ", median %s",
                time_text(histogram_percentile(&row->latency.histogram, 0.5)).text);
    fputc('\n', stream);
}

static void write_outlier(const struct profile *profile, const struct outlier *outlier,
                          FILE *stream)
{
    write_title(profile, outlier->row, stream);
    write_call(profile, outlier->call, stream);
    if (outlier->core == outlier->call)
        return;
    AUTO_FREE struct path callees =
        path_between(profile, outlier->core->stack, outlier->call->stack);
    fprintf(stream, "    %7s  of it in ", time_text(outlier->core->length_ns).text);
    write_path(callees, false, stream);
    fputc('\n', stream);
}

void slowest_calls_write(const struct call_rows *rows, FILE *stream)
{
    const struct profile *const profile = rows->profile;
    AUTO_FREE struct outliers outliers = outliers_find(rows);
    const struct chosen_rows chosen = choose_rows(rows, &outliers);
    if (chosen.count)
        fputs("\nSlowest calls\n", stream);
    for (size_t i = 0; i < chosen.count; i++) {
        write_title(profile, chosen.items[i], stream);
        vector_for_each (call, &chosen.items[i]->latency.slowest)
            write_call(profile, call, stream);
    }
    if (outliers.count)
        fputs("\nOutliers\n", stream);
    vector_for_each (outlier, &outliers)
        write_outlier(profile, outlier, stream);
}
