#include "profile/heap/sites.h"

#include "profile/heap/sampling.h"

void heap_sum_add(struct heap_sum *sum, const struct heap_sum *more)
{
    for (enum heap_metric metric = 0; metric < HEAP_METRIC_COUNT; metric++) {
        sum->values[metric] += more->values[metric];
        sum->variances[metric] += more->variances[metric];
    }
}

static uint32_t intern_site(struct heap_sites *sites, struct id_table *index, uint32_t stack)
{
    const struct heap_place place = heap_frame_place(&sites->frames, sites->frames.owners[stack]);
    const uint64_t hash = heap_place_hash(place);
    id_table_for_each (id, index, hash)
        if (heap_place_compare(&sites->frames, sites->list.items[id].place, place) == 0)
            return id;
    const uint32_t id = (uint32_t)sites->list.count;
    vector_push(&sites->list, {place});
    id_table_add(index, hash, id);
    return id;
}

static void add_samples(struct heap_sites *sites)
{
    const struct profile *const profile = sites->profile;
    struct heap_sampling samplings[HEAP_METRIC_COUNT] = {0};
    size_t column = 0;
    for (enum heap_metric metric = 0; metric < HEAP_METRIC_COUNT; metric++)
        if (heap_profile_column(profile, metric, &column))
            heap_sampling_init(&samplings[metric], profile, column);
    CLEANUP(id_table_deinit) struct id_table index = {0};
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample sample = profile->samples.items[i];
        struct heap_sum own = {0};
        for (enum heap_metric metric = 0; metric < HEAP_METRIC_COUNT; metric++) {
            if (!samplings[metric].profile)
                continue;
            own.values[metric] = profile_sample_values(profile, i)[samplings[metric].column];
            own.variances[metric] = heap_sampling_estimate(&samplings[metric], i).variance;
        }
        sites->of_stack[sample.stack] = intern_site(sites, &index, sample.stack);
        struct heap_site *const site = &sites->list.items[sites->of_stack[sample.stack]];
        heap_sum_add(&site->sum, &own);
        heap_sum_add(&sites->of_labels[sample.labels], &own);
        heap_sum_add(&sites->total, &own);
        sites->next_sample[i + 1] = site->first_sample;
        site->first_sample = i + 1;
    }
}

void heap_sites_init(struct heap_sites *sites, const struct profile *profile)
{
    const struct heap_history *const history = &profile->heap;
    *sites = (struct heap_sites){
        profile, .of_labels = memory_zeroed(profile->label_sets.count, sizeof(struct heap_sum)),
        .of_stack = memory_zeroed(profile->stacks.count, sizeof(uint32_t)),
        .next_sample = memory_zeroed(profile->samples.count + 1, sizeof(uint32_t)),
        .next_change = memory_zeroed(history->changes.count + 1, sizeof(uint32_t))};
    heap_frames_init(&sites->frames, profile);
    heap_frames_pass_helpers(&sites->frames);
    vector_resize(&sites->list, 1);
    add_samples(sites);
    for (uint32_t link = (uint32_t)history->changes.count; link; link--) {
        const struct heap_change *const change = &history->changes.items[link - 1];
        struct heap_site *const site = &sites->list.items[sites->of_stack[change->stack]];
        if (change->step >= history->steps.count)
            continue;
        sites->next_change[link] = site->first_change;
        site->first_change = link;
    }
}

void heap_sites_deinit(struct heap_sites *sites)
{
    heap_frames_deinit(&sites->frames);
    vector_deinit(&sites->list);
    free(sites->of_labels);
    free(sites->of_stack);
    free(sites->next_sample);
    free(sites->next_change);
}

struct ranking {
    const struct heap_sites *sites;
    enum heap_metric metric, alternative; /* the larger of the two counts */
};

static int64_t weight_of(const struct ranking *ranking, const struct heap_site *site)
{
    return MAX(site->sum.values[ranking->metric], site->sum.values[ranking->alternative]);
}

static int compare_sites(const void *left, const void *right, void *context)
{
    const struct ranking *const ranking = context;
    const struct heap_site *const a = &ranking->sites->list.items[*(const uint32_t *)left];
    const struct heap_site *const b = &ranking->sites->list.items[*(const uint32_t *)right];
    return COMPARE(weight_of(ranking, b), weight_of(ranking, a))
               ?: COMPARE(b->sum.values[HEAP_ALLOC_SPACE], a->sum.values[HEAP_ALLOC_SPACE])
               ?: heap_place_compare(&ranking->sites->frames, a->place, b->place);
}

static uint32_t *rank(struct ranking ranking, bool takes_all)
{
    const struct heap_sites *const sites = ranking.sites;
    uint32_t *const order = memory_zeroed(sites->list.count, sizeof *order);
    size_t count = 0;
    for (uint32_t id = 1; id < sites->list.count; id++)
        if (takes_all || weight_of(&ranking, &sites->list.items[id]))
            order[count++] = id;
    qsort_r(order, count, sizeof *order, compare_sites, &ranking);
    return order;
}

uint32_t *heap_sites_rank(const struct heap_sites *sites, enum heap_metric metric)
{
    return rank((struct ranking){sites, metric, metric}, false);
}

uint32_t *heap_sites_rank_by_holding(const struct heap_sites *sites)
{
    return rank((struct ranking){sites, HEAP_INUSE_SPACE, HEAP_PEAK_SPACE}, true);
}
