/* Trials of what this user may do to a process, made on children that exist only for them. Each
 * returns NULL if it works, and else why not, with the remedy. */
#pragma once

#include "base/error.h"

MUST_USE struct error *trial_trace_child(void);
/* A process of the same user that is not profkit's descendant, as `-p` meets it. */
MUST_USE struct error *trial_trace_stranger(void);
MUST_USE struct error *trial_fixed_addresses(void);
