#include "store/summary_sum.h"

#include "base/hash.h"
#include "base/text.h"
#include "profile/epoch_keys.h"
#include "profile/events.h"
#include "profile/pprof/pprof.h"
#include "profile/scripts.h"

#define NOT_SELECTED UINT32_MAX

/* What a block's own numbers stand for in the sum. */
struct translation {
    const struct profile_mapping *image;
    bool is_script;
    uint32_t mapping; /* 0 until a sample needs it */
    size_t columns[PPROF_MOST_VALUE_TYPES], width;
    VECTOR(uint32_t) label_sets;
};

static struct error *malformed(void)
{
    return error_new("it is malformed");
}

static uint32_t intern_image(struct summary_sum *sum, const struct profile_mapping *image)
{
    if (!*image->path)
        return 0;
    const uint64_t hash = hash_bytes(image->path, strlen(image->path));
    id_table_for_each (id, &sum->image_index, hash) {
        const struct profile_mapping *const known = &sum->profile->mappings.items[id];
        if (text_equal(known->path, image->path) &&
            text_equal(profile_image_id(known), profile_image_id(image)))
            return id;
    }
    const uint32_t id = profile_add_mapping(sum->profile, image);
    id_table_add(&sum->image_index, hash, id);
    return id;
}

static uint32_t add_procedure(struct profile *profile, const struct summed_procedure *procedure)
{
    const uint32_t mapping = procedure->mapping;
    const uint64_t start = procedure->start;
    const struct profile_mapping *const image = &profile->mappings.items[mapping];
    const uint32_t location =
        profile_add_location(profile, mapping, start ? start + image->bias : image->start);
    if (*procedure->name) {
        const struct profile_function function = {procedure->name, procedure->name,
                                                  procedure->file, procedure->start_line,
                                                  mapping,         start};
        profile_set_lines(profile, location,
                          &(struct profile_line){profile_intern_function(profile, &function), 0},
                          1);
    }
    return profile_intern_stack(profile, 0, location);
}

static bool is_procedure(const struct summary_sum *sum, uint32_t id,
                         const struct summed_procedure *wanted)
{
    const struct summed_procedure *const known = &sum->procedures.items[id - 1];
    return known->mapping == wanted->mapping && known->start == wanted->start &&
           text_equal(known->name, wanted->name) && known->file == wanted->file &&
           known->start_line == wanted->start_line;
}

static uint32_t look_up_procedure(struct summary_sum *sum, struct summed_procedure wanted)
{
    const uint64_t place = wanted.start + (uintptr_t)wanted.file + wanted.start_line;
    const uint64_t hash = hash_combine(
        hash_combine(hash_bytes(wanted.name, strlen(wanted.name)), place), wanted.mapping);
    id_table_for_each (id, &sum->procedure_index, hash)
        if (is_procedure(sum, id, &wanted))
            return id;
    wanted.stack = add_procedure(sum->profile, &wanted);
    wanted.name = profile_string(sum->profile, wanted.name);
    vector_push(&sum->procedures, wanted);
    id_table_add(&sum->procedure_index, hash, (uint32_t)sum->procedures.count);
    return (uint32_t)sum->procedures.count;
}

/* Epochs list much the same procedures in the same order, so a guess spares most look-ups. */
static struct summed_procedure *intern_procedure(struct summary_sum *sum,
                                                 struct summed_procedure wanted)
{
    uint32_t id = sum->previous ? sum->procedures.items[sum->previous - 1].follower : 0;
    if (!id || !is_procedure(sum, id, &wanted))
        id = look_up_procedure(sum, wanted);
    if (sum->previous)
        sum->procedures.items[sum->previous - 1].follower = id;
    sum->previous = id;
    return &sum->procedures.items[id - 1];
}

static int64_t *sums_of(struct profile *profile, struct summed_procedure *procedure,
                        uint32_t labels)
{
    if (!procedure->sample || procedure->labels != labels) {
        /* Each epoch brings new labels, and with them millions of samples that need no search. */
        const bool is_new = !procedure->sample || labels > procedure->greatest_labels;
        const int64_t *const sums = is_new
                                        ? profile_add_new_sample(profile, procedure->stack, labels)
                                        : profile_intern_sample(profile, procedure->stack, labels);
        procedure->greatest_labels = MAX(procedure->greatest_labels, labels);
        procedure->labels = labels;
        procedure->sample =
            (uint32_t)((size_t)(sums - profile->values.items) / profile->value_types.count) + 1;
    }
    return profile_sample_values(profile, procedure->sample - 1);
}

