#include "profile/memory_view.h"

#include "base/text.h"
#include "profile/own_line.h"

#include <inttypes.h>

/* A sample of the profile with its labels read. Every table is made by sorting these. */
struct entry {
    uint64_t address, object_start;
    uint32_t thread, location, labels;
    uint64_t source; /* equal for the instructions of one source line */
    const char *object, *field;
    struct memory_counts counts;
};

struct entries {
    struct entry *items;
    size_t count, capacity;
};

static void add_counts(struct memory_counts *sum, const struct memory_counts *more)
{
    sum->samples += more->samples;
    sum->reads += more->reads;
    sum->writes += more->writes;
}

static int heavier_first(const struct memory_counts *a, const struct memory_counts *b)
{
    return COMPARE(b->samples, a->samples) ?: COMPARE(b->reads + b->writes, a->reads + a->writes);
}

static uint64_t offset_in_object(const struct entry *entry, uint64_t address)
{
    return entry->object_start && address > entry->object_start ? address - entry->object_start : 0;
}

static uint64_t source_key(const struct profile *profile, uint32_t location)
{
    const struct profile_location *const record = &profile->locations.items[location];
    if (!record->line_count)
        return location;
    const struct profile_line line = record->lines[own_line_index(profile, record)];
    return map_pair(line.function, line.line);
}

static int by_row(const void *left, const void *right)
{
    const struct entry *const a = left, *const b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->thread, b->thread) ?: strcmp(a->object, b->object);
}

static void add_rows(struct memory_view *view, struct entries *entries)
{
    vector_sort(entries, by_row);
    struct memory_counts heaviest = {0}, current = {0};
    for (size_t i = 0; i < entries->count; i++) {
        const struct entry *const entry = &entries->items[i];
        const bool is_new =
            !i || entry[-1].address != entry->address || entry[-1].thread != entry->thread;
        if (is_new)
            vector_push(&view->rows, {.address = entry->address, .thread = entry->thread});
        if (is_new || entry[-1].object != entry->object)
            current = (struct memory_counts){0};
        struct memory_row *const row = &vector_last(&view->rows);
        add_counts(&row->counts, &entry->counts);
        add_counts(&current, &entry->counts);
        if (is_new || heavier_first(&current, &heaviest) < 0) {
            heaviest = current;
            row->object = entry->object;
            row->object_offset = offset_in_object(entry, entry->address);
        }
    }
}

static int by_field(const void *left, const void *right)
{
    const struct entry *const a = left, *const b = right;
    return strcmp(a->object, b->object) ?: strcmp(a->field, b->field);
}

static int by_source(const void *left, const void *right)
{
    const struct entry *const a = left, *const b = right;
    return COMPARE(a->source, b->source) ?: heavier_first(&a->counts, &b->counts) ?: COMPARE(a->location, b->location);
}

static int by_part_weight(const void *left, const void *right)
{
    const struct memory_part *const a = left, *const b = right;
    return heavier_first(&a->counts, &b->counts) ?: strcmp(a->field, b->field) ?: COMPARE(a->location, b->location);
}

static int by_object_weight(const void *left, const void *right)
{
    const struct memory_object *const a = left, *const b = right;
    return heavier_first(&a->counts, &b->counts) ?: strcmp(a->name, b->name);
}

/* `entries` are those of one object, sorted by field. */
static struct memory_object sum_object(struct entry *entries, size_t count)
{
    struct memory_object object = {.name = entries->object};
    for (size_t i = 0; i < count; i++) {
        add_counts(&object.counts, &entries[i].counts);
        if (!*entries[i].field)
            continue;
        if (!i || entries[i - 1].field != entries[i].field)
            vector_push(&object.fields, {.field = entries[i].field});
        add_counts(&vector_last(&object.fields).counts, &entries[i].counts);
    }
    qsort(entries, count, sizeof *entries, by_source);
    for (size_t i = 0; i < count; i++) {
        if (!i || entries[i - 1].source != entries[i].source)
            vector_push(&object.sources, {.field = "", .location = entries[i].location});
        add_counts(&vector_last(&object.sources).counts, &entries[i].counts);
    }
    vector_sort(&object.fields, by_part_weight);
    vector_sort(&object.sources, by_part_weight);
    return object;
}

static void add_objects(struct memory_view *view, struct entries *entries)
{
    vector_sort(entries, by_field);
    for (size_t first = 0, end = 0; first < entries->count; first = end) {
        while (end < entries->count && entries->items[end].object == entries->items[first].object)
            end++;
        vector_push(&view->objects, sum_object(entries->items + first, end - first));
    }
    vector_sort(&view->objects, by_object_weight);
}

