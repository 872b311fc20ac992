#include "profile/timeline/reshape.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "profile/keys.h"
#include "profile/merge.h"
#include "profile/timeline/blame.h"
#include "profile/timeline/thinning.h"
#include "profile/wait_keys.h"

#include <inttypes.h>
#include <math.h>

struct error *timeline_require(const struct profile *profile, const char *wish)
{
    if (profile->timeline.resolution_ns)
        return NULL;
    return error_remedy(error_new("the profile has no timeline, which %s needs", wish),
                        text_equal(profile_tool(profile), "sample")
                            ? "An earlier profkit saved it, or another tool has rewritten it: "
                              "sample again."
                            : "Only 'sample' and 'dapptrace' record one.");
}

struct error *timeline_require_samples(const struct profile *profile, const char *wish)
{
    if (!profile->timeline.is_of_calls)
        return timeline_require(profile, wish);
    return error_remedy(
        error_new("%s does not apply to a trace, which has no samples", wish),
        "Its sums are of the whole run. --html and '--format trace' show when its calls were.");
}

static bool has_value(const struct profile *profile, size_t sample, void *context)
{
    (void)context;
    return profile_sample_values(profile, sample)[0] != 0;
}

/* How much the samples vary by chance depends on that. An event that is longer than a few
 * resolutions was watched, or seen many times. */
static void record_event_size(struct profile *profile, const struct tracks *tracks)
{
    const double longest_ns = 8 * (double)profile->timeline.resolution_ns;
    double sum = 0, weighted = 0;
    vector_for_each (event, &profile->timeline.events) {
        if (!tracks_shows(tracks, event) || event->is_unbroken)
            continue;
        sum += event->amount_ns;
        weighted +=
            event->amount_ns * (event->amount_ns * fmin(longest_ns / (double)event->span_ns, 1));
    }
    profile_set_property(profile, PROPERTY_EVENT_NS, "%.0f", sum > 0 ? weighted / sum : 0);
}

/* Makes the samples the sums of the events that show. Each state's remainders are carried on, as
 * they are in a run. html/page/range.js counts in the same way. */
static void count_events(struct profile **whole)
{
    struct profile *const profile = *whole;
    const size_t columns = profile->value_types.count;
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    record_event_size(profile, &tracks);
    AUTO_VECTOR(double) amounts_ns = {0};
    vector_for_each (event, &profile->timeline.events) {
        if (!tracks_shows(&tracks, event))
            continue;
        const int64_t *const values = profile_intern_sample(profile, event->stack, event->labels);
        vector_resize(&amounts_ns, profile->samples.count);
        amounts_ns.items[(size_t)(values - profile->values.items) / columns] += event->amount_ns;
    }
    vector_resize(&amounts_ns, profile->samples.count);
    const int64_t period = MAX(profile->period, 1);
    double carries[TRACK_STATE_COUNT] = {0.5, 0.5, 0.5};
    int64_t room = (int64_t)TIMELINE_LATEST_NS / period;
    for (size_t i = 0; i < profile->samples.count; i++) {
        double *const carry = &carries[tracks.facts[profile->samples.items[i].labels].state];
        const double samples = *carry + amounts_ns.items[i] / (double)period;
        const int64_t count = MIN((int64_t)fmin(samples, (double)room), room);
        *carry = samples - floor(samples);
        room -= count;
        for (size_t column = 0; column < columns; column++)
            profile_sample_values(profile, i)[column] =
                text_equal(profile->value_types.items[column].name, VALUE_SAMPLES) ? count
                                                                                   : count * period;
    }
    profile_keep_only(whole, &(struct merge_options){.keep = has_value, .with_timeline = true});
}

void timeline_cut(struct profile **profile, uint64_t from_ns, uint64_t to_ns)
{
    const uint64_t begun_ns = profile_property_number(*profile, PROPERTY_FROM_NS);
    const uint64_t ended_ns = begun_ns + (uint64_t)MAX((*profile)->duration_ns, 0);
    from_ns = MAX(from_ns, begun_ns);
    to_ns = MAX(MIN(to_ns, ended_ns), from_ns);
    timeline_clip(&(*profile)->timeline, from_ns, to_ns);
    /* The processes of a repeated command stand for all its runs. */
    if (profile_runs(*profile) == 1)
        timeline_clip_processes(&(*profile)->timeline, from_ns, to_ns);
    count_events(profile);
    (*profile)->duration_ns = (int64_t)(to_ns - from_ns);
    profile_set_property(*profile, PROPERTY_FROM_NS, "%" PRIu64, from_ns);
    if (to_ns < ended_ns)
        profile_set_property(*profile, PROPERTY_ENDS_EARLY, "1");
}

/* The labels of a holder's event, as those of an ordinary sample. */
static uint32_t without_hold(struct profile *profile, struct map *known, uint32_t labels)
{
    struct map_entry *const entry = map_insert(known, labels);
    if (!entry->value) {
        AUTO_VECTOR(struct profile_label) kept = {0};
        vector_for_each (label, &profile->label_sets.items[labels])
            if (!text_equal(label->key, LABEL_HOLDS))
                vector_push(&kept, *label);
        entry->value = 1 + profile_intern_labels(profile, kept.items, kept.count);
    }
    return (uint32_t)entry->value - 1;
}

