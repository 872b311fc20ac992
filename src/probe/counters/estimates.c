/* The calls that a light run has skipped, and their times.
 *
 * Two things are known exactly: how many calls of each function were skipped, and how many were
 * skipped, in what time, beneath each `owner`, a context whose function was always timed. The
 * samples say how those calls spread over the contexts, and are scaled until both sums fit. They
 * also say what each context's calls take, and those times are fitted to the owner's pool. */
#include "probe/counters/harvest.h"
#include "probe/runtime/light.h"

#include <math.h>

enum { FITTING_ROUNDS = 16, ENOUGH_FOR_A_MEAN = 32, ENOUGH_FOR_AN_OWNER = 1024 };
/* A context that no sample has met is still known to exist. */
static const double WEIGHT_OUTSIDE_SAMPLES = 1e-3;
/* What a pool has beyond its samples and this part of them is no matter of the probes' speed. */
static const double MOST_STRETCH = 0.15;

struct light_function {
    struct block_node *record;
    double sampled_calls, sampled_self, timed_calls, timed_self;
    double weight, weight_so_far;
    uint64_t placed; /* of its skipped calls */
};

struct part {
    struct block_node *node;
    struct light_sample sample;
    struct light_function *function; /* NULL in an owner */
    struct part *parent;             /* NULL for the root, and for a record as a context */
    struct part *owner;        /* itself if it is one; NULL if it is light and has no parent */
    double pooled, skipped;    /* while it was not light; without the cost of skipping */
    double calls, self, below; /* estimated; the last in light callees */
    double probes;             /* that would have ended a gap of its own */
    double unexplained;        /* of its pool, by the samples */
    struct {
        double pooled, skipped, sampled, calls, self, with_probes, unexplained;
    } group; /* of an owner, with the light contexts beneath it */
};

struct estimator {
    struct harvest *harvest;
    struct light_state state;
    struct light_function *functions; /* one for each of the harvest's records */
    VECTOR(struct part) parts;        /* the root, the contexts, and the records with calls */
    bool has_unplaced;
};

static double ratio(double dividend, double divisor)
{
    return divisor > 0 ? dividend / divisor : 0;
}

/* The block may have held anything. */
static int64_t to_ticks(double value)
{
    return llround(fmin(fmax(value, 0), 0x1p60));
}

static double short_call(const struct light_state *state)
{
    return (double)state->trial_ticks / TRIAL_CALLS;
}

void harvest_pool_final_gap(struct harvest *harvest, uint64_t now)
{
    struct light_state state;
    struct block_frame top;
    counters_read(harvest->file, harvest->block, LIGHT_STATE, &state, sizeof state);
    counters_read(harvest->file, harvest->block, BLOCK_FRAMES + (uint64_t)harvest->state.top, &top,
                  sizeof top);
    const int64_t skipped = (int64_t)state.granted - state.credit;
    if (skipped <= 0 || now < harvest->state.last)
        return;
    const double gap = (double)(now - harvest->state.last),
                 most = (double)skipped * short_call(&state);
    if (gap > most + (double)state.long_gap)
        harvest->tree->doubtful += to_ticks(gap);
    harvest->final_context = top.context;
    harvest->final_skipped = skipped;
    harvest->final_pooled = to_ticks(fmin(gap, most));
    harvest->state.last += (uint64_t)harvest->final_pooled;
    harvest->state.clock = to_ticks((double)harvest->state.clock + (double)harvest->final_pooled);
}

static int compare_with_record(const void *key, const void *item)
{
    return COMPARE(*(const uint32_t *)key, ((const struct harvested_record *)item)->counter);
}

/* NULL unless calls of it were skipped. */
static struct light_function *function_of(const struct estimator *estimator, uint32_t counter)
{
    const struct harvest *const harvest = estimator->harvest;
    struct harvested_record *const record =
        bsearch(&counter, harvest->records.items, harvest->records.count, sizeof *record,
                compare_with_record);
    if (!record || !record->node.pace || !record->node.untimed)
        return NULL;
    struct light_function *const function = &estimator->functions[record - harvest->records.items];
    function->record = &record->node;
    return function;
}

static void add_part(struct estimator *estimator, uint32_t offset, struct part part)
{
    const struct harvest *const harvest = estimator->harvest;
    struct light_function *const function = part.function;
    counters_read(harvest->file, harvest->block, light_sample_offset(offset), &part.sample,
                  sizeof part.sample);
    const bool is_final = offset == harvest->final_context;
    part.skipped = (double)part.sample.skipped + (double)(is_final * harvest->final_skipped);
    part.pooled = fmax((double)part.sample.pooled + (double)(is_final * harvest->final_pooled), 0);
    part.owner = part.parent ? part.parent->owner : NULL;
    if (function) {
        part.calls =
            (double)part.sample.calls + WEIGHT_OUTSIDE_SAMPLES * log2((double)part.node->calls + 2);
        function->sampled_calls += (double)part.sample.calls;
        function->sampled_self += (double)part.sample.self[PACE_LIGHT];
        function->timed_calls += (double)part.node->calls;
        function->timed_self += (double)part.node->self;
        estimator->has_unplaced |= !part.owner;
    }
    vector_push(&estimator->parts, part);
    if (!function)
        part.owner = vector_last(&estimator->parts).owner = &vector_last(&estimator->parts);
    if (part.owner) {
        part.owner->group.pooled += part.pooled;
        part.owner->group.skipped += part.skipped;
        part.owner->group.sampled += function ? (double)part.sample.calls : 0;
    }
}

