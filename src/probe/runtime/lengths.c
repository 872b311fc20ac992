/* Adds a call's length to a thread's histograms, where the probe's own short way does not do. */
#include "probe/runtime/lengths.h"

#include "probe/runtime/in_target.h"

#define LENGTHS(offset) IN_BLOCK(struct block_lengths, offset)

typedef volatile struct block_lengths __seg_gs lengths_in_block;
typedef volatile struct block_long_call __seg_gs call_in_block;

struct slowest {
    call_in_block *calls;
    uint32_t count;
};

/* The slowest calls leave the end of the arena to the histograms. */
enum { CACHE_LINE = 64, KEPT_FOR_HISTOGRAMS = 6 << 20 };

INLINE int is_in_arena(uint32_t offset, uint32_t size)
{
    return offset - BLOCK_SPARE <= SPARE_SIZE - size;
}

/* Zeroes, or 0 if they would not end below `limit`. It is atomic because new threads and children
 * share their maker's block once the tracer has been killed. */
INLINE uint32_t allocate(uint32_t size, uint32_t limit)
{
    const uint32_t start = STATE->arena_next;
    if (start < BLOCK_SPARE || start > limit || size > limit - start)
        return 0;
    uint32_t found = start;
    __asm__ volatile("lock cmpxchg %1, %%gs:%c2"
                     : "+a"(found)
                     : "r"(start + (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE),
                       "i"(offsetof(struct block_head, state.arena_next))
                     : "cc", "memory");
    return found == start ? start : 0;
}

INLINE uint32_t add_lengths(void)
{
    const uint32_t offset = allocate(sizeof(struct block_lengths), BLOCK_SIZE);
    if (!offset)
        return LENGTHS_HAD_NO_ROOM;
    LENGTHS(offset)->min = UINT64_MAX;
    LENGTHS(offset)->slowest =
        allocate(STATE->slowest_count * (uint32_t)sizeof(struct block_long_call),
                 BLOCK_SIZE - KEPT_FOR_HISTOGRAMS);
    STATE->lacks_slowest |= STATE->slowest_count && !LENGTHS(offset)->slowest;
    return offset;
}

INLINE void add_to_bucket(lengths_in_block *lengths, uint64_t length, int64_t calls)
{
    const uint32_t bucket = length_bucket(length), row = bucket / LENGTH_STEPS;
    const uint32_t counts = lengths->rows[row] ?: allocate(LENGTH_ROW_SIZE, BLOCK_SIZE);
    lengths->rows[row] = counts;
    lengths->sum += length * (uint64_t)calls;
    if (is_in_arena(counts, LENGTH_ROW_SIZE))
        IN_BLOCK(uint64_t, counts)[bucket % LENGTH_STEPS] += (uint64_t)calls;
    else
        lengths->is_partial = STATE->lacks_lengths = 1;
}

INLINE struct slowest slowest_of(const lengths_in_block *lengths)
{
    const uint32_t offset = lengths->slowest, count = STATE->slowest_count;
    return (struct slowest){IN_BLOCK(struct block_long_call, offset),
                            is_in_arena(offset, count * (uint32_t)sizeof(call_in_block)) ? count
                                                                                         : 0};
}

/* Or an empty place. */
INLINE call_in_block *shortest_kept(struct slowest slowest)
{
    call_in_block *shortest = slowest.calls;
    for (call_in_block *call = slowest.calls; call < slowest.calls + slowest.count; call++) {
        if (!call->start)
            return call;
        if (call->length < shortest->length)
            shortest = call;
    }
    return shortest;
}

/* The nearest callers come from the frames, which are right even where the tree is not. */
INLINE void describe(call_in_block *call, uint32_t frame)
{
    uint8_t count = 0;
    for (frame -= FRAME_SIZE; frame >= FRAME_SIZE && count < KEPT_CALLERS; frame -= FRAME_SIZE)
        call->callers[count++] = FRAME(frame)->record;
    call->caller_count = count;
    call->outer_context = FRAME(frame)->context;
    call->outer_count = (uint16_t)(frame / FRAME_SIZE);
}

INLINE void keep(lengths_in_block *lengths, uint32_t frame, uint64_t length, int was_left)
{
    lengths->max = length > lengths->max ? length : lengths->max;
    const struct slowest slowest = slowest_of(lengths);
    if (!slowest.count) {
        lengths->threshold = lengths->max + 1;
        return;
    }
    call_in_block *call = shortest_kept(slowest);
    call->length = length;
    call->start = FRAME(frame)->start;
    call->was_left = (uint8_t)was_left;
    describe(call, frame);
    call = shortest_kept(slowest);
    lengths->threshold = call->start ? call->length + 1 : 0;
}

/* The calls that are set aside are in the order of their heights. */
INLINE void note_if_set_aside(uint32_t frame, uint64_t length)
{
    uint32_t low = 0;
    for (uint32_t high = STATE->aside_count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (ASIDE(middle)->frame.height < FRAME(frame)->height)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < STATE->aside_count && ASIDE(low)->frame.start == FRAME(frame)->start)
        ASIDE(low)->length = length + 1;
}

void runtime_add_length(uint32_t frame, uint32_t weight)
{
    const uint32_t record = FRAME(frame)->record;
    if (frame < FRAME_SIZE || record < BLOCK_RECORDS || !FRAME(frame)->start)
        return;
    const int64_t ticks = (int64_t)(STATE->arrived - FRAME(frame)->start) - STATE->leave_cost;
    const uint64_t length = ticks < 0 ? 0 : (uint64_t)ticks;
    const uint32_t arena_before = STATE->arena_next;
    const uint32_t offset = NODE(record)->lengths ?: add_lengths();
    NODE(record)->lengths = offset;
    if (offset == LENGTHS_HAD_NO_ROOM) {
        STATE->lacks_lengths = 1;
        return;
    }
    lengths_in_block *const lengths = LENGTHS(offset);
    add_to_bucket(lengths, length, weight ?: 1);
    if (length < lengths->min) {
        lengths->previous_min = lengths->min;
        lengths->min = length;
    }
    if (length >= lengths->threshold)
        keep(lengths, frame, length, !weight);
    if (!weight) {
        lengths->left++;
        note_if_set_aside(frame, length);
    }
    if (STATE->arena_next != arena_before) /* the page faults are not the caller's time */
        forgive_slow_path();
}

void runtime_retract_length(uint32_t aside)
{
    const uint32_t offset = NODE(ASIDE(aside)->frame.record)->lengths;
    const uint64_t length = ASIDE(aside)->length - 1;
    if (length > INT64_MAX || offset < BLOCK_SPARE)
        return;
    lengths_in_block *const lengths = LENGTHS(offset);
    add_to_bucket(lengths, length, -1);
    lengths->left--;
    if (lengths->min == length)
        lengths->min = lengths->previous_min;
    const struct slowest slowest = slowest_of(lengths);
    for (uint32_t i = 0; i < slowest.count; i++)
        if (slowest.calls[i].start == ASIDE(aside)->frame.start)
            slowest.calls[i].start = lengths->threshold = 0;
}
