#include "profile/heap/reshape.h"

#include "profile/columns_and_labels.h"
#include "profile/heap/frames.h"
#include "profile/heap/heap_profile.h"
#include "profile/heap_keys.h"
#include "profile/merge.h"

#include <inttypes.h>
#include <math.h>

struct error *heap_require_steps(const struct profile *profile, const char *wish)
{
    if (profile->heap.steps.count)
        return NULL;
    return error_remedy(error_new("the profile has no heap over time, which %s needs", wish),
                        "A sum of runs has none, and nor has a file that another tool rewrote.");
}

/* The steps before `first` become one, in which nothing counts as allocated. */
static void keep_steps(struct heap_history *history, size_t first, size_t last)
{
    struct heap_history part = {.processes = history->processes};
    const struct heap_change *change = history->changes.items;
    size_t left = history->changes.count;
    for (size_t step = 0; step <= last; step++) {
        for (; left && change->step == step; change++, left--) {
            struct heap_amounts amounts = change->amounts;
            if (step < first)
                amounts.allocated_objects = amounts.allocated_bytes = 0;
            heap_history_add(&part, change->stack, change->labels, amounts);
        }
        struct heap_step kept = history->steps.items[step];
        if (step < first)
            kept.highest_bytes = 0;
        if (step + 1 >= first)
            heap_history_end_step(&part, kept);
    }
    heap_history_forget_steps(history);
    *history = part;
}

static size_t find_fullest_step(const struct heap_history *history)
{
    double changes[HEAP_MOST_STEPS] = {0}, held = 0, most = 0;
    vector_for_each (change, &history->changes)
        changes[change->step] += change->amounts.held_bytes;
    size_t fullest = 0;
    for (size_t step = 0; step < history->steps.count; step++) {
        held += changes[step];
        fullest = held > most ? step : fullest;
        most = fmax(most, held);
    }
    return fullest;
}

static void set_value(struct profile *profile, size_t sample, enum heap_metric metric, double value)
{
    size_t column = 0;
    if (heap_profile_column(profile, metric, &column))
        profile_sample_values(profile, sample)[column] = llround(fmax(value, 0));
}

/* A peak outside the range gives way to the fullest end of a step. */
static void count_changes(struct profile *profile, bool keeps_peak)
{
    const struct heap_history *const history = &profile->heap;
    const size_t fullest = find_fullest_step(history), count = profile->samples.count;
    AUTO_FREE struct heap_amounts *sums = memory_zeroed(count + 1, sizeof *sums);
    AUTO_FREE double *peaks = memory_zeroed(count + 1, sizeof *peaks);
    CLEANUP(map_deinit) struct map index = heap_profile_index_samples(profile);
    vector_for_each (change, &history->changes) {
        const size_t link = heap_profile_find_sample(&index, change);
        heap_amounts_add(&sums[link], change->amounts);
        peaks[link] += change->step <= fullest ? change->amounts.held_bytes : 0;
    }
    for (size_t i = 0; i < count; i++) {
        set_value(profile, i, HEAP_ALLOC_OBJECTS, sums[i + 1].allocated_objects);
        set_value(profile, i, HEAP_ALLOC_SPACE, sums[i + 1].allocated_bytes);
        set_value(profile, i, HEAP_INUSE_OBJECTS, sums[i + 1].held_objects);
        set_value(profile, i, HEAP_INUSE_SPACE, sums[i + 1].held_bytes);
        set_value(profile, i, HEAP_MMAP_ALLOC_SPACE, 0);
        set_value(profile, i, HEAP_MMAP_INUSE_SPACE, 0);
        if (!keeps_peak)
            set_value(profile, i, HEAP_PEAK_SPACE, peaks[i + 1]);
    }
    if (!keeps_peak)
        profile_set_property(profile, PROPERTY_PEAK_NS, "%" PRIu64,
                             history->steps.items[fullest].end_ns);
}

/* What is known only of a process's whole life is forgotten. */
static void clip_processes(struct heap_history *history, uint64_t from_ns, uint64_t to_ns,
                           const char *no_ending)
{
    size_t kept = 0;
    vector_for_each (process, &history->processes) {
        if (process->start_ns > to_ns || (*process->ending && process->end_ns < from_ns))
            continue;
        if (process->start_ns < from_ns || process->end_ns > to_ns)
            process->peak_bytes = process->peak_resident = 0;
        if (process->end_ns > to_ns) {
            process->end_ns = to_ns;
            process->ending = no_ending;
            process->last_resident = history->processes.count == 1
                                         ? vector_last(&history->steps).resident
                                         : (struct heap_resident){0};
        }
        history->processes.items[kept++] = *process;
    }
    history->processes.count = kept;
}

