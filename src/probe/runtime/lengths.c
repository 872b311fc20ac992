/* Adds a call's length to a thread's histograms, where the probe's own short way does not do. */
#include "probe/runtime/lengths.h"

#include "probe/runtime/in_target.h"

#define LENGTHS(offset) IN_BLOCK(struct block_lengths, offset)
#define LONG_CALL(lengths, index) (IN_BLOCK(struct block_long_call, (lengths)->slowest) + (index))

typedef volatile struct block_lengths __seg_gs lengths_in_block;

/* The slowest calls leave the end of the arena to the histograms. */
enum { CACHE_LINE = 64, KEPT_FOR_HISTOGRAMS = 6 << 20 };

/* Zeroes, or 0 if they would not end below `limit`. */
INLINE uint32_t allocate(uint32_t size, uint32_t limit)
{
    const uint32_t start = STATE->arena_next;
    if (start < BLOCK_SPARE || start > limit || size > limit - start)
        return 0;
    STATE->arena_next = start + (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    return start;
}

INLINE uint32_t lengths_of(uint32_t record)
{
    if (NODE(record)->lengths || record < BLOCK_RECORDS)
        return NODE(record)->lengths;
    const uint32_t offset = allocate(sizeof(struct block_lengths), BLOCK_SIZE);
    if (!offset)
        return 0;
    LENGTHS(offset)->min = UINT64_MAX;
    LENGTHS(offset)->slowest =
        allocate(STATE->slowest_count * (uint32_t)sizeof(struct block_long_call),
                 BLOCK_SIZE - KEPT_FOR_HISTOGRAMS);
    STATE->lacks_slowest |= STATE->slowest_count && !LENGTHS(offset)->slowest;
    return NODE(record)->lengths = offset;
}

INLINE void add_to_bucket(lengths_in_block *lengths, uint64_t length, int64_t calls)
{
    const uint32_t bucket = length_bucket(length), row = bucket / LENGTH_STEPS;
    const uint32_t counts =
        lengths->rows[row] ?: allocate(LENGTH_STEPS * sizeof(uint64_t), BLOCK_SIZE);
    lengths->rows[row] = counts;
    lengths->sum += length * (uint64_t)calls;
    if (counts)
        IN_BLOCK(int64_t, counts)[bucket % LENGTH_STEPS] += calls;
    else
        lengths->is_partial = STATE->lacks_lengths = 1;
}

INLINE uint32_t slowest_count(const lengths_in_block *lengths)
{
    return lengths->slowest ? STATE->slowest_count : 0;
}

INLINE uint32_t shortest_kept(const lengths_in_block *lengths)
{
    uint32_t shortest = 0;
    for (uint32_t i = 0; i < slowest_count(lengths); i++) {
        if (!LONG_CALL(lengths, i)->start)
            return i;
        if (LONG_CALL(lengths, i)->length < LONG_CALL(lengths, shortest)->length)
            shortest = i;
    }
    return shortest;
}

/* The nearest callers come from the frames, which are right even where the tree is not. */
INLINE void describe(volatile struct block_long_call __seg_gs *call, uint32_t frame)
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
    if (!slowest_count(lengths)) {
        lengths->threshold = lengths->max + 1;
        return;
    }
    volatile struct block_long_call __seg_gs *call = LONG_CALL(lengths, shortest_kept(lengths));
    call->length = length;
    call->start = FRAME(frame)->start;
    call->was_left = (uint8_t)was_left;
    describe(call, frame);
    call = LONG_CALL(lengths, shortest_kept(lengths));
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
    if (frame < FRAME_SIZE || !FRAME(frame)->start)
        return;
    const int64_t ticks = (int64_t)(STATE->last - FRAME(frame)->start) - STATE->leave_cost;
    const uint64_t length = ticks < 0 ? 0 : (uint64_t)ticks;
    const uint32_t arena_before = STATE->arena_next, offset = lengths_of(FRAME(frame)->record);
    if (!offset) {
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
        STATE->last = runtime_ticks();
}

void runtime_retract_length(uint32_t aside)
{
    const uint32_t offset = NODE(ASIDE(aside)->frame.record)->lengths;
    if (!ASIDE(aside)->length || !offset)
        return;
    const uint64_t length = ASIDE(aside)->length - 1;
    lengths_in_block *const lengths = LENGTHS(offset);
    add_to_bucket(lengths, length, -1);
    lengths->left--;
    if (lengths->min == length)
        lengths->min = lengths->previous_min;
    for (uint32_t i = 0; i < slowest_count(lengths); i++)
        if (LONG_CALL(lengths, i)->start == ASIDE(aside)->frame.start)
            LONG_CALL(lengths, i)->start = lengths->threshold = 0;
}