static void collect_parts(struct estimator *estimator, struct block_node *root)
{
    struct harvest *const harvest = estimator->harvest;
    /* They point at each other, so they must not move. */
    vector_reserve(&estimator->parts, 1 + harvest->state.context_count + harvest->records.count);
    add_part(estimator, 0, (struct part){root});
    for (uint32_t i = 0; i < harvest->state.context_count; i++) {
        struct block_node *const node = &harvest->contexts[i];
        const uint32_t parent = context_at(harvest, node->parent);
        add_part(estimator, BLOCK_CONTEXTS + i * NODE_SIZE,
                 (struct part){
                     node, .function = function_of(estimator, counter_at(harvest, node->record)),
                     .parent = &estimator->parts.items[parent < i ? parent + 1 : 0]});
    }
    vector_for_each (record, &harvest->records)
        if (record->node.calls)
            add_part(
                estimator, block_record_offset(record->counter),
                (struct part){&record->node, .function = function_of(estimator, record->counter)});
}

static void add_up_weights(struct estimator *estimator)
{
    for (size_t i = 0; i < estimator->harvest->records.count; i++)
        estimator->functions[i].weight = 0;
    vector_for_each (part, &estimator->parts) {
        part->group.calls = 0;
        if (part->function)
            part->function->weight += part->calls;
        if (part->function && part->owner)
            part->owner->group.calls += part->calls;
    }
}

/* Calls without a context may make up an owner's number, so it is then only a limit. */
static void fit_calls(struct estimator *estimator)
{
    for (int round = 0; round < FITTING_ROUNDS; round++) {
        add_up_weights(estimator);
        vector_for_each (part, &estimator->parts)
            if (part->function)
                part->calls *=
                    ratio((double)part->function->record->untimed, part->function->weight);
        add_up_weights(estimator);
        vector_for_each (part, &estimator->parts)
            if (part->function && part->owner)
                part->calls *= fmin(ratio(part->owner->group.skipped + WEIGHT_OUTSIDE_SAMPLES,
                                          part->owner->group.calls),
                                    estimator->has_unplaced ? 1 : INFINITY);
    }
    add_up_weights(estimator);
}

static double mean_self(const struct estimator *estimator, const struct part *part)
{
    const struct light_function *const function = part->function;
    if (part->sample.calls >= ENOUGH_FOR_A_MEAN)
        return (double)part->sample.self[PACE_LIGHT] / (double)part->sample.calls;
    if (function->sampled_calls >= ENOUGH_FOR_A_MEAN)
        return function->sampled_self / function->sampled_calls;
    return fmin(ratio(function->timed_self, function->timed_calls), short_call(&estimator->state));
}

/* Rounds so that each function's calls add up exactly. */
static void place_calls(struct estimator *estimator)
{
    vector_for_each (part, &estimator->parts) {
        struct light_function *const function = part->function;
        part->group.calls = 0;
        if (!function)
            continue;
        const uint64_t skipped = function->record->untimed;
        function->weight_so_far += part->calls;
        const uint64_t due =
            (uint64_t)to_ticks((double)skipped * ratio(function->weight_so_far, function->weight));
        const uint64_t calls = MAX(MIN(due, skipped), function->placed) - function->placed;
        function->placed += calls;
        part->node->calls += calls;
        part->calls = (double)calls;
        part->self = part->calls * mean_self(estimator, part);
        if (part->owner) {
            part->owner->group.calls += part->calls;
            part->owner->group.self += part->self;
        }
    }
}

/* Calls without a context have had their time out of some pool too. */
static void take_off_unplaced(struct estimator *estimator)
{
    double calls = 0, self = 0;
    vector_for_each (part, &estimator->parts) {
        calls += part->owner ? 0 : part->calls;
        self += part->owner ? 0 : part->self;
    }
    vector_for_each (part, &estimator->parts) {
        const double missing = fmax(part->group.skipped - part->group.calls, 0);
        part->group.pooled = fmax(part->group.pooled - missing * ratio(self, calls), 0);
    }
}

static bool is_well_sampled(const struct part *owner)
{
    return owner->group.sampled >= ENOUGH_FOR_AN_OWNER;
}

/* A pool also holds its holder's own time between the skipped calls. A function that was light for
 * only a part of the run holds one too. */
