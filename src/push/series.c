#include "push/series.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "profile/keys.h"
#include "push/pyroscope.h"

/* Longer than the server takes to count a series as inactive. */
#define IDLE_NS (1800 * NS_PER_SECOND)

enum { HEAVY_PART = 20, HEAVY_SAMPLES = 100 };

struct weighted_set {
    uint32_t labels;
    int64_t weight;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct weighted_set *const a = left;
    const struct weighted_set *const b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->labels, b->labels);
}

static void forget_idle(struct series_budget *budget, uint64_t now_ns)
{
    struct map active = {0};
    map_for_each (entry, &budget->last_used_ns)
        if (now_ns - entry->value < IDLE_NS)
            map_insert(&active, entry->key)->value = entry->value;
    map_deinit(&budget->last_used_ns);
    budget->last_used_ns = active;
}

/* As valid UTF-8 of a length that the server takes. The end of a path says most. */
static const char *fit_value(struct profile *profile, const char *text)
{
    AUTO_FREE char *escaped = text_escaped(text, NULL);
    const size_t length = strlen(escaped);
    const char *start = escaped + length - MIN(length, PYROSCOPE_LONGEST_LABEL);
    while (*start && !text_utf8_length(start))
        start++;
    return profile_string(profile, start);
}

/* With `only_key` NULL, all of the labels. */
static uint32_t fit_labels(struct profile *profile, uint32_t labels, const char *only_key)
{
    AUTO_VECTOR(struct profile_label) kept = {0};
    vector_for_each (label, &profile->label_sets.items[labels])
        if (label->text && (!only_key || text_equal(label->key, only_key)))
            vector_push(&kept, {label->key, fit_value(profile, label->text)});
    return profile_intern_labels(profile, kept.items, kept.count);
}

static bool admit(struct series_budget *budget, const struct profile *profile, uint32_t labels,
                  size_t most, uint64_t now_ns)
{
    uint64_t hash = 0;
    vector_for_each (label, &profile->label_sets.items[labels]) {
        hash = hash_combine(hash, hash_bytes(label->key, strlen(label->key)));
        hash = hash_combine(hash, hash_bytes(label->text, strlen(label->text)));
    }
    const uint64_t key = hash >> 1;
    if (!map_find(&budget->last_used_ns, key) && budget->last_used_ns.count >= most)
        return false;
    map_insert(&budget->last_used_ns, key)->value = now_ns;
    return true;
}

/* So that light sets and those that come and go cannot crowd out all others, an eighth of the room
 * is kept for heavy sets, an eighth for process names alone, and one place for all the rest. */
static uint32_t choose(struct series_budget *budget, struct profile *profile, uint32_t whole,
                       bool is_heavy, uint64_t now_ns)
{
    const size_t room = budget->most - 1;
    if (admit(budget, profile, whole, is_heavy ? room : room - room / 4, now_ns))
        return whole;
    const uint32_t process = fit_labels(profile, whole, LABEL_PROCESS);
    if (admit(budget, profile, process, room - room / 8, now_ns))
        return process;
    return profile_intern_labels(profile, &(struct profile_label){LABEL_PROCESS, PROCESS_OTHER}, 1);
}

bool series_budget_apply(struct series_budget *budget, struct profile *profile, uint64_t now_ns)
{
    forget_idle(budget, now_ns);
    AUTO_VECTOR(struct weighted_set) sets = {0};
    for (uint32_t labels = 0; labels < profile->label_sets.count; labels++)
        vector_push(&sets, {labels});
    for (size_t i = 0; i < profile->samples.count; i++)
        sets.items[profile->samples.items[i].labels].weight +=
            MAX(profile_sample_values(profile, i)[0], 1);
    vector_sort(&sets, heaviest_first);
    const int64_t heavy = MAX(profile_total(profile, 0) / HEAVY_PART, HEAVY_SAMPLES);

    AUTO_FREE uint32_t *chosen = memory_zeroed(sets.count, sizeof *chosen);
    bool has_lost = false;
    for (size_t i = 0; i < sets.count && sets.items[i].weight; i++) {
        const uint32_t labels = sets.items[i].labels;
        const uint32_t whole = fit_labels(profile, labels, NULL);
        chosen[labels] = choose(budget, profile, whole, sets.items[i].weight >= heavy, now_ns);
        has_lost |= chosen[labels] != whole;
    }
    vector_for_each (sample, &profile->samples)
        sample->labels = chosen[sample->labels];
    return has_lost;
}

void series_budget_deinit(struct series_budget *budget)
{
    map_deinit(&budget->last_used_ns);
}
