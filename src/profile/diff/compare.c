#include "profile/diff/compare.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/call_keys.h"
#include "profile/columns_and_labels.h"
#include "profile/diff/stable_names.h"
#include "profile/diff/t_distribution.h"
#include "profile/heap/sampling.h"
#include "profile/latency/estimates.h"

#include <math.h>

/* Counting noise up to this is never too much for the gate, however low its limit. */
static const double LEAST_TOLERATED_PERCENT = 5;

/* Sums over the runs of a side. */
struct moments {
    double sum;
    double squares;  /* value^2 / weight */
    double variance; /* from the sampling of a heap, whose samples differ in size */
    bool is_estimated;
};

struct function_moments {
    struct moments self, total;
};

struct builder {
    struct comparison *comparison;
    /* For each function, and at 0 for the total. */
    VECTOR(struct function_moments) moments[SIDE_COUNT];
    bool is_heap;
    double intervals[SIDE_COUNT];  /* of profkit's own heaps, in bytes; 0 if exact */
    double magnitudes[SIDE_COUNT]; /* sums without signs, which together must fit 63 bits */
    struct t_table t;              /* for the chance of a false alarm that one test may have */
};

static double run_weight(const struct comparison *comparison, const struct profile *profile,
                         const struct profile_epoch *epoch)
{
    if (!comparison->is_per_second)
        return epoch ? 1 : (double)profile_runs(profile);
    return (double)(epoch ? epoch->duration_ns : profile->duration_ns) / NS_PER_SECOND;
}

/* Marks the epochs that sampled only other events. The caller frees the result. */
static bool *find_other_events(const struct compare_input *input,
                               const struct profile_epochs *epochs)
{
    const struct profile *const profile = input->profile;
    bool *const is_other = memory_zeroed(epochs->list.count + 1, sizeof *is_other);
    for (size_t i = 0; i < profile->samples.count && epochs->list.count; i++)
        is_other[epochs->of_labels[profile->samples.items[i].labels]] = true;
    for (size_t i = 0; i < profile->samples.count && epochs->list.count; i++)
        if (profile_sample_values(profile, i)[input->column])
            is_other[epochs->of_labels[profile->samples.items[i].labels]] = false;
    return is_other;
}

static void add_value(struct moments *moments, int64_t value, double weight)
{
    moments->sum += (double)value;
    moments->squares += pow((double)value, 2) / weight;
}

static void add_run(struct builder *builder, enum side side, const struct function_value *values,
                    double weight)
{
    struct function_moments *const moments = builder->moments[side].items;
    int64_t whole = 0;
    for (size_t id = 1; id < builder->comparison->tree.functions.count; id++) {
        add_value(&moments[id].self, values[id].self, weight);
        add_value(&moments[id].total, values[id].total, weight);
        whole += values[id].self;
    }
    add_value(&moments[0].self, whole, weight);
}

static void add_epochs(struct builder *builder, const struct compare_input *input,
                       const struct profile_epochs *epochs, const double *weights)
{
    const struct function_tree *const tree = &builder->comparison->tree;
    const struct profile *const profile = input->profile;
    /* Each epoch's samples as a linked list, counted from 1. */
    AUTO_FREE size_t *first = memory_zeroed(epochs->list.count, sizeof *first);
    AUTO_FREE size_t *next = memory_zeroed(profile->samples.count + 1, sizeof *next);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const uint32_t run = epochs->of_labels[profile->samples.items[i].labels];
        next[i + 1] = first[run];
        first[run] = i + 1;
    }
    for (size_t run = 0; run < epochs->list.count; run++) {
        if (weights[run] <= 0)
            continue;
        AUTO_FREE int64_t *own = memory_zeroed(tree->nodes.count, sizeof *own);
        for (size_t link = first[run]; link; link = next[link])
            own[tree->node_of_stack[profile->samples.items[link - 1].stack]] +=
                profile_sample_values(profile, link - 1)[input->column];
        AUTO_FREE struct function_value *values = function_tree_sum(tree, own);
        add_run(builder, input->side, values, weights[run]);
    }
}

