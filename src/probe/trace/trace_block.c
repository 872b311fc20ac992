#include "probe/trace/trace_block.h"

#include "probe/runtime/tracing.h"

#include <unistd.h>

void trace_block_set_shortest(const struct counter_file *file, uint32_t block, int64_t ticks)
{
    const int64_t negated = -ticks;
    (void)!pwrite(file->fd, &negated, sizeof negated, counters_place(block, TRACE_SHORTEST));
}

/* A thread that was stopped inside the entry probe has yet to write its note. */
static bool add_noted_start(const struct counter_file *file, uint32_t block,
                            const struct block_frame *frame, uint32_t offset,
                            struct record_list *out)
{
    struct trace_note note;
    counters_read(file, block, TRACE_NOTES + offset, &note, sizeof note);
    if (note.clock != frame->clock)
        return false;
    struct trace_start start = {
        {ring_label(sizeof start, TRACE_START, trace_detail(frame->record, offset)), frame->start}};
    memcpy(start.arguments, note.arguments, sizeof start.arguments);
    record_list_add(out, &start.record);
    return true;
}

void trace_block_end_calls(const struct counter_file *file, uint32_t block, uint64_t now,
                           int64_t shortest, struct record_list *out)
{
    struct block_head head;
    counters_read(file, block, 0, &head, sizeof head);
    const uint32_t depth = MIN(head.state.top / FRAME_SIZE, FRAME_LIMIT - 1U);
    const uint64_t clock = (uint64_t)head.state.clock + (now - MIN(now, head.state.last));
    AUTO_FREE struct block_frame *frames = memory_zeroed(depth + 1, sizeof *frames);
    counters_read(file, block, BLOCK_FRAMES, frames, (depth + 1) * sizeof *frames);
    for (uint32_t i = 1; shortest && i <= depth; i++)
        if (frames[i].start != START_WRITTEN &&
            (int64_t)(clock - (uint64_t)frames[i].clock) >= shortest &&
            add_noted_start(file, block, &frames[i], i * FRAME_SIZE, out))
            frames[i].start = START_WRITTEN;
    for (uint32_t i = depth; i; i--) {
        const uint64_t detail = trace_detail(frames[i].record, i * FRAME_SIZE);
        const struct trace_end end = {{ring_label(sizeof end, TRACE_UNFINISHED, detail), now},
                                      .elapsed = (int64_t)(clock - (uint64_t)frames[i].clock)};
        if (frames[i].start == START_WRITTEN)
            record_list_add(out, &end.record);
    }
}
