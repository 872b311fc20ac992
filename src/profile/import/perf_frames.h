/* How `perf record` frames its records: a type, flags and a size, and then the body. */
#pragma once

#include "base/cursor.h"

#include <linux/perf_event.h>

/* The kernel's types are below these, which are the perf tool's own. */
enum perf_tool_record {
    PERF_TOOL_ATTRIBUTES = 64,
    PERF_TOOL_TRACING_DATA = 66,
    PERF_TOOL_BUILD_ID = 67,
    PERF_TOOL_END_OF_ROUND = 68,
    PERF_TOOL_HARDWARE_TRACE = 71,
    PERF_TOOL_EVENT_UPDATE = 78,
    PERF_TOOL_FEATURE = 80,
    PERF_TOOL_COMPRESSED = 81,
    PERF_TOOL_COMPRESSED_PADDED = 83,
};

struct perf_frame {
    uint32_t type;
    uint16_t flags;
    struct cursor body;
};

enum perf_frame_result { PERF_FRAME_TAKEN, PERF_FRAME_INCOMPLETE, PERF_FRAME_INVALID };

/* Moves `records` on only if it takes one. */
static inline enum perf_frame_result perf_frame_take(struct cursor *records, struct perf_frame *out)
{
    struct cursor rest = *records;
    out->type = cursor_u32(&rest);
    out->flags = cursor_u16(&rest);
    const uint16_t size = cursor_u16(&rest);
    if (rest.failed)
        return PERF_FRAME_INCOMPLETE;
    if (size < sizeof(struct perf_event_header))
        return PERF_FRAME_INVALID;
    out->body = cursor_slice(&rest, size - sizeof(struct perf_event_header));
    /* These two are followed by data that their size leaves out. */
    struct cursor body = out->body;
    if (out->type == PERF_TOOL_TRACING_DATA)
        cursor_bytes(&rest, cursor_u32(&body));
    else if (out->type == PERF_TOOL_HARDWARE_TRACE)
        cursor_bytes(&rest, cursor_u64(&body));
    if (rest.failed)
        return PERF_FRAME_INCOMPLETE;
    *records = rest;
    return PERF_FRAME_TAKEN;
}
