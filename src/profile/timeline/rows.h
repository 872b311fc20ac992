/* Numbers the pairs of stack and labels that a timeline's events have, for a file or a page. The
 * profile's samples come first, in their order. */
#pragma once

#include "profile/profile.h"

struct timeline_rows {
    VECTOR(struct profile_sample) list;
    uint32_t *of_event;
};

void timeline_rows_init(struct timeline_rows *rows, const struct profile *profile);
void timeline_rows_deinit(struct timeline_rows *rows);
