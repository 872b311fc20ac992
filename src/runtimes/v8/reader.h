/* All that is known of V8 in one process. */
#pragma once

#include "runtimes/v8/bodies.h"
#include "runtimes/v8/built_ins.h"

struct v8_reader {
    struct v8_bodies bodies;
    enum v8_support support;
    struct v8_built_ins built_ins;
    struct map interpreter_returns; /* the addresses to which an interpreted frame's calls return */
    uint64_t sample_time_ns;
    uint64_t coarse_samples; /* in code that has places only for its calls */
};
