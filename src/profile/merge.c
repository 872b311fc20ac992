#include "profile/merge.h"

#include "base/hash.h"
#include "base/text.h"

struct profile_merger {
    struct profile *into;
    struct id_table mapping_index, location_index;
    VECTOR(uint64_t) magnitudes; /* for each column, the sum of its values without their signs */
};

/* One addition. Each array turns an id of `from` into one of the result; 0 is "not copied yet". */
struct addition {
    struct profile_merger *merger;
    const struct profile *from;
    const struct merge_options *options;
    uint32_t *mappings, *functions, *locations, *stacks, *label_sets;
    VECTOR(uint32_t) pending;
    VECTOR(struct profile_line) lines;
};

static const char *image_identity(const struct profile_mapping *mapping)
{
    if (*mapping->build_id)
        return mapping->build_id;
    return *mapping->content_hash ? mapping->content_hash : mapping->path;
}

static uint64_t hash_mapping(const struct profile_mapping *mapping)
{
    const char *const identity = image_identity(mapping);
    return hash_combine(hash_bytes(identity, strlen(identity)), mapping->file_offset);
}

static bool is_same_image(const struct profile_mapping *a, const struct profile_mapping *b)
{
    return text_equal(image_identity(a), image_identity(b)) && a->file_offset == b->file_offset &&
           (image_identity(a) != a->path || a->modified == b->modified);
}

static uint64_t hash_location(const struct profile_location *location)
{
    const uint32_t function = location->line_count ? location->lines[0].function : 0;
    const uint32_t line = location->line_count ? location->lines[0].line : 0;
    return hash_combine(hash_word(location->address ?: line),
                        map_pair(location->mapping, function));
}

static bool is_same_location(const struct profile_location *a, const struct profile_location *b)
{
    return a->address == b->address && a->mapping == b->mapping && a->line_count == b->line_count &&
           (!a->line_count || memcmp(a->lines, b->lines, a->line_count * sizeof *a->lines) == 0);
}

struct profile_merger *profile_merger_create(struct profile *into)
{
    struct profile_merger *const merger = memory_zeroed(1, sizeof *merger);
    merger->into = into;
    for (uint32_t id = 1; id < into->mappings.count; id++)
        id_table_add(&merger->mapping_index, hash_mapping(&into->mappings.items[id]), id);
    for (uint32_t id = 1; id < into->locations.count; id++)
        id_table_add(&merger->location_index, hash_location(&into->locations.items[id]), id);
    for (size_t column = 0; column < into->value_types.count; column++)
        vector_push(&merger->magnitudes, profile_magnitude(into, column));
    return merger;
}

void profile_merger_destroy(struct profile_merger *merger)
{
    if (!merger)
        return;
    id_table_deinit(&merger->mapping_index);
    id_table_deinit(&merger->location_index);
    vector_deinit(&merger->magnitudes);
    free(merger);
}

static uint32_t copy_mapping(struct addition *addition, uint32_t from_id)
{
    if (!from_id || addition->mappings[from_id])
        return addition->mappings[from_id];
    struct profile_merger *const merger = addition->merger;
    const struct profile_mapping *const mapping = &addition->from->mappings.items[from_id];
    const uint64_t hash = hash_mapping(mapping);
    id_table_for_each (id, &merger->mapping_index, hash) {
        struct profile_mapping *const known = &merger->into->mappings.items[id];
        if (!is_same_image(known, mapping))
            continue;
        if (known->bias == mapping->bias) { /* JIT code has no fixed extent */
            known->start = MIN(known->start, mapping->start);
            known->limit = MAX(known->limit, mapping->limit);
        }
        return addition->mappings[from_id] = id;
    }
    const uint32_t id = profile_add_mapping(merger->into, mapping);
    id_table_add(&merger->mapping_index, hash, id);
    return addition->mappings[from_id] = id;
}

static uint32_t copy_function(struct addition *addition, uint32_t from_id)
{
    if (from_id && !addition->functions[from_id]) {
        struct profile_function function = addition->from->functions.items[from_id];
        function.mapping = copy_mapping(addition, function.mapping);
        addition->functions[from_id] = profile_intern_function(addition->merger->into, &function);
    }
    return addition->functions[from_id];
}

static uint32_t intern_location(struct profile_merger *merger,
                                const struct profile_location *location)
{
    struct profile *const into = merger->into;
    const uint64_t hash = hash_location(location);
    id_table_for_each (id, &merger->location_index, hash)
        if (is_same_location(&into->locations.items[id], location))
            return id;
    const uint32_t id = profile_add_location(into, location->mapping, location->address);
    if (location->line_count)
        profile_set_lines(into, id, location->lines, location->line_count);
    id_table_add(&merger->location_index, hash, id);
    return id;
}

