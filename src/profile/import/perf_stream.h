/* The kernel's records of a recording, expanded and in order of time.
 *
 * perf empties one CPU's buffer after another, so a sample may come before the mapping that
 * explains it. It marks the end of each such round, and no later record is older than the round
 * before the last: only two rounds need to be held and sorted. */
#pragma once

#include "profile/import/perf_frames.h"
#include "profile/import/perf_header.h"

/* Of expanded records that wait for their turn. */
#define PERF_MOST_HELD_BYTES (UINT64_C(2) << 30)

struct perf_visitor {
    /* The frame is valid during the call. */
    struct error *(*visit)(void *context, const struct perf_frame *frame);
    void *context;
};

enum perf_stream_end { PERF_STREAM_WHOLE, PERF_STREAM_CUT_SHORT, PERF_STREAM_DAMAGED };

/* Visits the header's records and those of `parts`, the other files of a directory. A part ends
 * where it is cut short or damaged, which is no error: `*end` tells of it. */
MUST_USE struct error *perf_stream_read(const struct perf_header *header,
                                        const struct cursor *parts, size_t part_count,
                                        const struct perf_visitor *visitor,
                                        enum perf_stream_end *end);
