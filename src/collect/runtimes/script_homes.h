/* Where a target's scripts may be found later, for the page: the directories that relative paths
 * start from, the roots of containers, and the users who ran them. */
#pragma once

#include "profile/profile.h"
#include "target/process_tree.h"

/* All zeroes is a valid start. */
struct script_homes {
    bool holds_roots;     /* so that they can be read after their containers have ended */
    bool skips_arguments; /* a class path is not taken from a command line */
    VECTOR(int) roots, namespaces;
    struct map seen_processes, seen_roots;
    size_t directory_count, user_count;
};

/* Notes in the profile what there is to know of the thread's process. It is quick after the first
 * time. */
void script_homes_note(struct script_homes *homes, struct profile *profile,
                       const struct thread *thread);
/* Opens the roots of those of a saved profile's containers that still run. */
void script_homes_reopen(struct script_homes *homes, const struct profile *profile);
MUST_USE struct error *script_homes_add_root(struct script_homes *homes, const char *path);
void script_homes_deinit(struct script_homes *homes);
