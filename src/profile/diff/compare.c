#include "profile/diff/compare.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/call_keys.h"
#include "profile/columns_and_labels.h"
#include "profile/diff/stable_names.h"
#include "profile/diff/t_distribution.h"

#include <math.h>

static const double FALSE_ALARM_RATE = 0.01;
static const double LEAST_JUDGED_SHARE = 0.01;
/* With more degrees of freedom, t hardly changes. */
enum { MOST_FREEDOM = 200 };

struct builder {
    struct comparison *comparison;
    /* For each function, and at 0 for the total: the sum over runs of value^2 / weight. */
    VECTOR(double) squares[SIDE_COUNT];
    double magnitude; /* of all values together, which must fit the sums */
    double tail;      /* the chance of a false alarm that one test may have */
    double quantiles[MOST_FREEDOM + 1];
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

    CLEANUP(map_deinit) struct map sums = {0}; /* (run, function) -> value */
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
        if ((builder->magnitude += fabs((double)value)) > 0.99 * (double)INT64_MAX)
            return error_new("the profiles' values add up to more than 63 bits");
        side->node_sums.items[node] += value;
        map_insert(&sums, map_pair(run, tree->nodes.items[node].function))->value +=
            (uint64_t)value;
        map_insert(&sums, map_pair(run, 0))->value += (uint64_t)value;
    }
    vector_resize(&builder->squares[input->side], tree->functions.count);
    map_for_each (entry, &sums)
        builder->squares[input->side].items[(uint32_t)entry->key] +=
            pow((double)(int64_t)entry->value, 2) / weights[entry->key >> 32];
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
        size_t counts = 0;
        if (profile_count_column(input->profile, input->column, &counts))
            comparison->sides[input->side].sample_count +=
                (double)profile_total(input->profile, counts) *
                MIN(profile_stacks_per_sample(input->profile),
                    profile_events_per_sample(input->profile));
        else
            comparison->is_sampled = false;
        stable_names_add(&names, &comparison->tree, input->profile);
        TRY(add_runs(builder, input));
    }
    return NULL;
}

static void collect_side(struct builder *builder, enum side which)
{
    struct comparison *const comparison = builder->comparison;
    struct compared_side *const side = &comparison->sides[which];
    vector_resize(&side->node_sums, comparison->tree.nodes.count);
    vector_resize(&builder->squares[which], comparison->tree.functions.count);
    if (side->weight <= 0)
        side->weight = 1;
    AUTO_FREE struct function_value *sums =
        function_tree_sum(&comparison->tree, side->node_sums.items);
    double whole = 0;
    for (uint32_t id = 1; id < comparison->tree.functions.count; id++) {
        struct change *const change = &comparison->changes.items[id - 1];
        change->function = id;
        change->self[which] = (double)sums[id].self / side->weight;
        change->total[which] = (double)sums[id].total / side->weight;
        whole += (double)sums[id].self;
    }
    comparison->total.self[which] = comparison->total.total[which] = whole / side->weight;
    if (!comparison->is_sampled)
        side->sample_count = 0;
    side->sample_size = side->sample_count > 0 ? fabs(whole) / side->sample_count : 0;
}

/* The variance of a side's mean from counting alone. No sample is as uncertain as one. */
static double counting_variance(const struct comparison *comparison, enum side which, double mean)
{
    const struct compared_side *const side = &comparison->sides[which];
    const double size =
        side->sample_size > 0 ? side->sample_size : comparison->sides[!which].sample_size;
    return size * fmax(fabs(mean) * side->weight, size) / pow(side->weight, 2);
}

static double quantile(struct builder *builder, double freedom)
{
    const unsigned whole = (unsigned)fmax(fmin(freedom, MOST_FREEDOM), 1);
    if (builder->quantiles[whole] == 0)
        builder->quantiles[whole] = t_distribution_quantile(builder->tail, whole);
    return builder->quantiles[whole];
}

