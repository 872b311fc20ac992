/* Refuses what is no pprof from its start alone, before the rest has been read or expanded. */
#pragma once

#include "base/intake.h"
#include "profile/pprof/schema.h"

/* The last two fields start as zeroes. */
struct pprof_screen {
    bool is_expanded;                      /* so it cannot be compressed */
    size_t offset;                         /* of the next record */
    size_t counts[PROFILE_LAST_FIELD + 1]; /* by field; unknown ones count as 0 */
};

/* For `struct intake_check`, with a screen as the context. The input may be compressed. */
MUST_USE struct error *pprof_screen_run(void *screen, const uint8_t *bytes, size_t size);