static uint32_t copy_location(struct addition *addition, uint32_t from_id)
{
    if (!from_id || addition->locations[from_id])
        return addition->locations[from_id];
    const struct profile *const from = addition->from;
    const struct profile_location *const old = &from->locations.items[from_id];
    addition->lines.count = 0;
    for (uint32_t i = 0; i < old->line_count; i++)
        vector_push(&addition->lines,
                    {copy_function(addition, old->lines[i].function), old->lines[i].line});
    struct profile_location moved = {old->address, copy_mapping(addition, old->mapping),
                                     old->line_count, addition->lines.items};
    if (moved.address)
        moved.address += addition->merger->into->mappings.items[moved.mapping].bias -
                         from->mappings.items[old->mapping].bias;
    return addition->locations[from_id] = intern_location(addition->merger, &moved);
}

static uint32_t copy_stack(struct addition *addition, uint32_t from_id)
{
    const struct profile_stack *const stacks = addition->from->stacks.items;
    for (uint32_t id = from_id; id && !addition->stacks[id]; id = stacks[id].caller)
        vector_push(&addition->pending, id);
    while (addition->pending.count) {
        const uint32_t id = addition->pending.items[--addition->pending.count];
        addition->stacks[id] =
            profile_intern_stack(addition->merger->into, addition->stacks[stacks[id].caller],
                                 copy_location(addition, stacks[id].location));
    }
    return addition->stacks[from_id];
}

static bool is_overridden(const struct merge_options *options, const char *key)
{
    for (size_t i = 0; i < options->label_count; i++)
        if (text_equal(options->labels[i].key, key))
            return true;
    for (const char *const *dropped = options->dropped_labels; dropped && *dropped; dropped++)
        if (text_equal(*dropped, key))
            return true;
    return false;
}

/* The empty set is a result too, so this array holds ids plus one. */
static uint32_t copy_labels(struct addition *addition, uint32_t from_id)
{
    if (!addition->label_sets[from_id]) {
        AUTO_VECTOR(struct profile_label) labels = {0};
        vector_for_each (label, &addition->from->label_sets.items[from_id])
            if (!is_overridden(addition->options, label->key))
                vector_push(&labels, *label);
        for (size_t i = 0; i < addition->options->label_count; i++)
            vector_push(&labels, addition->options->labels[i]);
        addition->label_sets[from_id] =
            profile_intern_labels(addition->merger->into, labels.items, labels.count) + 1;
    }
    return addition->label_sets[from_id] - 1;
}

static size_t append_column(struct profile_merger *merger, const struct profile_value_type *type)
{
    const size_t column = profile_add_value_type(merger->into, type->name, type->unit);
    vector_resize(&merger->magnitudes, column + 1);
    return column;
}

/* pprof allows two columns of one name; they are matched in order. */
static size_t match_column(struct profile_merger *merger, const struct profile *from, size_t index)
{
    const struct profile_value_type *const type = &from->value_types.items[index];
    size_t namesakes = 0;
    for (size_t i = 0; i < index; i++)
        namesakes += from->value_types.items[i].name == type->name;
    for (size_t column = 0; column < merger->into->value_types.count; column++)
        if (text_equal(merger->into->value_types.items[column].name, type->name) && !namesakes--)
            return column;
    return append_column(merger, type);
}

static struct error *match_columns(struct profile_merger *merger, const struct profile *from,
                                   size_t *columns)
{
    for (size_t i = 0; i < from->value_types.count; i++) {
        const struct profile_value_type *const type = &from->value_types.items[i];
        columns[i] = match_column(merger, from, i);
        const char *const unit = merger->into->value_types.items[columns[i]].unit;
        if (!text_equal(unit, type->unit))
            return error_new("'%s' is in %s in one profile and in %s in another", type->name, unit,
                             type->unit);
        uint64_t *const sum = &merger->magnitudes.items[columns[i]];
        const uint64_t added = profile_magnitude(from, i);
        if (added > INT64_MAX || *sum > INT64_MAX - added)
            return error_new("the values of '%s' add up to more than 63 bits", type->name);
        *sum += added;
    }
    return NULL;
}

static void copy_timeline(struct addition *addition)
{
    struct profile *const into = addition->merger->into;
    const struct timeline *const from = &addition->from->timeline;
    into->timeline.resolution_ns = MAX(into->timeline.resolution_ns, from->resolution_ns);
    into->timeline.is_of_calls |= from->is_of_calls;
    vector_for_each (event, &from->events) {
        struct timed_event copy = *event;
        copy.stack = copy_stack(addition, event->stack);
        copy.labels = copy_labels(addition, event->labels);
        vector_push(&into->timeline.events, copy);
    }
    vector_for_each (process, &from->processes) {
        struct timed_process copy = *process;
        copy.name = profile_string(into, process->name);
        copy.command = profile_string(into, process->command);
        copy.title = profile_string(into, process->title);
        vector_push(&into->timeline.processes, copy);
    }
}