static double estimate_noise(struct builder *builder, const struct change *change)
{
    const struct comparison *const comparison = builder->comparison;
    double variance = 0, doubt = 0;
    for (enum side which = SIDE_OLD; which < SIDE_COUNT; which++) {
        const struct compared_side *const side = &comparison->sides[which];
        const double mean = change->self[which];
        const double counting = counting_variance(comparison, which, mean);
        double own = counting;
        if (side->runs > 1) {
            const double freedom = (double)side->runs - 1;
            const double squares = builder->squares[which].items[change->function];
            own = fmax(counting, (squares / side->weight - mean * mean) / freedom);
            /* Few runs make a doubtful variance. The counting part is known, but runs that agree
             * may do so by chance, so only half of it is taken as certain. */
            doubt += pow(own - counting / 2, 2) / freedom;
        }
        variance += own;
    }
    return sqrt(variance) *
           quantile(builder, doubt > 0 ? variance * variance / doubt : MOST_FREEDOM);
}

static bool is_judged(const struct comparison *comparison, const struct change *change)
{
    return change->self[SIDE_NEW] > LEAST_JUDGED_SHARE * comparison->total.self[SIDE_NEW];
}

static int compare_changes(const void *left, const void *right, void *context)
{
    const struct named_function *const names = context;
    const struct change *const a = left, *const b = right;
    return COMPARE(fabs(change_difference(b)), fabs(change_difference(a)))
               ?: COMPARE(b->self[SIDE_NEW], a->self[SIDE_NEW])
               ?: named_function_compare(&names[a->function], &names[b->function]);
}

static void finish(struct builder *builder)
{
    struct comparison *const comparison = builder->comparison;
    vector_resize(&comparison->changes, comparison->tree.functions.count - 1);
    collect_side(builder, SIDE_OLD);
    collect_side(builder, SIDE_NEW);
    size_t kept = 0, tests = 1;
    vector_for_each (change, &comparison->changes) {
        tests += is_judged(comparison, change);
        if (change->total[SIDE_OLD] != 0 || change->total[SIDE_NEW] != 0)
            comparison->changes.items[kept++] = *change;
    }
    comparison->changes.count = kept;
    qsort_r(comparison->changes.items, kept, sizeof(struct change), compare_changes,
            comparison->tree.functions.items);
    if (comparison->is_exact)
        return;
    builder->tail = FALSE_ALARM_RATE / (double)tests;
    comparison->total.noise = estimate_noise(builder, &comparison->total);
    vector_for_each (change, &comparison->changes)
        change->noise = estimate_noise(builder, change);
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
    vector_deinit(&builder.squares[SIDE_OLD]);
    vector_deinit(&builder.squares[SIDE_NEW]);
    return error;
}

void comparison_deinit(struct comparison *comparison)
{
    function_tree_deinit(&comparison->tree);
    vector_deinit(&comparison->sides[SIDE_OLD].node_sums);
    vector_deinit(&comparison->sides[SIDE_NEW].node_sums);
    vector_deinit(&comparison->changes);
}

bool change_is_real(const struct change *change)
{
    return fabs(change_difference(change)) > change->noise;
}

static bool has_grown(const struct change *change, double percent)
{
    return 100 * change_difference(change) > percent * fabs(change->self[SIDE_OLD]);
}

bool change_fails(const struct comparison *comparison, const struct change *change, double percent)
{
    return is_judged(comparison, change) && has_grown(change, percent) && change_is_real(change);
}

/* Whether counting noise alone could hide twice the limit, or 5%, in the total. */
static bool has_too_few_samples(const struct comparison *comparison, double percent)
{
    const double least_percent = 5, deviations = 3;
    const double old = comparison->sides[SIDE_OLD].sample_count;
    const double new = comparison->sides[SIDE_NEW].sample_count;
    if (!comparison->is_sampled)
        return comparison->total.self[SIDE_OLD] == 0 || comparison->total.self[SIDE_NEW] == 0;
    return old <= 0 || new <= 0 ||
           100 * deviations *sqrt(1 / old + 1 / new) > fmax(2 * percent, least_percent);
}

enum verdict comparison_judge(const struct comparison *comparison, double percent)
{
    if (comparison->is_sampled && comparison->sides[SIDE_OLD].sample_count <= 0)
        return VERDICT_UNSURE;
    if (change_fails(comparison, &comparison->total, percent))
        return VERDICT_GROWN;
    vector_for_each (change, &comparison->changes)
        if (change_fails(comparison, change, percent))
            return VERDICT_GROWN;
    if (comparison->is_exact)
        return VERDICT_PASS;
    /* A total that seems to have grown, but within the noise, is no pass either. */
    return has_too_few_samples(comparison, percent) || has_grown(&comparison->total, percent)
               ? VERDICT_UNSURE
               : VERDICT_PASS;
}
