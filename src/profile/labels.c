#include "base/hash.h"
#include "base/text.h"
#include "profile/profile.h"

enum { USUAL_LABEL_COUNT = 16 };

static int compare_labels(const void *left, const void *right)
{
    const struct profile_label *const a = left;
    const struct profile_label *const b = right;
    return strcmp(a->key, b->key);
}

uint32_t profile_intern_labels(struct profile *profile, const struct profile_label *labels,
                               size_t count)
{
    if (!count)
        return 0;
    struct profile_label few[USUAL_LABEL_COUNT];
    AUTO_FREE struct profile_label *many =
        count > COUNT_OF(few) ? memory_zeroed(count, sizeof *many) : NULL;
    struct profile_label *const sorted = many ? many : few;
    for (size_t i = 0; i < count; i++) {
        const char *const text = labels[i].text ? profile_string(profile, labels[i].text) : NULL;
        sorted[i] = (struct profile_label){profile_string(profile, labels[i].key), text,
                                           text ? 0 : labels[i].number};
        if (!text && labels[i].unit && *labels[i].unit)
            sorted[i].unit = profile_string(profile, labels[i].unit);
    }
    qsort(sorted, count, sizeof *sorted, compare_labels);

    const size_t size = count * sizeof *sorted;
    const uint64_t hash = hash_bytes(sorted, size);
    id_table_for_each (id, &profile->label_index, hash) {
        const struct profile_labels known = profile->label_sets.items[id];
        if (known.count == count && memcmp(known.items, sorted, size) == 0)
            return id;
    }
    const uint32_t id = (uint32_t)profile->label_sets.count;
    vector_push(&profile->label_sets, {arena_copy(&profile->arena, sorted, size), count});
    id_table_add(&profile->label_index, hash, id);
    return id;
}

const struct profile_label *profile_find_label(const struct profile *profile, uint32_t labels,
                                               const char *key)
{
    vector_for_each (label, &profile->label_sets.items[labels])
        if (text_equal(label->key, key))
            return label;
    return NULL;
}

const char *profile_label_text(const struct profile *profile, uint32_t labels, const char *key)
{
    const struct profile_label *const label = profile_find_label(profile, labels, key);
    return label && label->text ? label->text : "";
}

int64_t profile_label_number(const struct profile *profile, uint32_t labels, const char *key)
{
    const struct profile_label *const label = profile_find_label(profile, labels, key);
    return label ? label->number : 0;
}