static void add_heap_noise(struct builder *builder, enum side side,
                           const struct heap_sampling *sampling)
{
    const struct function_tree *const tree = &builder->comparison->tree;
    const struct profile *const profile = sampling->profile;
    struct function_moments *const moments = builder->moments[side].items;
    AUTO_FREE double *below = memory_zeroed(tree->nodes.count, sizeof *below);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct heap_estimate estimate = heap_sampling_estimate(sampling, i);
        const uint32_t node = tree->node_of_stack[profile->samples.items[i].stack];
        builder->comparison->sides[side].sample_count += estimate.sample_count;
        moments[tree->nodes.items[node].function].self.variance += estimate.variance;
        below[node] += estimate.variance;
    }
    for (size_t id = tree->nodes.count - 1; id > 0; id--) {
        const struct function_node node = tree->nodes.items[id];
        below[node.parent] += below[id];
        if (!node.is_recursive)
            moments[node.function].total.variance += below[id];
    }
    moments[0].self.variance += below[0];
}

static void count_samples(struct builder *builder, const struct compare_input *input)
{
    struct heap_sampling heap;
    size_t counts = 0;
    if (heap_sampling_init(&heap, input->profile, input->column)) {
        builder->is_heap = true;
        builder->comparison->is_of_own_heap |= heap.is_own;
        builder->comparison->sides[input->side].has_blocks |= input->profile->samples.count > 0;
        if (!heap_sampling_is_exact(&heap))
            builder->intervals[input->side] =
                fmax(builder->intervals[input->side], (double)input->profile->period);
        add_heap_noise(builder, input->side, &heap);
    } else if (profile_count_column(input->profile, input->column, &counts)) {
        builder->comparison->sides[input->side].sample_count +=
            (double)profile_magnitude(input->profile, counts) *
            MIN(profile_stacks_per_sample(input->profile),
                profile_events_per_sample(input->profile));
    } else {
        builder->comparison->is_sampled = false;
    }
}

static void mark_estimates(struct builder *builder, const struct compare_input *input)
{
    const struct function_tree *const tree = &builder->comparison->tree;
    struct function_moments *const moments = builder->moments[input->side].items;
    if (text_equal(builder->comparison->metric.name, VALUE_CALLS))
        return;
    AUTO_FREE struct estimated *functions = estimates_by_function(tree, input->profile);
    for (size_t id = 0; id < tree->functions.count; id++) {
        moments[id].self.is_estimated |= functions[id].self;
        moments[id].total.is_estimated |= functions[id].total;
    }
}

static struct error *add_runs(struct builder *builder, const struct compare_input *input)
{
    struct comparison *const comparison = builder->comparison;
    const struct function_tree *const tree = &comparison->tree;
    const struct profile *const profile = input->profile;
    struct compared_side *const side = &comparison->sides[input->side];
    CLEANUP(profile_epochs_deinit) struct profile_epochs epochs;
    profile_epochs_init(&epochs, profile);
    const bool has_epochs = epochs.list.count > 0;
    const size_t run_count = has_epochs ? epochs.list.count : 1;
    AUTO_FREE double *weights = memory_zeroed(run_count, sizeof *weights);
    AUTO_FREE bool *is_other = find_other_events(input, &epochs);
    for (size_t run = 0; run < run_count; run++) {
        if (is_other[run])
            continue;
        weights[run] = run_weight(comparison, profile, has_epochs ? &epochs.list.items[run] : NULL);
        side->runs += weights[run] > 0;
        side->weight += fmax(weights[run], 0);
    }

    vector_resize(&side->node_sums, tree->nodes.count);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample sample = profile->samples.items[i];
        const uint32_t run = has_epochs ? epochs.of_labels[sample.labels] : 0;
        const uint32_t node = tree->node_of_stack[sample.stack];
        const int64_t value = profile_sample_values(profile, i)[input->column];
        if (!value)
            continue;
        if (weights[run] <= 0)
            return error_new("a profile has no duration, so it cannot be compared per second");
        builder->magnitudes[input->side] += fabs((double)value);
        if (builder->magnitudes[SIDE_OLD] + builder->magnitudes[SIDE_NEW] >
            0.99 * (double)INT64_MAX)
            return error_new("the profiles' values add up to more than 63 bits");
        side->node_sums.items[node] += value;
    }
    if (has_epochs) {
        add_epochs(builder, input, &epochs, weights);
    } else if (weights[0] > 0) {
        AUTO_FREE struct function_value *values =
            function_tree_values(tree, profile, input->column);
        add_run(builder, input->side, values, weights[0]);
    }
    return NULL;
}