static void add_own_times(struct estimator *estimator)
{
    vector_for_each (part, &estimator->parts) {
        struct part *const owner = part->owner;
        if (!owner)
            continue;
        const double scale =
            is_well_sampled(owner) ? owner->group.skipped / owner->group.sampled : 0;
        const double own = fmin((double)part->sample.self[PACE_UNPROVED] * scale, part->pooled);
        const double callees = part->skipped * ratio(owner->group.self, owner->group.calls);
        part->self += fmax(own, 0);
        part->unexplained = fmax(part->pooled - own - callees, 0) + (part == owner);
        owner->group.unexplained += part->unexplained;
        if (part == owner)
            continue;
        part->probes += part->calls;
        part->parent->probes += part->calls;
    }
}

/* What the clock read in the samples, before the probes' cost was taken off. */
static double with_probes(const struct estimator *estimator, const struct part *part)
{
    const struct calibration *const measured = &estimator->harvest->file->settings->calibration;
    const double each = (measured->enter_cost + measured->leave_cost) / 2;
    return part->self != 0 ? fmax(part->self + part->probes * each, 0) : 0;
}

static void add_up_times(struct estimator *estimator)
{
    vector_for_each (part, &estimator->parts) {
        part->group.self = part->group.with_probes = 0;
        if (!part->owner)
            continue;
        part->owner->group.self += part->self;
        part->owner->group.with_probes += with_probes(estimator, part);
    }
}

/* Probes run slower or faster in a real program than when they were measured, which for a short
 * call is most of the error. So what the clock read is stretched or shrunk until it fits the pool.
 * An owner with few samples follows the others. */
static void stretch_times(struct estimator *estimator)
{
    double missing = 0, read = 0;
    add_up_times(estimator);
    vector_for_each (owner, &estimator->parts) {
        missing += is_well_sampled(owner) ? owner->group.pooled - owner->group.self : 0;
        read += is_well_sampled(owner) ? owner->group.with_probes : 0;
    }
    vector_for_each (part, &estimator->parts) {
        const struct part *const owner = part->owner;
        const double stretch =
            owner && is_well_sampled(owner)
                ? ratio(owner->group.pooled - owner->group.self, owner->group.with_probes)
                : fmax(fmin(ratio(missing, read), 0), -MOST_STRETCH);
        part->self =
            fmax(part->self + fmin(stretch, MOST_STRETCH) * with_probes(estimator, part), 0);
    }
}

/* No estimate exceeds what was measured, and what is left of a pool goes back to its holders. */
static void place_times(struct estimator *estimator)
{
    add_up_times(estimator);
    vector_for_each (part, &estimator->parts) {
        const struct part *const owner = part->owner;
        if (owner)
            part->self = part->self * fmin(ratio(owner->group.pooled, owner->group.self), 1) +
                         fmax(owner->group.pooled - owner->group.self, 0) *
                             ratio(part->unexplained, owner->group.unexplained);
        part->node->self = to_ticks((double)part->node->self + part->self);
    }
}

static bool is_recursive(const struct part *part)
{
    const struct part *above = part->parent;
    for (int i = 0; above && i < CONTEXT_DEPTH_LIMIT; i++, above = above->parent)
        if (above->function == part->function)
            return true;
    return false;
}

/* The records' own sums of inclusive time serve when the tree cannot. */
static void add_inclusive_times(struct estimator *estimator)
{
    for (struct part *part = &vector_last(&estimator->parts); part > estimator->parts.items;
         part--) {
        struct light_function *const function = part->function;
        if (!function)
            continue;
        const double mean = fmin(ratio((double)function->record->inclusive, function->timed_calls),
                                 short_call(&estimator->state));
        const double unmeasured = fmax(part->self + part->below - part->pooled, 0);
        if (part->parent)
            part->parent->below += unmeasured;
        if (!is_recursive(part))
            function->record->inclusive =
                to_ticks((double)function->record->inclusive +
                         (part->parent ? unmeasured : fmax(part->calls * mean, part->self)));
    }
}

void harvest_estimate(struct harvest *harvest)
{
    if (!harvest->records.count)
        return;
    AUTO_FREE struct light_function *functions =
        memory_zeroed(harvest->records.count, sizeof *functions);
    struct estimator estimator = {harvest, .functions = functions};
    struct block_node root = {0};
    counters_read(harvest->file, harvest->block, LIGHT_STATE, &estimator.state,
                  sizeof estimator.state);
    harvest->tree->doubtful += to_ticks((double)estimator.state.doubtful);
    collect_parts(&estimator, &root);
    fit_calls(&estimator);
    place_calls(&estimator);
    take_off_unplaced(&estimator);
    add_own_times(&estimator);
    stretch_times(&estimator);
    place_times(&estimator);
    add_inclusive_times(&estimator);
    for (size_t i = 0; i < harvest->records.count; i++) {
        struct harvested_record *const record = &harvest->records.items[i];
        record->node.untimed -= functions[i].placed;
        call_tree_record(harvest->tree, record->counter)->estimated += functions[i].placed;
    }
    vector_deinit(&estimator.parts);
}