static uint32_t marker_stack(struct profile *profile, const char *marker)
{
    return profile_intern_stack(profile, 0, profile_intern_marker(profile, marker));
}

/* What no holder explains stays with the waiters, at the times of their waits. */
static void add_unknown(struct profile *profile, const struct tracks *tracks, uint32_t object,
                        struct blame *blame)
{
    const struct event_list *const waits = &tracks->objects.items[object].waits;
    double waited_ns = 0;
    vector_for_each (wait, waits)
        waited_ns += (*wait)->is_left_out ? 0 : (*wait)->amount_ns;
    vector_for_each (wait, waits) {
        if ((*wait)->is_left_out || blame->unknown_ns <= 0 || waited_ns <= 0)
            continue;
        struct timed_event part = **wait;
        part.stack = marker_stack(profile, wait_kind_has_owner(tracks_facts(tracks, *wait)->kind)
                                               ? MARKER_HOLDER_UNKNOWN
                                               : MARKER_NO_OWNER);
        part.amount_ns = (float)(part.amount_ns / waited_ns * blame->unknown_ns);
        vector_push(&blame->parts, part);
    }
    blame->unknown_ns = 0;
}

static void turn_events_to_holders(struct profile *profile)
{
    CLEANUP(blame_deinit) struct blame blame = {0};
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    AUTO_FREE double *waited_ns = blame_waited_ns(&tracks);
    for (uint32_t object = 1; object < tracks.objects.count; object++) {
        if (waited_ns[object] > 0) {
            blame_add(&blame, &tracks, object, waited_ns[object]);
            add_unknown(profile, &tracks, object, &blame);
        }
    }
    CLEANUP(map_deinit) struct map labels = {0};
    profile->timeline.events.count = 0;
    vector_for_each (part, &blame.parts) {
        part->stack = part->stack ?: marker_stack(profile, MARKER_STACK_UNKNOWN);
        part->labels = without_hold(profile, &labels, part->labels);
        part->is_unbroken = false;
        part->amount_ns = fminf(part->amount_ns, (float)TIMELINE_LATEST_NS);
        vector_push(&profile->timeline.events, *part);
    }
}

void timeline_turn_to_holders(struct profile **profile)
{
    turn_events_to_holders(*profile);
    profile_set_property(*profile, PROPERTY_HOLDERS, "1");
    timeline_fit(*profile);
    count_events(profile);
}

/* It may have taken another name, or another title, between two runs. */
static bool is_same_process(const struct timed_process *known, const struct timed_process *later)
{
    return later->start_ns < 0 && (text_equal(known->name, later->name) ||
                                   (*known->command && text_equal(known->command, later->command)));
}

/* A process that was attached to twice is one. */
static void join_known_processes(struct profile *sum, struct timeline *next)
{
    CLEANUP(map_deinit) struct map living = {0};
    vector_for_each (process, &sum->timeline.processes)
        if (process->end_ns == TIMELINE_NEVER)
            map_insert(&living, (uint32_t)process->pid)->pointer = process;
    size_t kept = 0;
    vector_for_each (process, &next->processes) {
        struct timed_process *const known = map_pointer(&living, (uint32_t)process->pid);
        if (!known || !is_same_process(known, process)) {
            next->processes.items[kept++] = *process;
            continue;
        }
        known->end_ns = process->end_ns;
        known->status = process->status;
        if (*process->title)
            known->title = profile_string(sum, process->title);
    }
    next->processes.count = kept;
}

void timeline_line_up(struct profile *sum, struct profile *next)
{
    if (!sum->timeline.resolution_ns || !next->timeline.resolution_ns) {
        timeline_deinit(&sum->timeline);
        timeline_deinit(&next->timeline);
    }
    const uint64_t end_ns =
        profile_property_number(sum, PROPERTY_FROM_NS) + (uint64_t)MAX(sum->duration_ns, 0);
    timeline_delay(&next->timeline,
                   time_between(profile_property_number(next, PROPERTY_FROM_NS), end_ns));
    join_known_processes(sum, &next->timeline);
}

void timeline_fit(struct profile *sum)
{
    CLEANUP(thinning_deinit) struct thinning thinning = {&sum->timeline};
    AUTO_TRACKS tracks;
    tracks_init(&tracks, sum);
    const uint32_t first_hold = (uint32_t)tracks.threads.count * TRACK_STATE_COUNT;
    for (size_t id = 0; id < sum->label_sets.count; id++) {
        const struct label_facts *const facts = &tracks.facts[id];
        vector_push(&thinning.lane_of_labels,
                    facts->held ? first_hold + facts->held
                                : facts->thread * TRACK_STATE_COUNT + facts->state);
    }
    vector_resize(&thinning.lanes, first_hold + tracks.objects.count);
    if (sum->timeline.resolution_ns && !sum->timeline.is_of_calls)
        thinning_enforce(&thinning);
    timeline_settle(&sum->timeline);
}

void timeline_forget_arguments(struct profile *profile)
{
    vector_for_each (process, &profile->timeline.processes)
        process->command = process->title = profile_string(profile, "");
    vector_for_each (process, &profile->heap.processes)
        process->command = profile_string(profile, "");
}