static struct error *add_inputs(struct builder *builder, const struct compare_input *inputs,
                                size_t count)
{
    struct comparison *const comparison = builder->comparison;
    CLEANUP(stable_names_deinit) struct stable_names names = {0};
    for (size_t i = count; i--;)
        stable_names_learn(&names, inputs[i].profile);
    for (const struct compare_input *input = inputs; input < inputs + count; input++) {
        stable_names_add(&names, &comparison->tree, input->profile);
        for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++)
            vector_resize(&builder->moments[side], comparison->tree.functions.count);
        count_samples(builder, input);
        mark_estimates(builder, input);
        TRY(add_runs(builder, input));
    }
    return NULL;
}

static void finish_side(struct builder *builder, enum side which)
{
    struct comparison *const comparison = builder->comparison;
    struct compared_side *const side = &comparison->sides[which];
    const struct moments whole = builder->moments[which].items[0].self;
    vector_resize(&side->node_sums, comparison->tree.nodes.count);
    if (side->weight <= 0)
        side->weight = 1;
    comparison->total.self[which] = comparison->total.total[which] = whole.sum / side->weight;
    comparison->total.is_estimated[which] = whole.is_estimated;
    if (!comparison->is_sampled)
        side->sample_count = 0;
    const double magnitude = builder->magnitudes[which];
    if (side->sample_count > 0 && magnitude > 0)
        side->sample_size =
            builder->is_heap ? whole.variance / magnitude : magnitude / side->sample_count;
}

static const struct moments *moments_of(const struct builder *builder, const struct change *change,
                                        enum side side)
{
    const struct function_moments *const moments = &builder->moments[side].items[change->function];
    return change->with_callees ? &moments->total : &moments->self;
}

/* In a heap it depends on the function's blocks, and a side without any goes by the other's, if
 * that was sampled alike. */
static double sample_size(const struct builder *builder, const struct change *change,
                          enum side which)
{
    const struct compared_side *const sides = builder->comparison->sides;
    if (!builder->is_heap)
        return sides[which].sample_size > 0 ? sides[which].sample_size : sides[!which].sample_size;
    const struct moments *moments = moments_of(builder, change, which);
    const struct moments *const other = moments_of(builder, change, !which);
    if (moments->sum == 0 && builder->comparison->is_of_own_heap &&
        (other->sum == 0 || builder->intervals[which] != builder->intervals[!which]))
        return builder->intervals[which];
    if (moments->sum == 0)
        moments = other;
    return moments->sum != 0 ? moments->variance / fabs(moments->sum) : 0;
}

/* The variance of a side's mean from counting alone. No sample is as uncertain as one. */
static double counting_variance(const struct builder *builder, const struct change *change,
                                enum side which)
{
    const double weight = builder->comparison->sides[which].weight;
    const double size = sample_size(builder, change, which);
    return size * fmax(fabs(change_value(change, which)) * weight, size) / pow(weight, 2);
}

static double estimate_noise(struct builder *builder, const struct change *change)
{
    const struct comparison *const comparison = builder->comparison;
    double variance = 0, doubt = 0;
    for (enum side which = SIDE_OLD; which < SIDE_COUNT; which++) {
        const struct compared_side *const side = &comparison->sides[which];
        const double mean = change_value(change, which);
        const double counting = counting_variance(builder, change, which);
        double own = counting;
        if (side->runs > 1) {
            const double freedom = (double)side->runs - 1;
            const double squares = moments_of(builder, change, which)->squares;
            own = fmax(counting, (squares / side->weight - mean * mean) / freedom);
            /* Few runs make a doubtful variance. The counting part is known, but runs that agree
             * may do so by chance, so only half of it is taken as certain. */
            doubt += pow(own - counting / 2, 2) / freedom;
        }
        variance += own;
    }
    return sqrt(variance) *
           t_table_quantile(&builder->t, doubt > 0 ? variance * variance / doubt : INFINITY);
}