static int by_use(const void *left, const void *right)
{
    const struct memory_line_use *const a = left, *const b = right;
    return COMPARE(a->offset, b->offset) ?: COMPARE(a->thread, b->thread) ?: COMPARE(b->samples, a->samples) ?: COMPARE(a->location, b->location);
}

static int by_line_weight(const void *left, const void *right)
{
    const struct memory_shared_line *const a = left, *const b = right;
    return COMPARE(b->samples, a->samples) ?: COMPARE(a->address, b->address) ?: COMPARE(a->pid, b->pid);
}

static struct memory_line_use read_use(const struct profile *profile, const struct entry *entry)
{
    const char *const access = profile_label_text(profile, entry->labels, LABEL_ACCESS);
    const uint64_t offset =
        (uint64_t)profile_label_number(profile, entry->labels, LABEL_OFFSET) % CACHE_LINE_SIZE;
    const uint64_t size = (uint64_t)profile_label_number(profile, entry->labels, LABEL_SIZE);
    return (struct memory_line_use){
        .thread = entry->thread,
        .offset = (uint32_t)offset,
        .size = (uint32_t)MAX(1, MIN(size, CACHE_LINE_SIZE - offset)),
        .reads = !text_equal(access, ACCESS_NAME_WRITE),
        .writes = !text_equal(access, ACCESS_NAME_READ),
        .samples = entry->counts.samples,
        .object = entry->object,
        .field = entry->field,
        .object_offset = offset_in_object(entry, entry->address + offset),
        .location = entry->location,
    };
}

/* The load and the store of one `x++` become one use. */
static void add_use(struct memory_shared_line *line, const struct profile *profile,
                    const struct entry *entry)
{
    const struct memory_line_use use = read_use(profile, entry);
    line->samples += use.samples;
    vector_for_each (known, &line->uses) {
        if (known->thread == use.thread && known->offset == use.offset && known->size == use.size &&
            known->object == use.object && source_key(profile, known->location) == entry->source) {
            known->samples += use.samples;
            known->reads |= use.reads;
            known->writes |= use.writes;
            return;
        }
    }
    vector_push(&line->uses, use);
}

static bool has_several_threads(const struct memory_shared_line *line)
{
    vector_for_each (use, &line->uses)
        if (use->thread != line->uses.items->thread)
            return true;
    return false;
}

/* A filter may have left a line with one thread, which is no evidence of anything. */
static void rank_shared_lines(struct memory_view *view)
{
    size_t kept = 0;
    vector_for_each (line, &view->shared_lines) {
        vector_sort(&line->uses, by_use);
        if (has_several_threads(line))
            view->shared_lines.items[kept++] = *line;
        else
            vector_deinit(&line->uses);
    }
    view->shared_lines.count = kept;
    vector_sort(&view->shared_lines, by_line_weight);
}

static void add_shared_lines(struct memory_view *view, const struct profile *profile,
                             struct entries *entries)
{
    vector_sort(entries, by_row);
    vector_for_each (entry, entries) {
        const int64_t pid = profile_label_number(profile, entry->labels, LABEL_PID);
        struct memory_shared_line *line = NULL;
        for (size_t i = view->shared_lines.count;
             i-- && view->shared_lines.items[i].address == entry->address;)
            if (view->shared_lines.items[i].pid == pid)
                line = &view->shared_lines.items[i];
        if (!line) {
            vector_push(&view->shared_lines, {.address = entry->address, .pid = pid});
            line = &vector_last(&view->shared_lines);
            line->interleavings = profile_label_number(profile, entry->labels, LABEL_INTERLEAVINGS);
        }
        add_use(line, profile, entry);
    }
    rank_shared_lines(view);
}

static int by_outcome(const void *left, const void *right)
{
    const struct memory_outcome *const a = left, *const b = right;
    return COMPARE(b->has_address, a->has_address) ?: COMPARE(a->is_lost, b->is_lost) ?: COMPARE(b->samples, a->samples) ?: strcmp(a->found, b->found);
}

static int by_number(const void *left, const void *right)
{
    const struct memory_thread *const a = left, *const b = right;
    return COMPARE(a->number, b->number);
}

/* Positions in the view's vectors, plus one. */
struct indexes {
    struct map outcomes, threads;
};

