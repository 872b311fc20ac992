#include "profile/diff/latency_changes.h"

#include "profile/diff/stable_names.h"
#include "profile/diff/t_distribution.h"
#include "profile/latency/by_function.h"

#include <math.h>
#include <regex.h>

/* The clock moves in steps, and the probes' own cost, which is taken off, varies. */
static const double LEAST_NOISE_NS = 50;

/* A function's figures in those runs of a side that have its histogram. */
struct figures {
    double runs, sum, squares;
    bool is_called; /* in any run, though perhaps untimed or never to an end */
};

struct function_figures {
    struct figures sides[SIDE_COUNT];
    bool is_left_out;
};

static void add_runs(struct comparison *comparison, const struct compare_input *inputs,
                     size_t count, struct function_figures *figures)
{
    CLEANUP(stable_names_deinit) struct stable_names names = {0};
    for (size_t i = count; i--;)
        stable_names_learn(&names, inputs[i].profile);
    for (const struct compare_input *input = inputs; input < inputs + count; input++) {
        /* The tree has all these functions already; this finds their places in it again. */
        stable_names_add(&names, &comparison->tree, input->profile);
        const struct function_tree *const tree = &comparison->tree;
        vector_for_each (sample, &input->profile->samples) {
            const uint32_t id = tree->nodes.items[tree->node_of_stack[sample->stack]].function;
            figures[id].sides[input->side].is_called = true;
        }
        AUTO_FUNCTION_LATENCIES latencies;
        function_latencies_init(&latencies, tree, input->profile);
        for (size_t id = 1; id < latencies.count; id++) {
            const struct histogram *const histogram = &latencies.items[id].histogram;
            if (!histogram->calls)
                continue;
            const double value = latency_statistic_of(comparison->latency.statistic, histogram);
            struct figures *const side = &figures[id].sides[input->side];
            side->runs++;
            side->sum += value;
            side->squares += value * value;
            histogram_merge(&comparison->sides[input->side].histograms.items[id], histogram);
        }
    }
}

static void leave_out(const struct function_tree *tree, const char *pattern, bool if_it_matches,
                      struct function_figures *figures)
{
    regex_t expression;
    if (!pattern || regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB))
        return;
    for (size_t id = 1; id < tree->functions.count; id++) {
        const bool matches = !regexec(&expression, tree->functions.items[id].name, 0, NULL, 0);
        figures[id].is_left_out |= matches == if_it_matches;
    }
    regfree(&expression);
}

static enum standing find_standing(const struct comparison *comparison, const struct change *change,
                                   const struct figures *figures)
{
    const struct latency_statistic statistic = comparison->latency.statistic;
    const double least = latency_statistic_least_calls(statistic);
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++)
        if (figures[side].runs == 0)
            return figures[side].is_called ? STANDING_FEW_CALLS
                   : side == SIDE_OLD      ? STANDING_NEW
                                           : STANDING_GONE;
    if (statistic.kind == STATISTIC_MAX && change_is_estimated(change))
        return STANDING_NO_MAXIMUM;
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++) {
        const double calls = latency_timed_calls(change_histogram(comparison, change, side));
        if (statistic.kind == STATISTIC_MAX
                ? figures[side].runs < 2
                : calls < least || calls / figures[side].runs < least / LATENCY_TAIL_CALLS)
            return STANDING_FEW_CALLS;
    }
    return STANDING_COMPARED;
}

static void list_changes(struct comparison *comparison, const struct function_figures *figures)
{
    for (uint32_t id = 1; id < comparison->tree.functions.count; id++) {
        const struct figures *const sides = figures[id].sides;
        if (figures[id].is_left_out || sides[SIDE_OLD].runs + sides[SIDE_NEW].runs == 0)
            continue;
        struct change change = {id, .with_callees = true, .is_of_latency = true};
        for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++) {
            change.is_estimated[side] = change_histogram(comparison, &change, side)->is_estimated;
            const bool is_known =
                sides[side].runs > 0 &&
                !(change.is_estimated[side] && comparison->latency.statistic.kind == STATISTIC_MAX);
            change.self[side] = NAN;
            change.total[side] = is_known ? sides[side].sum / sides[side].runs : NAN;
        }
        change.standing = find_standing(comparison, &change, sides);
        vector_push(&comparison->latency.changes, change);
    }
}

static double time_in_calls(const struct comparison *comparison, const struct change *change,
                            enum side side)
{
    return (double)change_histogram(comparison, change, side)->sum_ns /
           comparison->sides[side].weight;
}

