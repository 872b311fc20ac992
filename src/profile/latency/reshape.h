/* Keeps the latency true while profiles are added up or filtered. */
#pragma once

#include "profile/profile.h"

/* Puts the calls of `next` after those of `sum`. What only one of them has is dropped, with a
 * warning. Call it before they are merged, with `merge_options.with_latency`. */
void latency_line_up(struct profile *sum, struct profile *next);
/* A histogram does not know the stacks of its calls. So a function that stands in a sample which
 * is not kept loses its latency. If it also ends one that is, its histogram is spoiled, with a
 * warning. */
void latency_drop_split(struct profile *profile,
                        bool (*keep)(const struct profile *from, size_t sample, void *context),
                        void *context);
