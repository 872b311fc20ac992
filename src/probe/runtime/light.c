/* The turns that a light run takes: which functions are light, and when their calls are timed. */
#include "probe/runtime/light.h"

#include "probe/runtime/gauge.h"
#include "probe/runtime/in_target.h"

#define LIGHT IN_BLOCK(struct light_state, LIGHT_STATE)
#define SKIPPED(offset) IN_BLOCK(struct light_skipped, SKIPPED_KEY + (offset))
#define SAMPLE(node) IN_BLOCK(struct light_sample, light_sample_offset(node))

enum {
    FREQUENT_WITHIN = 50, /* a trial's calls must come within so many times `trial_ticks` */
    TRIAL_START_SHIFT = 16,
    FURTHEST_OWNER = 64, /* frames */
};

IN_RUNTIME void runtime_judge_trial(uint32_t record);
IN_RUNTIME void runtime_settle(int64_t gap, uint64_t height);

void runtime_judge_trial(uint32_t record)
{
    volatile struct light_trial __seg_gs *const trial =
        IN_BLOCK(struct light_trial, TRIAL_TICKS + record / 4);
    const uint32_t now = (uint32_t)(STATE->last >> TRIAL_START_SHIFT);
    if (trial->ticks > LIGHT->trial_ticks)
        NODE(record)->pace = NODE(record)->pace ? PACE_NO_LONGER_LIGHT : PACE_UNPROVED;
    else if (now - trial->start < FREQUENT_WITHIN * LIGHT->trial_ticks >> TRIAL_START_SHIFT)
        NODE(record)->pace = PACE_LIGHT;
    trial->ticks = trial->calls = 0;
    trial->start = now;
}

/* What so many short calls take at most. */
INLINE int64_t short_ticks(int64_t calls)
{
    return calls * (LIGHT->trial_ticks / TRIAL_CALLS);
}

/* The frame of the nearest open call that is always timed. */
INLINE uint32_t find_owner(void)
{
    uint32_t frame = STATE->top;
    for (int i = 0; i < FURTHEST_OWNER && frame >= FRAME_SIZE &&
                    NODE(FRAME(frame)->record)->pace == PACE_LIGHT;
         i++)
        frame -= FRAME_SIZE;
    return frame;
}

/* What so many skipped calls have taken so far, in that context. */
INLINE int64_t usual_ticks(uint32_t context, int32_t calls)
{
    const uint64_t before = SAMPLE(context)->skipped, most = (uint64_t)short_ticks(1);
    const int64_t pooled = SAMPLE(context)->pooled;
    const uint64_t each = before ? (uint64_t)(pooled > 0 ? pooled : 0) / before : most;
    return calls * (int64_t)(each < most ? each : most);
}

/* Time that skipped calls had a part in goes to their owner, and the harvest divides it. The rest
 * of a long gap stays with the innermost call that has a frame. */
INLINE void pool(int64_t ticks, int32_t skipped, int is_long)
{
    const uint32_t top = STATE->top, owner = find_owner(), context = FRAME(owner)->context;
    const int64_t due = skipped * LIGHT->skip_cost * STATE->slowness >> 2 * FINE_BITS;
    const int64_t most = is_long ? usual_ticks(context, skipped) + due : ticks;
    ticks = most < ticks ? most : ticks;
    const int64_t cost = due < ticks ? due : ticks;
    NODE(FRAME(top)->context)->self -= ticks;
    STATE->clock -= cost;
    for (uint32_t frame = top, i = 0; frame > owner && i < FURTHEST_OWNER; frame -= FRAME_SIZE, i++)
        FRAME(frame)->clock += ticks - cost;
    SAMPLE(context)->pooled += ticks - due;
    SAMPLE(context)->skipped += (uint64_t)skipped;
}

/* As an entry probe finds it. */
INLINE uint32_t find_context(uint32_t record, uint32_t parent)
{
    if (parent >= BLOCK_RECORDS)
        return record;
    if (NODE(parent)->record == record && NODE(NODE(parent)->parent)->record == record)
        return parent;
    for (uint32_t at = IN_BLOCK(uint32_t, BLOCK_BUCKETS)[block_bucket(record, parent)],
                  newer = UINT32_MAX;
         at < newer; newer = at, at = NODE(at)->next)
        if (NODE(at)->record == record && NODE(at)->parent == parent)
            return at;
    return NODE(parent)->depth < CONTEXT_DEPTH_LIMIT ? runtime_add_context(record, parent) : record;
}