/* Returns how many there are. Among a few chosen functions, the share is of their time. */
static size_t mark_large(struct comparison *comparison)
{
    size_t count = 0;
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++) {
        double whole = 0;
        vector_for_each (change, &comparison->latency.changes)
            whole += time_in_calls(comparison, change, side);
        whole = fmin(whole, comparison->total.self[side]);
        vector_for_each (change, &comparison->latency.changes)
            change->is_large |=
                time_in_calls(comparison, change, side) > COMPARE_LEAST_SHARE * whole;
    }
    vector_for_each (change, &comparison->latency.changes)
        count += change->is_large;
    return count;
}

/* Welch's t. Buckets can make runs agree exactly, so `floor`, the noise that is known already,
 * counts as a part of the variance that is beyond doubt. A side's only run is taken to vary as each
 * of the other side's does. */
static double noise_of_runs(const struct figures *figures, double floor, struct t_table *table)
{
    const double known = pow(floor / t_table_quantile(table, INFINITY), 2) / SIDE_COUNT;
    double variance = 0, doubt = 0;
    for (const struct figures *side = figures; side < figures + SIDE_COUNT; side++) {
        const double freedom = side->runs - 1, mean = side->sum / side->runs;
        double own = freedom > 0 ? (side->squares / side->runs - mean * mean) / freedom : 0;
        if (figures[side == figures].runs < 2)
            own *= 1 + side->runs;
        variance += fmax(own, known);
        if (own > known)
            doubt += pow(own - known, 2) / freedom;
    }
    return doubt > 0 ? sqrt(variance) * t_table_quantile(table, variance * variance / doubt)
                     : floor;
}

static double noise_of_calls(const struct comparison *comparison, const struct change *change,
                             struct t_table *table)
{
    const struct latency_statistic statistic = comparison->latency.statistic;
    if (statistic.kind == STATISTIC_MAX && change->standing == STANDING_COMPARED)
        return 0;
    const enum side lower = change_difference(change) < 0 ? SIDE_NEW : SIDE_OLD;
    return latency_statistic_noise(statistic, change_histogram(comparison, change, lower),
                                   change_histogram(comparison, change, !lower),
                                   t_table_quantile(table, INFINITY));
}

static void estimate_noise(struct comparison *comparison, const struct function_figures *figures,
                           size_t tests)
{
    struct compared_latency *const latency = &comparison->latency;
    struct t_table table = {COMPARE_FALSE_ALARM_RATE / (double)MAX(tests, 1)};
    const double precision =
        latency->statistic.kind == STATISTIC_PERCENTILE ? LATENCY_PRECISION : 0;
    double heaviest = 0;
    vector_for_each (change, &latency->changes) {
        change->noise = INFINITY;
        if (isnan(change_difference(change)))
            continue;
        const double counting = noise_of_calls(comparison, change, &table);
        const double resolution =
            fmax(precision * (change->total[SIDE_OLD] + change->total[SIDE_NEW]), LEAST_NOISE_NS);
        change->noise =
            noise_of_runs(figures[change->function].sides, fmax(counting, resolution), &table);
        const double time = time_in_calls(comparison, change, SIDE_NEW);
        if (change->standing == STANDING_COMPARED && change->is_large && time > heaviest) {
            heaviest = time;
            latency->heaviest = *change;
            latency->counting_noise = counting;
        }
    }
}

/* What is known comes first: one call of `main` would otherwise head every table. */
static int rank_of(const struct change *change)
{
    return change_is_real(change) ? 0 : 1 + (int)change->standing;
}

static double size_of(const struct change *change)
{
    const double difference = change_difference(change);
    return isnan(difference) ? fmax(fmax(change->total[SIDE_OLD], change->total[SIDE_NEW]), 0)
                             : fabs(difference);
}

static int compare_changes(const void *left, const void *right, void *context)
{
    const struct named_function *const names = context;
    const struct change *const a = left, *const b = right;
    return COMPARE(rank_of(a), rank_of(b))
               ?: COMPARE(size_of(b), size_of(a))
               ?: named_function_compare(&names[a->function], &names[b->function]);
}

void comparison_add_latency(struct comparison *comparison, const struct compare_input *inputs,
                            size_t count, struct latency_statistic statistic, const char *focus,
                            const char *ignore)
{
    const size_t functions = comparison->tree.functions.count;
    struct changes *const changes = &comparison->latency.changes;
    comparison->is_of_latency = true;
    comparison->latency.statistic = statistic;
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++)
        vector_resize(&comparison->sides[side].histograms, functions);
    AUTO_FREE struct function_figures *figures = memory_zeroed(functions, sizeof *figures);
    add_runs(comparison, inputs, count, figures);
    leave_out(&comparison->tree, focus, false, figures);
    leave_out(&comparison->tree, ignore, true, figures);
    list_changes(comparison, figures);
    estimate_noise(comparison, figures, mark_large(comparison));
    if (changes->count)
        qsort_r(changes->items, changes->count, sizeof(struct change), compare_changes,
                comparison->tree.functions.items);
}