static bool is_large(const struct comparison *comparison, const struct change *change)
{
    return change_value(change, SIDE_NEW) > COMPARE_LEAST_SHARE * comparison->total.self[SIDE_NEW];
}

static int compare_changes(const void *left, const void *right, void *context)
{
    const struct named_function *const names = context;
    const struct change *const a = left, *const b = right;
    return COMPARE(fabs(change_difference(b)), fabs(change_difference(a)))
               ?: COMPARE(b->self[SIDE_NEW], a->self[SIDE_NEW])
               ?: named_function_compare(&names[a->function], &names[b->function]);
}

/* Returns the noise of the total, which is one more of the same tests. */
static double list_changes(struct builder *builder, bool with_callees, struct changes *changes)
{
    const struct comparison *const comparison = builder->comparison;
    size_t tests = 1;
    for (uint32_t id = 1; id < comparison->tree.functions.count; id++) {
        struct change change = {id, .with_callees = with_callees};
        bool has_value = false;
        for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++) {
            const struct function_moments *const moments = &builder->moments[side].items[id];
            change.self[side] = moments->self.sum / comparison->sides[side].weight;
            change.total[side] = moments->total.sum / comparison->sides[side].weight;
            change.is_estimated[side] = moments_of(builder, &change, side)->is_estimated;
            has_value |= change.self[side] != 0 || change.total[side] != 0;
        }
        change.is_large = is_large(comparison, &change);
        tests += change.is_large;
        if (has_value)
            vector_push(changes, change);
    }
    if (changes->count)
        qsort_r(changes->items, changes->count, sizeof(struct change), compare_changes,
                comparison->tree.functions.items);
    if (comparison->is_exact)
        return 0;
    builder->t = (struct t_table){COMPARE_FALSE_ALARM_RATE / (double)tests};
    vector_for_each (change, changes)
        change->noise = estimate_noise(builder, change);
    return estimate_noise(builder, &comparison->total);
}

static void finish(struct builder *builder)
{
    struct comparison *const comparison = builder->comparison;
    if (comparison->is_of_own_heap)
        comparison->is_sampled = builder->intervals[SIDE_OLD] + builder->intervals[SIDE_NEW] > 0;
    finish_side(builder, SIDE_OLD);
    finish_side(builder, SIDE_NEW);
    comparison->total.is_large = is_large(comparison, &comparison->total);
    const double own = list_changes(builder, false, &comparison->changes);
    const double with_callees = list_changes(builder, true, &comparison->changes_with_callees);
    comparison->total.noise = comparison->judges_callees ? with_callees : own;
}

struct error *comparison_init(struct comparison *out, const struct compare_input *inputs,
                              size_t count, bool per_second)
{
    out->metric = inputs->profile->value_types.items[inputs->column];
    out->is_per_second = per_second;
    out->is_exact = text_equal(out->metric.name, VALUE_CALLS) && !per_second;
    out->is_sampled = true;
    struct builder builder = {out};
    struct error *const error = add_inputs(&builder, inputs, count);
    if (!error)
        finish(&builder);
    vector_deinit(&builder.moments[SIDE_OLD]);
    vector_deinit(&builder.moments[SIDE_NEW]);
    return error;
}

void comparison_deinit(struct comparison *comparison)
{
    function_tree_deinit(&comparison->tree);
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++) {
        vector_deinit(&comparison->sides[side].node_sums);
        vector_for_each (histogram, &comparison->sides[side].histograms)
            histogram_deinit(histogram);
        vector_deinit(&comparison->sides[side].histograms);
    }
    vector_deinit(&comparison->latency.changes);
    vector_deinit(&comparison->changes);
    vector_deinit(&comparison->changes_with_callees);
}

bool change_is_real(const struct change *change)
{
    return fabs(change_difference(change)) > change->noise;
}