static void copy_latency(struct addition *addition)
{
    struct latency *const into = &addition->merger->into->latency;
    const struct latency *const from = &addition->from->latency;
    into->slowest_count =
        into->is_measured ? MIN(into->slowest_count, from->slowest_count) : from->slowest_count;
    into->is_measured |= from->is_measured;
    vector_for_each (entry, &from->entries) {
        const uint32_t stack = copy_stack(addition, entry->stack);
        histogram_merge(latency_intern(into, stack, copy_labels(addition, entry->labels)),
                        &entry->histogram);
    }
    vector_for_each (call, &from->slow_calls) {
        struct slow_call copy = *call;
        copy.stack = copy_stack(addition, call->stack);
        copy.labels = copy_labels(addition, call->labels);
        vector_push(&into->slow_calls, copy);
    }
}

static void copy_heap_steps(struct addition *addition)
{
    struct heap_history *const into = &addition->merger->into->heap;
    const struct profile *const from = addition->from;
    const struct merge_options *const options = addition->options;
    CLEANUP(map_deinit) struct map left_out = {0};
    for (size_t i = 0; options->keep && i < from->samples.count; i++)
        if (!options->keep(from, i, options->context))
            map_insert(&left_out,
                       map_pair(from->samples.items[i].stack, from->samples.items[i].labels));
    bool is_whole = true;
    vector_for_each (change, &from->heap.changes) {
        if (map_find(&left_out, map_pair(change->stack, change->labels)))
            is_whole = false;
        else
            vector_push(&into->changes, {change->step, copy_stack(addition, change->stack),
                                         copy_labels(addition, change->labels), change->amounts});
    }
    vector_for_each (step, &from->heap.steps)
        vector_push(&into->steps,
                    {step->end_ns, is_whole ? step->highest_bytes : 0, step->resident});
}

static void copy_heap(struct addition *addition, bool is_sum)
{
    struct profile *const into = addition->merger->into;
    if (is_sum)
        heap_history_forget_steps(&into->heap);
    else if (addition->from->heap.steps.count)
        copy_heap_steps(addition);
    vector_for_each (process, &addition->from->heap.processes) {
        struct heap_process copy = *process;
        copy.name = profile_string(into, process->name);
        copy.command = profile_string(into, process->command);
        copy.allocator = profile_string(into, process->allocator);
        copy.ending = profile_string(into, process->ending);
        vector_push(&into->heap.processes, copy);
    }
}

struct error *profile_merger_add(struct profile_merger *merger, const struct profile *from,
                                 const struct merge_options *options)
{
    AUTO_FREE size_t *columns = memory_zeroed(from->value_types.count + 1, sizeof *columns);
    TRY(match_columns(merger, from, columns));
    AUTO_FREE uint32_t *mappings = memory_zeroed(from->mappings.count, sizeof *mappings);
    AUTO_FREE uint32_t *functions = memory_zeroed(from->functions.count, sizeof *functions);
    AUTO_FREE uint32_t *locations = memory_zeroed(from->locations.count, sizeof *locations);
    AUTO_FREE uint32_t *stacks = memory_zeroed(from->stacks.count, sizeof *stacks);
    AUTO_FREE uint32_t *label_sets = memory_zeroed(from->label_sets.count, sizeof *label_sets);
    static const struct merge_options none = {0};
    options = options ?: &none;
    struct addition addition = {merger,    from,      options, mappings,
                                functions, locations, stacks,  label_sets};
    const bool is_sum = merger->into->samples.count || merger->into->heap.steps.count;
    for (size_t i = 0; i < from->samples.count; i++) {
        if (options->keep && !options->keep(from, i, options->context))
            continue;
        const uint32_t stack = copy_stack(&addition, from->samples.items[i].stack);
        const uint32_t labels = copy_labels(&addition, from->samples.items[i].labels);
        int64_t *const sums = profile_intern_sample(merger->into, stack, labels);
        for (size_t column = 0; column < from->value_types.count; column++)
            sums[columns[column]] += profile_sample_values(from, i)[column];
    }
    if (options->with_timeline)
        copy_timeline(&addition);
    if (options->with_latency)
        copy_latency(&addition);
    copy_heap(&addition, is_sum);
    vector_deinit(&addition.pending);
    vector_deinit(&addition.lines);
    return NULL;
}

void profile_keep_only(struct profile **profile, const struct merge_options *options)
{
    struct profile *const part = profile_create();
    CLEANUP(profile_merger_cleanup) struct profile_merger *merger = profile_merger_create(part);
    /* Adding to an empty profile fails only if the whole's own sums overflow. */
    error_destroy(profile_merger_add(merger, *profile, options));
    profile_copy_header(part, *profile);
    profile_destroy(*profile);
    *profile = part;
}
