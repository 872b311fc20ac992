#include "profile/latency/estimates.h"

#include "profile/call_keys.h"

struct estimated *estimates_by_stack(const struct profile *profile)
{
    struct estimated *const stacks = memory_zeroed(profile->stacks.count, sizeof *stacks);
    vector_for_each (sample, &profile->samples) {
        if (!profile_label_number(profile, sample->labels, LABEL_ESTIMATED))
            continue;
        stacks[sample->stack] = (struct estimated){true, true};
        stacks[profile->stacks.items[sample->stack].caller].self = true;
    }
    return stacks;
}

struct estimated *estimates_by_function(const struct function_tree *tree,
                                        const struct profile *profile)
{
    AUTO_FREE struct estimated *stacks = estimates_by_stack(profile);
    struct estimated *const functions = memory_zeroed(tree->functions.count, sizeof *functions);
    for (size_t id = 0; id < profile->stacks.count; id++)
        estimated_add(&functions[tree->nodes.items[tree->node_of_stack[id]].function], stacks[id]);
    return functions;
}

bool estimates_exist(const struct profile *profile)
{
    for (uint32_t labels = 1; labels < profile->label_sets.count; labels++)
        if (profile_label_number(profile, labels, LABEL_ESTIMATED))
            return true;
    return false;
}