INLINE uint64_t height_of(uint32_t skipped)
{
    return STATE->stack_top + SKIPPED(skipped)->key + SKIPPED_KEY_TO_HEIGHT;
}

/* Gives frames to the skipped calls that are open above `height`, so that the call which is about
 * to be timed has its true callers. They stay counted as skipped, and have no start. */
INLINE void adopt(uint64_t height)
{
    const uint32_t innermost = (uint16_t)LIGHT->top / SKIPPED_SIZE * SKIPPED_SIZE;
    for (uint32_t at = innermost; at; at -= SKIPPED_SIZE) {
        if (height_of(at) > height) /* it has been left */
            SKIPPED(at)->record = 0;
        else
            height = height_of(at) - 1;
    }
    uint32_t top = STATE->top;
    for (uint32_t at = SKIPPED_SIZE; at <= innermost && top < (FRAME_LIMIT - 1) * FRAME_SIZE;
         at += SKIPPED_SIZE) {
        const uint32_t record = SKIPPED(at)->record;
        if (record < BLOCK_RECORDS || height_of(at) <= FRAME(top)->height)
            continue;
        const uint32_t context = find_context(record, FRAME(top)->context);
        top += FRAME_SIZE;
        FRAME(top)->height = height_of(at);
        FRAME(top)->clock = STATE->clock;
        FRAME(top)->off = STATE->off;
        FRAME(top)->context = context;
        FRAME(top)->record = record;
        FRAME(top)->start = 0;
        NODE(record)->depth++;
        STATE->top = top;
    }
    LIGHT->top = 0;
}

INLINE void begin_phase(uint32_t phase, int32_t calls)
{
    LIGHT->phase = phase;
    LIGHT->calls_left = calls;
    LIGHT->phase_start = STATE->last;
}

/* From half to one and a half times the mean, so that no period of the program's is in step. */
INLINE int64_t draw_interval(void)
{
    const uint64_t mean = (uint64_t)SAMPLED_CALLS * SKIPPED_PER_SAMPLED;
    const uint64_t mixed = (LIGHT->random ^ STATE->last) * UINT64_C(0x9e3779b97f4a7c15);
    LIGHT->random = mixed ^ mixed >> 29;
    return (int64_t)(mean / 2 + ((mixed >> 32) * mean >> 32));
}

INLINE void take_turn(int has_long_gap)
{
    if (LIGHT->phase == PHASE_SKIPPING) {
        const int watches = has_long_gap || LIGHT->until_sample <= 0;
        begin_phase(watches ? PHASE_WATCHING : PHASE_SKIPPING, watches ? WATCHED_CALLS : INT32_MAX);
    } else if (LIGHT->calls_left >= 0) {
        return;
    } else if (LIGHT->phase == PHASE_WATCHING &&
               (int64_t)(STATE->last - LIGHT->phase_start) > short_ticks(WATCHED_CALLS)) {
        begin_phase(PHASE_WATCHING, WATCHED_CALLS); /* calls so far apart are cheap to time */
    } else if (LIGHT->phase == PHASE_WATCHING && LIGHT->until_sample <= 0) {
        begin_phase(PHASE_SAMPLING, SAMPLED_CALLS);
        LIGHT->until_sample = draw_interval();
    } else {
        begin_phase(PHASE_SKIPPING, INT32_MAX);
    }
}

/* Whether skipped calls have been too slow, in this gap or in a run of gaps. */
INLINE int has_overrun(int64_t gap, int32_t skipped)
{
    const int64_t overrun = LIGHT->overrun + gap - short_ticks(skipped);
    const int is_long = overrun > LIGHT->long_gap;
    LIGHT->overrun = is_long || overrun < 0 ? 0 : overrun;
    LIGHT->doubtful += is_long ? overrun : STATE->off - LIGHT->off;
    return is_long;
}

/* At a reading of the clock, if calls were skipped in the `gap` before it or a phase is over.
 * `height` is that of an entry, or 0 for an exit. */
void runtime_settle(int64_t gap, uint64_t height)
{
    const int32_t skipped = LIGHT->granted - LIGHT->credit;
    const int is_long = skipped > 0 && has_overrun(gap, skipped);
    if (skipped > 0) {
        const int64_t off = STATE->off - LIGHT->off;
        pool(gap > off ? gap - off : 0, skipped, is_long);
        LIGHT->until_sample -= skipped;
    }
    adopt(height);
    take_turn(is_long);
    LIGHT->granted = LIGHT->credit = LIGHT->phase == PHASE_SKIPPING ? SKIPPED_PER_READING : 0;
    forgive_slow_path();
}
