#include "report/calls/outliers.h"

#include "base/clock.h"
#include "profile/keys.h"

enum { FEWEST_CALLS = 10, TIMES_P90 = 10 }; /* for an outlier */
enum { FEWEST_FOR_HABIT = 2, MOST_OUTLIERS = 5 };
enum { MOST_EXAMINED = 1024 }; /* each is compared with all slow calls */
/* Interrupts alone make shorter ones. */
static const uint64_t SHORTEST_NS = NS_PER_MS;
/* Starts and lengths are converted from ticks apart. */
static const uint64_t SLACK_NS = NS_PER_US;

bool slow_call_encloses(const struct profile *profile, const struct slow_call *outer,
                        const struct slow_call *inner)
{
    return outer != inner && outer->length_ns >= inner->length_ns &&
           outer->start_ns <= inner->start_ns + SLACK_NS &&
           outer->start_ns + outer->length_ns + SLACK_NS >= inner->start_ns + inner->length_ns &&
           profile_label_number(profile, outer->labels, LABEL_TID) ==
               profile_label_number(profile, inner->labels, LABEL_TID);
}

static bool stands_out(const struct call_row *row, const struct slow_call *call)
{
    const struct histogram *const histogram = &row->latency.histogram;
    return !call->is_unfinished && call->length_ns >= SHORTEST_NS &&
           histogram->calls >= FEWEST_CALLS &&
           call->length_ns / TIMES_P90 >= histogram_percentile(histogram, 0.9);
}

static bool is_usual(const struct call_row *row, const struct slow_call *call)
{
    const struct histogram *const histogram = &row->latency.histogram;
    return histogram->calls >= FEWEST_FOR_HABIT &&
           call->length_ns / 2 <= histogram_percentile(histogram, 0.5);
}

/* Whether a call around it accounts for it. */
static bool is_explained(const struct call_rows *rows, const struct slow_call *call)
{
    vector_for_each (row, &rows->list) {
        vector_for_each (outer, &row->latency.slowest) {
            if (outer->length_ns / 2 > call->length_ns || outer->length_ns == call->length_ns ||
                !slow_call_encloses(rows->profile, outer, call))
                continue;
            const bool is_alike = outer->length_ns - call->length_ns <= call->length_ns / 10;
            if (stands_out(row, outer) || (is_alike && is_usual(row, outer)))
                return true;
        }
    }
    return false;
}

static const struct slow_call *core_of(const struct call_rows *rows, const struct slow_call *call)
{
    const struct slow_call *core = call;
    vector_for_each (row, &rows->list)
        vector_for_each (inner, &row->latency.slowest)
            if (inner->length_ns > call->length_ns / 2 &&
                slow_call_encloses(rows->profile, core, inner))
                core = inner;
    return core;
}

static bool repeats_any(const struct profile *profile, const struct outliers *found,
                        const struct outlier *next)
{
    vector_for_each (outlier, found)
        if (outlier->row == next->row || slow_call_encloses(profile, outlier->call, next->call))
            return true;
    return false;
}

static int compare_outliers(const void *left, const void *right)
{
    const struct outlier *const a = left, *const b = right;
    return slow_call_compare(a->call, b->call) ?: COMPARE(a->call->stack, b->call->stack);
}

struct outliers outliers_find(const struct call_rows *rows)
{
    AUTO_FREE struct outliers candidates = {0};
    vector_for_each (row, &rows->list)
        vector_for_each (call, &row->latency.slowest)
            if (stands_out(row, call))
                vector_push(&candidates, {row, call});
    vector_sort(&candidates, compare_outliers);
    struct outliers found = {0};
    size_t examined = 0;
    vector_for_each (next, &candidates) {
        if (repeats_any(rows->profile, &found, next))
            continue;
        if (!is_explained(rows, next->call))
            vector_push(&found, {next->row, next->call, core_of(rows, next->call)});
        if (found.count == MOST_OUTLIERS || ++examined == MOST_EXAMINED)
            break;
    }
    return found;
}