static void add_totals(struct memory_view *view, struct indexes *indexes,
                       const struct profile *profile, const struct entry *entry, bool has_address)
{
    const char *const found = profile_label_text(profile, entry->labels, LABEL_FOUND);
    const bool is_lost = text_starts_with(found, FOUND_LOST_PREFIX);
    struct map_entry *const outcome = map_insert(&indexes->outcomes, (uintptr_t)found);
    if (!outcome->value) {
        vector_push(&view->outcomes, {found, has_address, is_lost, 0});
        outcome->value = view->outcomes.count;
    }
    struct map_entry *const thread = map_insert(&indexes->threads, entry->thread);
    if (!thread->value) {
        vector_push(&view->threads, {.number = entry->thread});
        thread->value = view->threads.count;
    }
    view->threads.items[thread->value - 1].name =
        profile_label_text(profile, entry->labels, LABEL_THREAD);
    view->threads.items[thread->value - 1].samples += entry->counts.samples;
    view->outcomes.items[outcome->value - 1].samples += entry->counts.samples;
    view->samples += entry->counts.samples;
    view->lost += is_lost ? entry->counts.samples : 0;
    if (has_address)
        add_counts(&view->addressed, &entry->counts);
}

static struct entry read_entry(const struct profile *profile, const struct profile_sample *sample)
{
    const uint32_t labels = sample->labels;
    const uint32_t location = own_line_location(profile, sample->stack);
    return (struct entry){
        .address = (uint64_t)profile_label_number(profile, labels, LABEL_ADDRESS),
        .object_start = (uint64_t)profile_label_number(profile, labels, LABEL_OBJECT_START),
        .thread = (uint32_t)profile_label_number(profile, labels, LABEL_THREAD_NUMBER),
        .location = location,
        .labels = labels,
        .source = source_key(profile, location),
        .object = profile_label_text(profile, labels, LABEL_OBJECT),
        .field = profile_label_text(profile, labels, LABEL_FIELD),
    };
}

static void read_entries(struct memory_view *view, const struct profile *profile,
                         struct entries *accesses, struct entries *uses)
{
    size_t samples = 0, reads = 0, writes = 0, shared = 0;
    if (!profile_find_value_type(profile, VALUE_SAMPLES, &samples) ||
        !profile_find_value_type(profile, VALUE_READS, &reads) ||
        !profile_find_value_type(profile, VALUE_WRITES, &writes) ||
        !profile_find_value_type(profile, VALUE_SHARED, &shared))
        return;
    struct indexes indexes = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const int64_t *const values = profile_sample_values(profile, i);
        struct entry entry = read_entry(profile, &profile->samples.items[i]);
        if (values[shared]) {
            entry.address = (uint64_t)profile_label_number(profile, entry.labels, LABEL_LINE);
            entry.counts.samples = values[shared];
            vector_push(uses, entry);
            continue;
        }
        entry.counts = (struct memory_counts){values[samples], values[reads], values[writes]};
        const bool has_address = values[reads] || values[writes];
        add_totals(view, &indexes, profile, &entry, has_address);
        if (has_address)
            vector_push(accesses, entry);
    }
    map_deinit(&indexes.outcomes);
    map_deinit(&indexes.threads);
}

void memory_view_init(struct memory_view *view, const struct profile *profile)
{
    *view =
        (struct memory_view){.bucket_size = profile_property_number(profile, PROPERTY_BUCKET_SIZE)};
    struct entries accesses = {0}, uses = {0};
    read_entries(view, profile, &accesses, &uses);
    vector_sort(&view->outcomes, by_outcome);
    vector_sort(&view->threads, by_number);
    add_rows(view, &accesses);
    add_objects(view, &accesses);
    add_shared_lines(view, profile, &uses);
    vector_deinit(&accesses);
    vector_deinit(&uses);
}

void memory_view_deinit(struct memory_view *view)
{
    vector_for_each (object, &view->objects) {
        vector_deinit(&object->fields);
        vector_deinit(&object->sources);
    }
    vector_for_each (line, &view->shared_lines)
        vector_deinit(&line->uses);
    vector_deinit(&view->rows);
    vector_deinit(&view->threads);
    vector_deinit(&view->objects);
    vector_deinit(&view->shared_lines);
    vector_deinit(&view->outcomes);
}

char *memory_source_name(const struct profile *profile, uint32_t location)
{
    const struct profile_location *const record = &profile->locations.items[location];
    if (!record->line_count)
        return string_format(UNKNOWN_FUNCTION " [0x%" PRIx64 "]", record->address);
    const struct profile_line line = record->lines[own_line_index(profile, record)];
    const struct profile_function *const function = &profile->functions.items[line.function];
    if (!line.line || !*function->file)
        return string_copy(function->name);
    return string_format("%s:%" PRIu32 " (%s)", text_base_name(function->file), line.line,
                         function->name);
}

char *memory_object_name(const char *object, uint64_t offset)
{
    return offset ? string_format("%s+0x%" PRIx64, object, offset) : string_copy(object);
}
