/* Calls that only seemed to have ended.
 *
 * A call or an exit that is higher on the stack than open calls means that a longjmp has left
 * those. But it may also be on a signal's or a coroutine's stack that is a local array of an outer
 * function. Only the exit of one of those calls can tell. So they are set aside as they are ended,
 * and at such an exit their ending is undone. */
#include "probe/runtime/in_target.h"

/* Calls further down are taken to be on another stack, where they end as it is left. */
enum { OWN_STACK_SIZE = 7 << 20 };
/* No stack can be in use with less than this left, as a probe needs it. */
enum { LEAST_ROOM = 216 };

IN_RUNTIME void runtime_set_aside(uint64_t height, uint32_t top);
IN_RUNTIME void runtime_find_call(uint64_t height, uint32_t top);

INLINE void copy_frame(volatile struct block_frame __seg_gs *to,
                       const volatile struct block_frame __seg_gs *from)
{
    to->height = from->height;
    to->clock = from->clock;
    to->off = from->off;
    to->context = from->context;
    to->record = from->record;
    to->start = from->start;
}

INLINE int has_same_parent(uint32_t top)
{
    const uint32_t parent = STATE->aside_parent;
    return parent <= top && FRAME(parent)->clock == STATE->aside_parent_clock;
}

/* The calls deeper than `height` are about to be ended. */
void runtime_set_aside(uint64_t height, uint32_t top)
{
    uint32_t parent = top;
    while (parent >= FRAME_SIZE && FRAME(parent)->height > height)
        parent -= FRAME_SIZE;
    const uint64_t outermost = FRAME(parent + FRAME_SIZE)->height;
    /* One that is so near is exiting, perhaps with words that its caller pushed as the loader's
     * resolver does, or has had its return address overwritten. */
    if (parent == top || outermost - height < LEAST_ROOM || outermost > OWN_STACK_SIZE)
        return;
    uint32_t count = STATE->aside_count;
    if (STATE->aside_parent != parent || !has_same_parent(top) ||
        ASIDE(count - 1)->frame.height >= outermost)
        count = 0;
    STATE->asides += !count;
    for (uint32_t at = parent + FRAME_SIZE;
         at <= top && count < ASIDE_LIMIT && FRAME(at)->height <= OWN_STACK_SIZE;
         at += FRAME_SIZE, count++) {
        copy_frame(&ASIDE(count)->frame, FRAME(at));
        ASIDE(count)->inclusive = NODE(FRAME(at)->record)->inclusive;
        ASIDE(count)->inclusive_off = NODE(FRAME(at)->record)->inclusive_off;
        ASIDE(count)->length = 0;
    }
    STATE->aside_count = count;
    STATE->aside_parent = parent;
    STATE->aside_parent_clock = FRAME(parent)->clock;
}

INLINE void end_call(uint32_t at)
{
    const uint32_t record = FRAME(at)->record;
    if (STATE->arena_next)
        runtime_add_length(at, 0);
    if (--NODE(record)->depth)
        return;
    NODE(record)->inclusive += STATE->clock - FRAME(at)->clock;
    NODE(record)->inclusive_off += STATE->off - FRAME(at)->off;
}

/* Returns whether the call at that height was among those set aside. */
INLINE int revive(uint64_t height, uint32_t top)
{
    uint32_t own = top;
    while (own >= FRAME_SIZE && FRAME(own)->height > height + 1)
        own -= FRAME_SIZE;
    if (FRAME(own)->height == height + 1)
        return 0;
    uint32_t count = has_same_parent(top) ? STATE->aside_count % (ASIDE_LIMIT + 1) : 0;
    STATE->aside_count = count;
    while (count && ASIDE(count - 1)->frame.height > height + 1)
        count--;
    if (!count || ASIDE(count - 1)->frame.height != height + 1 ||
        STATE->aside_parent / FRAME_SIZE + count >= FRAME_LIMIT)
        return 0;
    for (; top > STATE->aside_parent && top >= FRAME_SIZE; top -= FRAME_SIZE)
        end_call(top);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t record = ASIDE(i)->frame.record;
        top += FRAME_SIZE;
        copy_frame(FRAME(top), &ASIDE(i)->frame);
        runtime_retract_length(i);
        if (NODE(record)->depth++)
            continue;
        NODE(record)->inclusive = ASIDE(i)->inclusive;
        NODE(record)->inclusive_off = ASIDE(i)->inclusive_off;
    }
    STATE->aside_count = 0;
    STATE->revivals++;
    STATE->top = top;
    return 1;
}

/* For an exit that is not the innermost open call's. */
void runtime_find_call(uint64_t height, uint32_t top)
{
    if (!revive(height, top))
        runtime_set_aside(height, top);
}