static bool has_grown(const struct change *change, double percent)
{
    return 100 * change_difference(change) > percent * fabs(change_value(change, SIDE_OLD));
}

static bool exceeds(const struct comparison *comparison, const struct change *change,
                    double percent)
{
    const bool is_judged =
        comparison->is_of_latency
            ? change->is_of_latency
            : !change->function || change->with_callees == comparison->judges_callees;
    return is_judged && change->is_large && has_grown(change, percent) && change_is_real(change);
}

bool change_fails(const struct comparison *comparison, const struct change *change, double percent)
{
    const bool has_single_runs =
        comparison->sides[SIDE_OLD].runs < 2 && comparison->sides[SIDE_NEW].runs < 2;
    return exceeds(comparison, change,
                   comparison->is_of_latency && has_single_runs
                       ? fmax(percent, COMPARE_SINGLE_RUNS_PERCENT)
                       : percent);
}

const struct change *comparison_needs_runs(const struct comparison *comparison, double percent)
{
    vector_for_each (change, &comparison->latency.changes)
        if (exceeds(comparison, change, percent) && !change_fails(comparison, change, percent))
            return change;
    return NULL;
}

/* Whether counting noise alone could hide twice the limit, or 5%, in the total. */
static bool has_too_few_samples(const struct comparison *comparison, double percent)
{
    const double deviations = 3;
    double variance = 0; /* relative to the total */
    for (enum side which = SIDE_OLD; which < SIDE_COUNT; which++) {
        const struct compared_side *const side = &comparison->sides[which];
        const double sum = fabs(comparison->total.self[which]) * side->weight;
        if (sum == 0 || (comparison->is_sampled && side->sample_count <= 0))
            return true;
        variance += side->sample_size / sum;
    }
    return 100 * deviations * sqrt(variance) > fmax(2 * percent, LEAST_TOLERATED_PERCENT);
}

/* The same two doubts as about a total. */
static bool is_latency_unsure(const struct compared_latency *latency, double percent)
{
    const struct change *const heaviest = &latency->heaviest;
    const double tolerated =
        fmax(2 * percent, LEAST_TOLERATED_PERCENT) / 100 * change_value(heaviest, SIDE_OLD);
    return !heaviest->function || has_grown(heaviest, percent) ||
           (!change_is_real(heaviest) && latency->counting_noise > tolerated);
}

/* To hold nothing is a result and no lack of samples, if any allocation was seen. */
static bool ends_with_nothing(const struct comparison *comparison)
{
    return comparison->is_of_own_heap && comparison->total.self[SIDE_NEW] == 0 &&
           (comparison->sides[SIDE_NEW].has_blocks || !comparison->is_sampled);
}

/* Whether the total is within the limit, however far off its estimate is. */
static bool is_heap_clear(const struct comparison *comparison, double percent)
{
    const struct change *const total = &comparison->total;
    return ends_with_nothing(comparison) ||
           (comparison->is_of_own_heap && total->self[SIDE_NEW] > 0 &&
            100 * (change_difference(total) + total->noise) <= percent * total->self[SIDE_OLD]);
}

enum verdict comparison_judge(const struct comparison *comparison, double percent)
{
    if (comparison->is_sampled && comparison->sides[SIDE_OLD].sample_count <= 0 &&
        !comparison->is_of_own_heap)
        return VERDICT_UNSURE;
    if (change_fails(comparison, &comparison->total, percent))
        return VERDICT_GROWN;
    vector_for_each (change, comparison_judged(comparison))
        if (change_fails(comparison, change, percent))
            return VERDICT_GROWN;
    if (comparison_needs_runs(comparison, percent))
        return VERDICT_UNSURE;
    if (comparison->is_of_latency)
        return is_latency_unsure(&comparison->latency, percent) ? VERDICT_UNSURE : VERDICT_PASS;
    if (comparison->is_exact || is_heap_clear(comparison, percent))
        return VERDICT_PASS;
    /* A total that seems to have grown, but within the noise, is no pass either. */
    return has_too_few_samples(comparison, percent) || has_grown(&comparison->total, percent)
               ? VERDICT_UNSURE
               : VERDICT_PASS;
}
