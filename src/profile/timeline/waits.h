/* What a profile's blocked threads waited for, who they were, and who was in their way. */
#pragma once

#include "profile/timeline/blame.h"
#include "profile/timeline/main_stacks.h"

/* The waits with one kind and name. */
struct wait_group {
    const char *kind, *name;
    double time_ns;
    VECTOR(uint32_t) samples;
};

struct wait_groups {
    const struct tracks *tracks;
    const struct function_tree *tree;
    VECTOR(struct wait_group) list; /* heaviest first */
    double blocked_ns, running_ns;
    struct string_pool names;
};

struct wait_parties {
    struct main_stacks waiters, holders;
    struct blame blame; /* that the holders sum up */
    double unknown_ns;
    uint32_t thread_count; /* of the waiters */
};

/* `tracks` and `tree`, which are of one profile, must outlive the groups. */
void wait_groups_init(struct wait_groups *groups, const struct tracks *tracks,
                      const struct function_tree *tree);
void wait_groups_deinit(struct wait_groups *groups);

void wait_parties_init(struct wait_parties *parties, const struct wait_groups *groups,
                       const struct wait_group *group);
/* The holders alone, of the waits that one of `earlier`'s holders was in under these labels. */
void wait_parties_init_onward(struct wait_parties *parties, const struct wait_groups *groups,
                              const struct wait_parties *earlier, uint32_t labels);
void wait_parties_deinit(struct wait_parties *parties);