static struct error *add_column(struct summary_sum *sum, const char *name, const char *unit)
{
    AUTO_PROFILE struct profile *empty = profile_create();
    profile_add_value_type(empty, name, unit);
    return profile_merger_add(sum->merger, empty, NULL);
}

static struct error *read_columns(struct summary_sum *sum, struct cursor *counts,
                                  struct translation *translation)
{
    translation->width = cursor_uleb(counts);
    if (!translation->width || translation->width > COUNT_OF(translation->columns))
        return malformed();
    for (size_t i = 0; i < translation->width; i++) {
        const char *const name = cursor_string(counts);
        const char *const unit = cursor_string(counts);
        if (counts->failed || sum->profile->value_types.count > PPROF_MOST_VALUE_TYPES)
            return malformed();
        if (!profile_find_value_type(sum->profile, name, &translation->columns[i])) {
            TRY(add_column(sum, name, unit));
            translation->columns[i] = sum->profile->value_types.count - 1;
        }
    }
    return NULL;
}

static uint32_t read_label_set(struct summary_sum *sum, struct cursor *counts, const char *epoch,
                               const char *host)
{
    struct profile_label labels[2 + PPROF_MOST_LABELS];
    labels[0] = (struct profile_label){LABEL_EPOCH, epoch};
    labels[1] = (struct profile_label){LABEL_HOST, host};
    const uint64_t count = cursor_uleb(counts);
    counts->failed |= count > PPROF_MOST_LABELS;
    for (size_t i = 0; i < count && !counts->failed; i++) {
        labels[2 + i].key = cursor_string(counts);
        labels[2 + i].text = cursor_string(counts);
    }
    if (counts->failed || !selection_matcher_takes_labels(sum->matcher, labels + 2, count))
        return NOT_SELECTED;
    const enum store_labels kept = sum->matcher->selection->labels;
    return profile_intern_labels(sum->profile, labels,
                                 kept == STORE_ALL_LABELS ? 2 + count : kept == STORE_EPOCH_LABEL);
}

static void read_procedure(struct summary_sum *sum, struct cursor *counts,
                           struct translation *translation)
{
    const char *const name = cursor_string(counts);
    const uint64_t start = cursor_uleb(counts);
    struct summed_procedure wanted = {name, *name ? start : 0}, *procedure = NULL;
    if (translation->is_script) {
        wanted.file = profile_string(sum->profile, cursor_string(counts));
        wanted.start_line = (uint32_t)cursor_uleb(counts);
    }
    for (uint64_t rows = cursor_uleb(counts); rows && !counts->failed; rows--) {
        const uint64_t set = cursor_uleb(counts);
        counts->failed |= set >= translation->label_sets.count;
        const uint32_t labels = counts->failed ? NOT_SELECTED : translation->label_sets.items[set];
        int64_t *sums = NULL;
        if (labels != NOT_SELECTED) {
            translation->mapping = translation->mapping ?: intern_image(sum, translation->image);
            wanted.mapping = translation->mapping;
            procedure = procedure ?: intern_procedure(sum, wanted);
            sums = sums_of(sum->profile, procedure, labels);
        }
        for (size_t i = 0; i < translation->width; i++) {
            const uint64_t value = cursor_uleb(counts);
            counts->failed |= value > (uint64_t)(INT64_MAX - sum->magnitude);
            if (sums && !counts->failed) {
                sums[translation->columns[i]] += (int64_t)value;
                sum->magnitude += (int64_t)value;
            }
        }
    }
}

static struct error *add_block(struct summary_sum *sum, struct summary_block *block,
                               const char *epoch, const char *host)
{
    struct cursor *const counts = &block->counts;
    struct translation translation = {&block->image, scripts_is_mapping(&block->image)};
    TRY(read_columns(sum, counts, &translation));
    if (!selection_matcher_takes_image(sum->matcher, &block->image))
        return NULL;
    for (uint64_t sets = cursor_uleb(counts); sets && !counts->failed; sets--)
        vector_push(&translation.label_sets, read_label_set(sum, counts, epoch, host));
    while (counts->left && !counts->failed)
        read_procedure(sum, counts, &translation);
    vector_deinit(&translation.label_sets);
    return counts->failed ? malformed() : NULL;
}

struct error *summary_sum_add(struct summary_sum *sum, const struct summary *summary,
                              const char *epoch, const char *host)
{
    struct cursor blocks = summary->blocks;
    for (struct summary_block block; summary_next_block(&blocks, &block);)
        TRY(add_block(sum, &block, epoch, host));
    return blocks.failed ? malformed() : NULL;
}

void summary_sum_deinit(struct summary_sum *sum)
{
    id_table_deinit(&sum->image_index);
    id_table_deinit(&sum->procedure_index);
    vector_deinit(&sum->procedures);
}
