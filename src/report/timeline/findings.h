/* What a first screen leads with: deadlocks, a lock that is much waited for, stalls, and the
 * heaviest of several processes. */
#pragma once

#include "profile/function_tree.h"
#include "profile/timeline/stalls.h"

#include <stdio.h>

enum finding_kind { FINDING_DEADLOCK, FINDING_CONTENTION, FINDING_STALL };

struct finding {
    enum finding_kind kind;
    char *text;   /* sentences, not yet escaped */
    char *wait;   /* the title of what was waited for, or NULL */
    size_t stall; /* an index, if it is one */
};

struct findings {
    VECTOR(struct finding) list;
    struct stall_list stalls; /* all of them; the list has the first few */
};

const char *finding_label(enum finding_kind kind);
void findings_init(struct findings *findings, const struct tracks *tracks,
                   const struct function_tree *tree);
void findings_deinit(struct findings *findings);

/* Writes them as text, with the processes. */
void findings_write(const struct profile *profile, const struct function_tree *tree, FILE *stream);
