#include "report/sample/idle_threads.h"

#include "profile/keys.h"
#include "profile/wait_keys.h"

static const double IDLE_PART = 0.95;

struct thread_time {
    int64_t total, longest_in_one_place;
};

static bool may_be_idle(const struct profile *profile, uint32_t labels)
{
    return text_equal(profile_label_text(profile, labels, LABEL_STATE), STATE_BLOCKED) &&
           !wait_kind_is_lock(profile_label_text(profile, labels, LABEL_WAIT));
}

bool *idle_threads_find(const struct profile *profile, const struct function_tree *tree,
                        const struct profile_threads *threads)
{
    AUTO_FREE struct thread_time *times = memory_zeroed(threads->list.count, sizeof *times);
    CLEANUP(map_deinit) struct map by_place = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample sample = profile->samples.items[i];
        const uint32_t thread = threads->of_labels[sample.labels];
        const int64_t value = profile_sample_values(profile, i)[profile->default_value];
        times[thread].total += value;
        if (!may_be_idle(profile, sample.labels))
            continue;
        struct map_entry *const place =
            map_insert(&by_place, map_pair(thread, tree->node_of_stack[sample.stack]));
        place->value += (uint64_t)value;
        times[thread].longest_in_one_place =
            MAX(times[thread].longest_in_one_place, (int64_t)place->value);
    }
    bool *const is_idle = memory_zeroed(threads->list.count, sizeof *is_idle);
    bool are_all_idle = true;
    for (size_t i = 0; i < threads->list.count; i++) {
        is_idle[i] = (double)times[i].longest_in_one_place > IDLE_PART * (double)times[i].total;
        are_all_idle &= is_idle[i] || !times[i].total;
    }
    if (are_all_idle)
        memset(is_idle, 0, threads->list.count * sizeof *is_idle);
    return is_idle;
}
