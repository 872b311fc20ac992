#include "collect/dprof/data_tally.h"

#include "image/fields.h"
#include "profile/memory_keys.h"

enum { QUEUE_LENGTH = 8192, MOST_LABELS = 12, SLIGHT_SHARE = 50 /* one in this many */ };
enum column { COLUMN_SAMPLES, COLUMN_READS, COLUMN_WRITES, COLUMN_SHARED };

struct label_list {
    struct profile_label items[MOST_LABELS];
    size_t count;
};

void data_tally_init(struct data_tally *tally, struct profile *profile, uint64_t bucket_size)
{
    *tally = (struct data_tally){.profile = profile, .bucket_size = bucket_size};
    profile_add_value_type(profile, VALUE_SAMPLES, "count");
    profile_add_value_type(profile, VALUE_READS, "count");
    profile_add_value_type(profile, VALUE_WRITES, "count");
    profile_add_value_type(profile, VALUE_SHARED, "count");
}

static void add_text(struct label_list *labels, const char *key, const char *text)
{
    labels->items[labels->count++] = (struct profile_label){key, text, 0};
}

static void add_number(struct label_list *labels, const char *key, uint64_t number)
{
    if (number)
        labels->items[labels->count++] = (struct profile_label){key, NULL, (int64_t)number};
}

static void add_object(struct data_tally *tally, const struct data_sample *sample,
                       uint64_t resolution, struct label_list *labels)
{
    const struct data_object *const object = &sample->object;
    add_text(labels, LABEL_OBJECT, object->name);
    add_number(labels, LABEL_OBJECT_START, object->start);
    if (!object->image)
        return;
    struct map_entry *const entry = map_insert(&tally->field_indexes, (uintptr_t)object->image);
    if (!entry->pointer)
        entry->pointer = field_index_create(object->image);
    const struct field_query query = {object->variable, object->is_thread_local,
                                      sample->access.address - object->start, resolution};
    AUTO_FREE char *path = field_index_path(entry->pointer, &query);
    AUTO_FREE char *field = string_format("%s%s", object->name, path);
    if (*path)
        add_text(labels, LABEL_FIELD, profile_string(tally->profile, field));
}

static int64_t *values_of(struct profile *profile, const struct data_sample *sample,
                          uint32_t callers, struct label_list *labels)
{
    add_number(labels, LABEL_PID, (uint64_t)sample->pid);
    add_number(labels, LABEL_THREAD_NUMBER, sample->thread);
    add_text(labels, LABEL_THREAD, sample->thread_name);
    return profile_intern_sample(profile, profile_intern_stack(profile, callers, sample->location),
                                 profile_intern_labels(profile, labels->items, labels->count));
}

static void record(struct data_tally *tally, const struct data_sample *sample)
{
    const struct data_access access = sample->access;
    struct label_list labels = {0};
    add_text(&labels, LABEL_FOUND, sample->found);
    if (access.direction) {
        add_number(&labels, LABEL_ADDRESS, access.address - access.address % tally->bucket_size);
        add_object(tally, sample, tally->bucket_size, &labels);
    }
    int64_t *const values = values_of(tally->profile, sample, 0, &labels);
    values[COLUMN_SAMPLES] += sample->samples;
    values[COLUMN_READS] += access.direction & ACCESS_READ ? sample->count : 0;
    values[COLUMN_WRITES] += access.direction & ACCESS_WRITE ? sample->count : 0;
}

static bool needs_new_dwarf(const struct data_tally *tally, const struct data_sample *sample)
{
    return sample->object.image &&
           !map_find(&tally->field_indexes, (uintptr_t)sample->object.image);
}

/* The odd sample in the C library's data is not worth a stall to unpack its DWARF, so up to
 * `most_kept` such samples stay. */
static void empty_queue(struct data_tally *tally, size_t most_kept)
{
    size_t kept = 0;
    vector_for_each (sample, &tally->queue) {
        if (kept < most_kept && needs_new_dwarf(tally, sample))
            tally->queue.items[kept++] = *sample;
        else
            record(tally, sample);
    }
    tally->queue.count = kept;
}

void data_tally_add(struct data_tally *tally, const struct data_sample *sample)
{
    if (tally->queue.count == QUEUE_LENGTH)
        empty_queue(tally, QUEUE_LENGTH / 2);
    vector_push(&tally->queue, *sample);
    tally->added++;
}

void data_tally_add_shared(struct data_tally *tally, const struct data_sample *use,
                           int64_t interleavings)
{
    const struct data_access access = use->access;
    struct label_list labels = {0};
    add_number(&labels, LABEL_LINE, access.address - access.address % CACHE_LINE_SIZE);
    add_number(&labels, LABEL_INTERLEAVINGS, (uint64_t)interleavings);
    add_number(&labels, LABEL_OFFSET, access.address % CACHE_LINE_SIZE);
    add_number(&labels, LABEL_SIZE, access.size);
    add_text(&labels, LABEL_ACCESS,
             access.direction == ACCESS_READ    ? ACCESS_NAME_READ
             : access.direction == ACCESS_WRITE ? ACCESS_NAME_WRITE
                                                : ACCESS_NAME_MODIFY);
    add_object(tally, use, 1, &labels);
    values_of(tally->profile, use, use->callers, &labels)[COLUMN_SHARED] += use->count;
}

/* Unpacking a library's DWARF would delay the report, so a trace of samples goes without fields. */
static void drop_slight_libraries(struct data_tally *tally)
{
    CLEANUP(map_deinit) struct map counts = {0};
    vector_for_each (sample, &tally->queue)
        map_insert(&counts, (uintptr_t)sample->object.image)->value++;
    vector_for_each (sample, &tally->queue)
        if (needs_new_dwarf(tally, sample) && !image_info(sample->object.image)->is_executable &&
            map_find(&counts, (uintptr_t)sample->object.image)->value * SLIGHT_SHARE < tally->added)
            sample->object.image = NULL;
}

void data_tally_finish(struct data_tally *tally)
{
    drop_slight_libraries(tally);
    empty_queue(tally, 0);
    vector_deinit(&tally->queue);
    map_for_each (entry, &tally->field_indexes)
        field_index_destroy(entry->pointer);
    map_deinit(&tally->field_indexes);
}
