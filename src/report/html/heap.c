/* A heap's sites and their course, as the page's data. */
#include "profile/heap/course.h"
#include "profile/heap/sampling.h"
#include "profile/heap_keys.h"
#include "report/heap/summary.h"
#include "report/html/page.h"

enum { MOST_TRENDS = 1000 };

static void write_summary(struct json *json, const struct heap_sites *sites)
{
    CLEANUP(facts_deinit) struct facts facts = {0};
    heap_add_totals(&facts, sites);
    heap_add_other_memory(&facts, sites);
    json_open(json, "summary", '[');
    vector_for_each (fact, &facts) {
        json_open(json, NULL, '[');
        json_text(json, NULL, fact->label);
        json_text(json, NULL, fact->text);
        json_close(json, ']');
    }
    json_close(json, ']');
    AUTO_FREE char *growth = heap_describe_growth(sites);
    json_text(json, "growth", growth ?: "");
}

/* The page has a frame for each line of a location, the innermost last. */
static uint32_t page_site(const struct heap_sites *sites, const struct html_frames *frames,
                          uint32_t id)
{
    const uint32_t sample = sites->list.items[id].first_sample - 1;
    const struct heap_frame owner =
        sites->frames.owners[sites->profile->samples.items[sample].stack];
    uint32_t frame = frames->frame_of_stack[owner.stack];
    for (uint32_t i = 0; i < owner.index; i++)
        frame = frames->frames.items[frame].caller;
    return frames->frames.items[frame].location;
}

static void write_trends(struct json *json, const struct heap_sites *sites)
{
    AUTO_FREE uint32_t *order = heap_sites_rank_by_holding(sites);
    json_open(json, "trends", '[');
    for (size_t i = 0; sites->profile->heap.steps.count && order[i] && i < MOST_TRENDS; i++) {
        struct heap_course course;
        heap_course_of(sites, order[i], &course);
        json_open(json, NULL, '[');
        json_integer(json, NULL, order[i]);
        json_text(json, NULL, heap_trend_name(course.trend));
        json_close(json, ']');
    }
    json_close(json, ']');
}

static void write_variances(struct json *json, const struct profile *profile)
{
    json_open(json, "variances", '[');
    for (size_t column = 0; column < profile->value_types.count; column++) {
        struct heap_sampling sampling;
        const bool is_sampled =
            heap_sampling_init(&sampling, profile, column) && !heap_sampling_is_exact(&sampling);
        json_open(json, NULL, '[');
        for (size_t i = 0; is_sampled && i < profile->samples.count; i++)
            json_real(json, NULL, round(heap_sampling_estimate(&sampling, i).variance));
        json_close(json, ']');
    }
    json_close(json, ']');
}

struct page_change {
    uint32_t step, sample;
    double bytes;
};

static void write_steps(struct json *json, const struct profile *profile)
{
    const struct heap_history *const history = &profile->heap;
    const struct heap_step *const steps = history->steps.items;
    json_open(json, "steps", '{');
    json_integers(json, "end", 0, history->steps.count, steps[i].end_ns);
    json_integers(json, "highest", 0, history->steps.count, steps[i].highest_bytes);
    json_integers(json, "resident", 0, history->steps.count, steps[i].resident.total);
    json_close(json, '}');
    CLEANUP(map_deinit) struct map index = heap_profile_index_samples(profile);
    AUTO_VECTOR(struct page_change) changes = {0};
    vector_for_each (change, &history->changes) {
        const size_t link = heap_profile_find_sample(&index, change);
        if (link && change->step < history->steps.count && fabs(change->amounts.held_bytes) >= 0.5)
            vector_push(&changes,
                        {change->step, (uint32_t)link - 1, round(change->amounts.held_bytes)});
    }
    json_open(json, "changes", '{');
    json_integers(json, "step", 0, changes.count, changes.items[i].step);
    json_integers(json, "sample", 0, changes.count, changes.items[i].sample);
    json_integers(json, "bytes", 0, changes.count, changes.items[i].bytes);
    json_close(json, '}');
}

void html_write_heap(struct json *json, const struct profile *profile,
                     const struct html_frames *frames)
{
    AUTO_HEAP_SITES sites;
    heap_sites_init(&sites, profile);
    json_open(json, "heap", '{');
    json_integer(json, "from", (int64_t)profile_property_number(profile, PROPERTY_FROM_NS));
    json_integer(json, "peakTime", (int64_t)profile_property_number(profile, PROPERTY_PEAK_NS));
    write_summary(json, &sites);
    json_integers(json, "ownerOf", 0, profile->samples.count,
                  sites.of_stack[profile->samples.items[i].stack]);
    json_integers(json, "sites", 0, sites.list.count,
                  i ? page_site(&sites, frames, (uint32_t)i) : 0);
    write_trends(json, &sites);
    write_variances(json, profile);
    write_steps(json, profile);
    json_close(json, '}');
}
