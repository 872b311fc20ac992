/* Writes the records of traced calls, for the hooks in tracing_probes.S. */
#include "probe/runtime/tracing.h"

#include "probe/runtime/ring_writer.h"

#define NOTE(frame) IN_BLOCK(struct trace_note, TRACE_NOTES + (frame))

/* The loader's resolver drops two words of its caller's before it jumps on. */
enum { MOST_DROPPED_BEFORE_JUMP = 16 };
enum { SMALLEST_PAGE = 4096 };

IN_RUNTIME void runtime_trace_start(uint64_t first, uint32_t frame, uint64_t second,
                                    uint64_t third);
IN_RUNTIME void runtime_trace_untimed(uint32_t record, uint64_t first, uint64_t second,
                                      uint64_t third);
IN_RUNTIME void runtime_trace_drop(void);
IN_RUNTIME void runtime_trace_end(uint64_t height, uint32_t frame, uint64_t result, uint32_t kind);
IN_RUNTIME void runtime_trace_slow_end(uint64_t height, uint32_t frame, uint64_t result,
                                       uint32_t kind);

/* For the ends of the calls up to that frame. */
INLINE uint64_t room_for_ends(uint32_t frame)
{
    return frame / FRAME_SIZE * (sizeof(struct trace_end) + sizeof(struct ring_gap));
}

/* The first write to a page of the ring takes microseconds, which are no part of any call. */
INLINE void forgive_new_page(uint64_t head_before)
{
    if (__builtin_expect(((head_before - 1) ^ (RING->head - 1)) >= SMALLEST_PAGE, 0))
        forgive_slow_path();
}

INLINE void write_start(uint32_t kind, uint64_t detail, uint64_t ticks, uint64_t first,
                        uint64_t second, uint64_t third)
{
    volatile struct trace_start __seg_gs *const start = RING_NEXT(struct trace_start);
    start->record.label = ring_label(sizeof *start, kind, detail);
    start->record.ticks = ticks;
    start->arguments[0] = first;
    start->arguments[1] = second;
    start->arguments[2] = third;
    ring_commit(sizeof *start);
}

void runtime_trace_start(uint64_t first, uint32_t frame, uint64_t second, uint64_t third)
{
    const uint64_t head = RING->head;
    if (!ring_has_room(sizeof(struct trace_start) + room_for_ends(frame), STATE->last)) {
        FRAME(frame)->start = START_DROPPED;
        ring_drop();
        return;
    }
    FRAME(frame)->start = START_WRITTEN;
    write_start(TRACE_START, trace_detail(FRAME(frame)->record, frame), STATE->last, first, second,
                third);
    forgive_new_page(head);
}

void runtime_trace_untimed(uint32_t record, uint64_t first, uint64_t second, uint64_t third)
{
    const uint32_t top = STATE->top;
    const uint64_t ticks = runtime_ticks();
    if (!ring_has_room(sizeof(struct trace_start) + room_for_ends(top), ticks))
        ring_drop();
    else
        write_start(TRACE_START_ONLY, trace_detail(record, top + FRAME_SIZE), ticks, first, second,
                    third);
}

void runtime_trace_drop(void)
{
    ring_drop();
}

/* `kind` says how the call at `height` ends. Those that are deeper were left. */
INLINE void write_end(uint64_t height, uint32_t frame, uint64_t result, uint32_t kind)
{
    const uint64_t ticks = STATE->arrived; /* before the kernel was asked for the CPU time */
    /* The room was kept, unless the call was revived. */
    if (!ring_has_room(sizeof(struct trace_end) + room_for_ends(frame - FRAME_SIZE), ticks))
        return;
    const uint64_t deeper_by = FRAME(frame)->height - (height + 1);
    const int has_jumped = kind == TRACE_TAIL_CALL && deeper_by <= MOST_DROPPED_BEFORE_JUMP &&
                           FRAME(frame - FRAME_SIZE)->height <= height;
    volatile struct trace_end __seg_gs *const end = RING_NEXT(struct trace_end);
    end->record.label = ring_label(sizeof *end, !deeper_by || has_jumped ? kind : TRACE_LEFT,
                                   trace_detail(FRAME(frame)->record, frame));
    end->record.ticks = ticks;
    end->result = result;
    end->elapsed = STATE->clock - FRAME(frame)->clock;
    end->off = STATE->off - FRAME(frame)->off;
    ring_commit(sizeof *end);
}

void runtime_trace_end(uint64_t height, uint32_t frame, uint64_t result, uint32_t kind)
{
    const uint64_t head = RING->head;
    if (FRAME(frame)->start == START_WRITTEN)
        write_end(height, frame, result, kind);
    forgive_new_page(head);
}

/* Writes the starts that are missing up to that frame, if there is room for them all. */
INLINE int write_noted_starts(uint32_t last)
{
    const uint64_t most_room = last / FRAME_SIZE * sizeof(struct trace_start) + room_for_ends(last);
    if (FRAME(last)->start == START_WRITTEN)
        return 1;
    if (!ring_has_room(most_room, STATE->arrived))
        return 0;
    uint32_t frame = last;
    while (frame > FRAME_SIZE && FRAME(frame - FRAME_SIZE)->start != START_WRITTEN)
        frame -= FRAME_SIZE;
    for (; frame <= last; frame += FRAME_SIZE) {
        volatile struct trace_note __seg_gs *const note = NOTE(frame);
        write_start(note->clock == FRAME(frame)->clock ? TRACE_START
                                                       : TRACE_START_WITHOUT_ARGUMENTS,
                    trace_detail(FRAME(frame)->record, frame), FRAME(frame)->start,
                    note->arguments[0], note->arguments[1], note->arguments[2]);
        FRAME(frame)->start = START_WRITTEN;
    }
    return 1;
}

void runtime_trace_slow_end(uint64_t height, uint32_t frame, uint64_t result, uint32_t kind)
{
    const uint64_t head = RING->head;
    if (write_noted_starts(frame))
        write_end(height, frame, result, kind);
    else
        ring_drop();
    forgive_new_page(head);
}
