#include "profile/profile.h"

#include "base/hash.h"
#include "base/text.h"
#include "profile/keys.h"

struct profile *profile_create(void)
{
    struct profile *const profile = memory_zeroed(1, sizeof *profile);
    const char *const empty = profile_string(profile, "");
    profile->period_type = (struct profile_value_type){empty, empty};
    profile_add_mapping(profile, &(struct profile_mapping){0});
    vector_push(&profile->functions, {.name = empty, .system_name = empty, .file = empty});
    vector_resize(&profile->locations, 1);
    vector_resize(&profile->stacks, 1);
    vector_resize(&profile->label_sets, 1);
    return profile;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    vector_deinit(&profile->value_types);
    vector_deinit(&profile->mappings);
    vector_deinit(&profile->functions);
    vector_deinit(&profile->locations);
    vector_deinit(&profile->stacks);
    vector_deinit(&profile->label_sets);
    vector_deinit(&profile->samples);
    vector_deinit(&profile->values);
    vector_deinit(&profile->properties);
    timeline_deinit(&profile->timeline);
    latency_deinit(&profile->latency);
    heap_history_deinit(&profile->heap);
    string_pool_deinit(&profile->strings);
    arena_deinit(&profile->arena);
    id_table_deinit(&profile->function_index);
    id_table_deinit(&profile->stack_index);
    id_table_deinit(&profile->label_index);
    id_table_deinit(&profile->sample_index);
    map_deinit(&profile->markers);
    free(profile);
}

const char *profile_string(struct profile *profile, const char *text)
{
    return string_pool_intern(&profile->strings, text);
}

size_t profile_add_value_type(struct profile *profile, const char *name, const char *unit)
{
    vector_push(&profile->value_types,
                {profile_string(profile, name), profile_string(profile, unit)});
    const size_t column = profile->value_types.count - 1;
    vector_resize(&profile->values, profile->samples.count * (column + 1));
    for (size_t i = profile->samples.count; i--;) {
        int64_t *const row = profile_sample_values(profile, i);
        memmove(row, profile->values.items + i * column, column * sizeof *row);
        row[column] = 0;
    }
    return column;
}

bool profile_find_value_type(const struct profile *profile, const char *name, size_t *column)
{
    for (size_t i = 0; i < profile->value_types.count; i++) {
        if (text_equal(profile->value_types.items[i].name, name)) {
            *column = i;
            return true;
        }
    }
    return false;
}

uint32_t profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping)
{
    struct profile_mapping copy = *mapping;
    copy.path = profile_string(profile, copy.path);
    copy.build_id = profile_string(profile, copy.build_id);
    copy.content_hash = profile_string(profile, copy.content_hash);
    vector_push(&profile->mappings, copy);
    return (uint32_t)profile->mappings.count - 1;
}

uint32_t profile_intern_function(struct profile *profile, const struct profile_function *function)
{
    struct profile_function copy = *function;
    copy.name = profile_string(profile, copy.name);
    copy.system_name = profile_string(profile, copy.system_name);
    copy.file = profile_string(profile, copy.file);
    /* The record has no padding and its strings are interned, so its bytes are its identity. */
    const uint64_t hash = hash_bytes(&copy, sizeof copy);
    id_table_for_each (id, &profile->function_index, hash)
        if (memcmp(&profile->functions.items[id], &copy, sizeof copy) == 0)
            return id;
    const uint32_t id = (uint32_t)profile->functions.count;
    vector_push(&profile->functions, copy);
    id_table_add(&profile->function_index, hash, id);
    return id;
}

uint32_t profile_add_location(struct profile *profile, uint32_t mapping, uint64_t address)
{
    vector_push(&profile->locations, {.address = address, .mapping = mapping});
    return (uint32_t)profile->locations.count - 1;
}

void profile_set_lines(struct profile *profile, uint32_t location, const struct profile_line *lines,
                       size_t count)
{
    struct profile_location *const record = &profile->locations.items[location];
    record->lines = arena_copy(&profile->arena, lines, count * sizeof *lines);
    record->line_count = (uint32_t)count;
}

uint32_t profile_intern_marker(struct profile *profile, const char *name)
{
    name = profile_string(profile, name);
    struct map_entry *const entry = map_insert(&profile->markers, (uintptr_t)name);
    if (!entry->value) {
        const struct profile_function function = {.name = name, .system_name = name};
        const struct profile_line line = {profile_intern_function(profile, &function), 0};
        entry->value = profile_add_location(profile, 0, 0);
        profile_set_lines(profile, (uint32_t)entry->value, &line, 1);
    }
    return (uint32_t)entry->value;
}

uint32_t profile_intern_stack(struct profile *profile, uint32_t caller, uint32_t location)
{
    const uint64_t hash = hash_word(map_pair(caller, location));
    id_table_for_each (id, &profile->stack_index, hash) {
        const struct profile_stack known = profile->stacks.items[id];
        if (known.caller == caller && known.location == location)
            return id;
    }
    const uint32_t id = (uint32_t)profile->stacks.count;
    vector_push(&profile->stacks, {caller, location});
    id_table_add(&profile->stack_index, hash, id);
    return id;
}

int64_t *profile_add_new_sample(struct profile *profile, uint32_t stack, uint32_t labels)
{
    vector_push(&profile->samples, {stack, labels});
    vector_resize(&profile->values, profile->samples.count * profile->value_types.count);
    return profile_sample_values(profile, profile->samples.count - 1);
}

static uint64_t hash_sample(struct profile_sample sample)
{
    return hash_word(map_pair(sample.stack, sample.labels));
}

int64_t *profile_intern_sample(struct profile *profile, uint32_t stack, uint32_t labels)
{
    struct id_table *const index = &profile->sample_index;
    /* Samples enter the index only once one is looked for. */
    while (index->count < profile->samples.count)
        id_table_add(index, hash_sample(profile->samples.items[index->count]),
                     (uint32_t)index->count + 1);
    const uint64_t hash = hash_sample((struct profile_sample){stack, labels});
    id_table_for_each (id, index, hash) {
        const struct profile_sample known = profile->samples.items[id - 1];
        if (known.stack == stack && known.labels == labels)
            return profile_sample_values(profile, id - 1);
    }
    return profile_add_new_sample(profile, stack, labels);
}

int64_t profile_total(const struct profile *profile, size_t column)
{
    int64_t total = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        total += profile_sample_values(profile, i)[column];
    return total;
}

uint64_t profile_magnitude(const struct profile *profile, size_t column)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const int64_t value = profile_sample_values(profile, i)[column];
        if (__builtin_add_overflow(sum, value < 0 ? -(uint64_t)value : (uint64_t)value, &sum))
            return UINT64_MAX;
    }
    return sum;
}

uint32_t profile_main_mapping(const struct profile *profile)
{
    const char *const path = profile_property(profile, PROPERTY_PATH) ?: "";
    uint32_t first = 0;
    for (uint32_t id = 1; id < profile->mappings.count; id++) {
        if (*path && text_equal(profile->mappings.items[id].path, path))
            return id;
        if (!first && profile->mappings.items[id].kind == MAPPING_EXECUTABLE)
            first = id;
    }
    return first;
}