static bool has_value(const struct profile *profile, size_t sample, void *context)
{
    const struct map *const changed = context;
    const struct profile_sample row = profile->samples.items[sample];
    const struct map_entry *const entry = map_find(changed, map_pair(row.stack, row.labels));
    int64_t any = 0;
    for (size_t column = 0; column < profile->value_types.count; column++)
        any |= profile_sample_values(profile, sample)[column];
    return any || entry;
}

/* One that held something at the start and freed it has no value, but is part of the course. */
static void drop_idle_samples(struct profile **profile)
{
    struct heap_history *const history = &(*profile)->heap;
    CLEANUP(map_deinit) struct map changed = {0};
    size_t kept = 0;
    vector_for_each (change, &history->changes) {
        if (fabs(change->amounts.held_bytes) < 0.5 && change->amounts.allocated_objects < 0.5 &&
            fabs(change->amounts.held_objects) < 0.5 && change->amounts.allocated_bytes < 0.5)
            continue;
        map_insert(&changed, map_pair(change->stack, change->labels));
        history->changes.items[kept++] = *change;
    }
    history->changes.count = kept;
    profile_keep_only(profile, &(struct merge_options){.keep = has_value, .context = &changed});
}

void heap_cut(struct profile **whole, uint64_t from_ns, uint64_t to_ns)
{
    struct profile *const profile = *whole;
    const struct heap_step *const steps = profile->heap.steps.items;
    const size_t count = profile->heap.steps.count;
    const uint64_t begun_ns = profile_property_number(profile, PROPERTY_FROM_NS);
    size_t first = 0;
    while (first + 1 < count && steps[first].end_ns <= MAX(from_ns, begun_ns))
        first++;
    size_t last = first;
    while (last + 1 < count && steps[last].end_ns < to_ns)
        last++;
    to_ns = steps[last].end_ns;
    from_ns = first ? steps[first - 1].end_ns : MIN(begun_ns, to_ns);
    const uint64_t peak_ns = profile_property_number(profile, PROPERTY_PEAK_NS);
    size_t mapped = 0;
    if (heap_profile_column(profile, HEAP_MMAP_ALLOC_SPACE, &mapped) &&
        profile_total(profile, mapped))
        profile_warn(profile, "The program's own mappings have no times, so they are left out.");
    keep_steps(&profile->heap, first, last);
    count_changes(profile, peak_ns >= from_ns && peak_ns <= to_ns);
    clip_processes(&profile->heap, from_ns, last + 1 < count ? to_ns : UINT64_MAX,
                   profile_string(profile, ""));
    profile->duration_ns = (int64_t)(to_ns - from_ns);
    profile_set_property(profile, PROPERTY_FROM_NS, "%" PRIu64, from_ns);
    if (last + 1 < count)
        profile_set_property(profile, PROPERTY_ENDS_EARLY, "1");
    drop_idle_samples(whole);
}

/* `inlined` maps a location and a line's index to the location that has the lines from there. */
static uint32_t stack_from(struct profile *profile, struct map *inlined, struct heap_frame frame)
{
    if (!frame.index)
        return frame.stack;
    const struct profile_stack stack = profile->stacks.items[frame.stack];
    struct map_entry *const known = map_insert(inlined, map_pair(stack.location, frame.index));
    if (!known->value) {
        const struct profile_location whole = profile->locations.items[stack.location];
        known->value = profile_add_location(profile, whole.mapping, whole.address);
        profile_set_lines(profile, (uint32_t)known->value, whole.lines + frame.index,
                          whole.line_count - frame.index);
    }
    return profile_intern_stack(profile, stack.caller, (uint32_t)known->value);
}

void heap_trim_wrappers(struct profile **profile)
{
    CLEANUP(heap_frames_deinit) struct heap_frames frames;
    CLEANUP(map_deinit) struct map inlined = {0};
    heap_frames_init(&frames, *profile);
    heap_history_forget_steps(&(*profile)->heap);
    vector_for_each (sample, &(*profile)->samples)
        sample->stack = stack_from(*profile, &inlined, frames.owners[sample->stack]);
    profile_keep_only(profile, NULL); /* which joins the samples that are now alike */
}
