#include "profile/heap/heap_profile.h"

#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "profile/heap_keys.h"

#include <math.h>

static const struct profile_value_type METRICS[HEAP_METRIC_COUNT] = {
    [HEAP_ALLOC_OBJECTS] = {VALUE_ALLOC_OBJECTS, "count"},
    [HEAP_ALLOC_SPACE] = {VALUE_ALLOC_SPACE, "bytes"},
    [HEAP_INUSE_OBJECTS] = {VALUE_INUSE_OBJECTS, "count"},
    [HEAP_INUSE_SPACE] = {VALUE_INUSE_SPACE, "bytes"},
    [HEAP_PEAK_SPACE] = {VALUE_PEAK_SPACE, "bytes"},
    [HEAP_MMAP_ALLOC_SPACE] = {VALUE_MMAP_ALLOC_SPACE, "bytes"},
    [HEAP_MMAP_INUSE_SPACE] = {VALUE_MMAP_INUSE_SPACE, "bytes"},
};

static void add_columns(struct profile *profile, enum heap_metric first, enum heap_metric last)
{
    size_t column = 0;
    for (enum heap_metric metric = first; metric <= last; metric++)
        if (!heap_profile_column(profile, metric, &column))
            profile_add_value_type(profile, METRICS[metric].name, METRICS[metric].unit);
}

void heap_profile_add_mapped_columns(struct profile *profile)
{
    add_columns(profile, HEAP_MMAP_ALLOC_SPACE, HEAP_MMAP_INUSE_SPACE);
}

void heap_profile_begin(struct profile *profile, uint64_t every)
{
    add_columns(profile, HEAP_ALLOC_OBJECTS, HEAP_PEAK_SPACE);
    profile->default_value = HEAP_INUSE_SPACE;
    profile->period = (int64_t)every;
    profile->period_type = (struct profile_value_type){profile_string(profile, "space"),
                                                       profile_string(profile, "bytes")};
}

enum { MOST_LABELS = 5 };

static size_t list_owner(const struct heap_owner *owner, struct profile_label *labels)
{
    size_t count = 0;
    labels[count++] = (struct profile_label){LABEL_PID, .number = owner->pid};
    if (owner->process && *owner->process)
        labels[count++] = (struct profile_label){LABEL_PROCESS, owner->process};
    if (owner->thread && *owner->thread)
        labels[count++] = (struct profile_label){LABEL_THREAD, owner->thread};
    return count;
}

uint32_t heap_profile_labels(struct profile *profile, const struct heap_owner *owner, uint64_t size,
                             uint64_t every)
{
    struct profile_label labels[MOST_LABELS];
    size_t count = list_owner(owner, labels);
    labels[count++] =
        (struct profile_label){LABEL_SIZE_CLASS, NULL, (int64_t)heap_size_class(size), "bytes"};
    labels[count++] = (struct profile_label){LABEL_EVERY, NULL, (int64_t)every, "bytes"};
    return profile_intern_labels(profile, labels, count);
}

void heap_profile_add(struct profile *profile, uint32_t stack, uint32_t labels,
                      struct heap_amounts amounts, double peak_bytes)
{
    int64_t *const values = profile_intern_sample(profile, stack, labels);
    values[HEAP_ALLOC_OBJECTS] += llround(amounts.allocated_objects);
    values[HEAP_ALLOC_SPACE] += llround(amounts.allocated_bytes);
    values[HEAP_INUSE_OBJECTS] += llround(amounts.held_objects);
    values[HEAP_INUSE_SPACE] += llround(amounts.held_bytes);
    values[HEAP_PEAK_SPACE] += llround(peak_bytes);
}

void heap_profile_add_mapped(struct profile *profile, uint32_t stack,
                             const struct heap_owner *owner, uint64_t mapped, uint64_t held)
{
    heap_profile_add_mapped_columns(profile);
    struct profile_label labels[MOST_LABELS];
    const uint32_t set = profile_intern_labels(profile, labels, list_owner(owner, labels));
    int64_t *const values = profile_intern_sample(profile, stack, set);
    values[HEAP_MMAP_ALLOC_SPACE] += (int64_t)mapped;
    values[HEAP_MMAP_INUSE_SPACE] += (int64_t)held;
}

const char *heap_metric_name(enum heap_metric metric)
{
    return METRICS[metric].name;
}

bool heap_profile_column(const struct profile *profile, enum heap_metric metric, size_t *out)
{
    return profile_find_value_type(profile, METRICS[metric].name, out);
}

bool heap_profile_is(const struct profile *profile)
{
    if (!text_equal(profile_tool(profile), TOOL_HEAP))
        return false;
    size_t column = 0;
    for (enum heap_metric metric = 0; metric <= HEAP_PEAK_SPACE; metric++)
        if (!heap_profile_column(profile, metric, &column))
            return false;
    return true;
}

/* A fork's child has earlier blocks too, but those were seen in its parent. */
bool heap_profile_began_unseen(const struct profile *profile)
{
    const struct heap_history *const history = &profile->heap;
    CLEANUP(map_deinit) struct map pids = {0};
    vector_for_each (process, &history->processes)
        map_insert(&pids, (uint32_t)process->pid);
    vector_for_each (process, &history->processes)
        if (process->has_earlier_blocks && !map_find(&pids, (uint32_t)process->parent_pid))
            return true;
    return false;
}

bool heap_profile_has_losses(const struct profile *profile)
{
    vector_for_each (property, &profile->properties)
        if (text_starts_with(property->key, PROPERTY_LOST_PREFIX) &&
            !text_equal(property->value, "0"))
            return heap_profile_is(profile);
    return false;
}

struct map heap_profile_index_samples(const struct profile *profile)
{
    struct map index = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample sample = profile->samples.items[i];
        map_insert(&index, map_pair(sample.stack, sample.labels))->value = i + 1;
    }
    return index;
}

size_t heap_profile_find_sample(const struct map *index, const struct heap_change *change)
{
    const struct map_entry *const entry = map_find(index, map_pair(change->stack, change->labels));
    return entry ? entry->value : 0;
}
