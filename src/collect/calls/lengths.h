/* Turns what the probes know of a counter's calls into the profile's latency. */
#pragma once

#include "probe/engine/client.h"
#include "profile/profile.h"

struct length_writer {
    struct profile *profile;
    const struct probe_result *result;
    void *context;
    uint32_t (*locate)(void *context, uint32_t counter);
};

/* `labels` are those of the counter's samples. */
void lengths_add(const struct length_writer *writer, uint32_t counter, uint32_t labels);
