/* Divides the waiting for an object among what its holders did meanwhile. html/page/blame.js does
 * the same for the page's own filters. */
#pragma once

#include "profile/timeline/tracks.h"

/* The parts of holders' events, each with the waiting that it caused as its amount. One without a
 * stack is of a holder whose process alone is known. */
struct blame {
    VECTOR(struct timed_event) parts;
    double unknown_ns;
};

/* Appends the blame for `waited_ns` of waiting by the chosen threads. */
void blame_add(struct blame *blame, const struct tracks *tracks, uint32_t object, double waited_ns);
/* The same for the waits that a holder was in, under these labels, while it earned `earlier`.
 * Filters do not apply to it. */
void blame_add_onward(struct blame *blame, const struct tracks *tracks, const struct blame *earlier,
                      uint32_t labels);
void blame_deinit(struct blame *blame);
/* For each object, the time in the samples that wait for it. The caller frees it. */
NEVER_NULL double *blame_waited_ns(const struct tracks *tracks);
