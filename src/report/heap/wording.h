/* Estimates and places of a heap in words. A string is not yet escaped, and the caller frees it. */
#pragma once

#include "profile/heap/peak_bias.h"
#include "profile/heap/sites.h"
#include "report/format.h"

static inline struct formatted heap_wording_bytes(double bytes)
{
    return format_value(bytes, "bytes");
}

static inline const char *heap_wording_nothing(const struct profile *profile)
{
    return profile->period > 1 ? "nothing that was sampled" : "nothing";
}

/* "±14%", or "" if the value is exact. */
struct formatted heap_wording_margin(const struct heap_sum *sum, enum heap_metric metric);
/* "100 MiB ±14%" */
NEVER_NULL char *heap_wording_estimate(const struct heap_sum *sum, enum heap_metric metric);
/* "remember (cache.c:88)", or with the image in place of an unknown line. The name is shortened to
 * `name_width`, unless that is 0. */
NEVER_NULL char *heap_wording_place(const struct heap_frames *frames, struct heap_place place,
                                    size_t name_width);
/* `peak`, and how much lower the truth may be, if that is notable. The caller frees it. */
NEVER_NULL char *heap_wording_with_bias(const char *peak, struct heap_peak_bias bias);
