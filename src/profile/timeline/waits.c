#include "profile/timeline/waits.h"

#include "base/hash.h"
#include "profile/keys.h"
#include "profile/wait_keys.h"

#include <inttypes.h>

static int compare_groups(const void *left, const void *right)
{
    const struct wait_group *const a = left, *const b = right;
    return COMPARE(b->time_ns, a->time_ns) ?: strcmp(a->kind, b->kind) ?: strcmp(a->name, b->name);
}

/* A profile from before waits had names still tells futexes apart. */
static const char *name_of(struct wait_groups *groups, uint32_t labels)
{
    const int64_t futex = profile_label_number(groups->tracks->profile, labels, LABEL_FUTEX);
    const char *const name = groups->tracks->facts[labels].name;
    AUTO_FREE char *address = futex && !*name ? string_format("0x%" PRIx64, futex) : NULL;
    return string_pool_intern(&groups->names, address ?: name);
}

/* One more than an index. */
static uint32_t group_of(struct wait_groups *groups, struct map *known, uint32_t labels)
{
    const char *const kind = string_pool_intern(&groups->names, groups->tracks->facts[labels].kind);
    const char *const name = name_of(groups, labels);
    struct map_entry *const entry =
        map_insert(known, hash_combine(hash_word((uintptr_t)kind), (uintptr_t)name) >> 1);
    if (!entry->value) {
        vector_push(&groups->list, {kind, name});
        entry->value = groups->list.count;
    }
    return (uint32_t)entry->value;
}

void wait_groups_init(struct wait_groups *groups, const struct tracks *tracks,
                      const struct function_tree *tree)
{
    const struct profile *const profile = tracks->profile;
    *groups = (struct wait_groups){tracks, tree};
    CLEANUP(map_deinit) struct map known = {0};
    AUTO_FREE uint32_t *of_labels = memory_zeroed(profile->label_sets.count, sizeof *of_labels);
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        const uint32_t labels = profile->samples.items[i].labels;
        const double time_ns = profile_sample_ns(profile, i);
        groups->running_ns += tracks->facts[labels].state == TRACK_RUNNING ? time_ns : 0;
        if (tracks->facts[labels].state != TRACK_BLOCKED || time_ns <= 0)
            continue;
        of_labels[labels] = of_labels[labels] ?: group_of(groups, &known, labels);
        struct wait_group *const group = &groups->list.items[of_labels[labels] - 1];
        vector_push(&group->samples, i);
        group->time_ns += time_ns;
        groups->blocked_ns += time_ns;
    }
    vector_sort(&groups->list, compare_groups);
}

void wait_groups_deinit(struct wait_groups *groups)
{
    vector_for_each (group, &groups->list)
        vector_deinit(&group->samples);
    vector_deinit(&groups->list);
    string_pool_deinit(&groups->names);
}

static void find_holders(struct wait_parties *parties, const struct wait_groups *groups)
{
    const struct function_tree *const tree = groups->tree;
    AUTO_FREE struct stack_times times = {0};
    parties->unknown_ns = parties->blame.unknown_ns;
    vector_for_each (part, &parties->blame.parts) {
        const uint32_t node = tree->node_of_stack[part->stack];
        if (text_equal(tree->functions.items[tree->nodes.items[node].function].name,
                       MARKER_HOLDER_UNKNOWN))
            parties->unknown_ns += part->amount_ns;
        else
            vector_push(&times, {node, part->labels, part->amount_ns});
    }
    main_stacks_find(groups->tracks, tree, &times, &parties->holders);
}

void wait_parties_init(struct wait_parties *parties, const struct wait_groups *groups,
                       const struct wait_group *group)
{
    const struct tracks *const tracks = groups->tracks;
    *parties = (struct wait_parties){0};
    AUTO_FREE struct stack_times times = {0};
    CLEANUP(map_deinit) struct map threads = {0};
    CLEANUP(map_deinit) struct map objects = {0}; /* -> the time waited for it */
    vector_for_each (index, &group->samples) {
        const struct profile_sample sample = tracks->profile->samples.items[*index];
        const double time_ns = profile_sample_ns(tracks->profile, *index);
        vector_push(&times, {groups->tree->node_of_stack[sample.stack], sample.labels, time_ns});
        map_insert(&threads, tracks->facts[sample.labels].thread);
        map_insert(&objects, tracks->facts[sample.labels].awaited)->value += (uint64_t)time_ns;
    }
    parties->thread_count = (uint32_t)threads.count;
    main_stacks_find(tracks, groups->tree, &times, &parties->waiters);
    map_for_each (object, &objects)
        blame_add(&parties->blame, tracks, (uint32_t)object->key, (double)object->value);
    find_holders(parties, groups);
}

void wait_parties_init_onward(struct wait_parties *parties, const struct wait_groups *groups,
                              const struct wait_parties *earlier, uint32_t labels)
{
    *parties = (struct wait_parties){.thread_count = 1};
    blame_add_onward(&parties->blame, groups->tracks, &earlier->blame, labels);
    find_holders(parties, groups);
}

void wait_parties_deinit(struct wait_parties *parties)
{
    vector_deinit(&parties->waiters);
    vector_deinit(&parties->holders);
    blame_deinit(&parties->blame);
}
