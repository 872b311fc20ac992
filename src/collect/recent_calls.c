#include "collect/recent_calls.h"

#include "base/clock.h"
#include "base/hash.h"
#include "events/perf/event.h"
#include "target/thread_code.h"

/* Callers that take turns soon make the streak that is asked for too long for any of them. */
enum { SHORTEST_STREAK = 4, STREAK_PER_CHANGE = 16 };

/* After longer, the descriptor may well be another file's. */
static const uint64_t LONGEST_KEPT_NS = 30 * NS_PER_MS;

static uint64_t key_of(const struct snapshot *snapshot)
{
    const struct registers *const registers = &snapshot->registers;
    const uint64_t place =
        hash_combine(hash_word(registers->value[REGISTER_PC]), registers->value[REGISTER_SP]);
    return hash_combine(hash_combine(place, registers_argument(registers, 0)),
                        snapshot->thread->ordinal);
}

static struct recent_call *call_of(struct recent_calls *calls, const struct snapshot *snapshot)
{
    const uint64_t key = key_of(snapshot);
    struct recent_call *const call = &calls->items[key % RECENT_CALLS];
    if (call->key != key)
        *call = (struct recent_call){key};
    return call;
}

void recent_calls_note(struct recent_calls *calls, const struct snapshot *snapshot, uint32_t stack)
{
    if (!snapshot->kernel_frame_count || snapshot->kernel_frames[0] == PERF_FRAME_GUEST ||
        !registers_are_of_call(&snapshot->registers, thread_code_read, snapshot->thread))
        return;
    struct recent_call *const call = call_of(calls, snapshot);
    call->time_ns = snapshot->time_ns;
    call->stack = stack;
    call->kernel_depth = (uint32_t)snapshot->kernel_frame_count;
}

static uint32_t add_innermost(struct profile *profile, uint32_t onto, uint32_t from, uint32_t depth)
{
    if (!depth)
        return onto;
    const struct profile_stack top = profile->stacks.items[from];
    return profile_intern_stack(profile, add_innermost(profile, onto, top.caller, depth - 1),
                                top.location);
}

uint32_t recent_calls_complete(struct recent_calls *calls, struct profile *profile,
                               const struct snapshot *snapshot, uint32_t stack)
{
    if (!registers_are_of_call(&snapshot->registers, thread_code_read, snapshot->thread))
        return 0;
    struct recent_call *const call = call_of(calls, snapshot);
    if (call->caller != stack)
        *call = (struct recent_call){call->key, .caller = stack,
                                     .changes = call->changes + (call->caller != 0)};
    if (++call->streak < SHORTEST_STREAK + STREAK_PER_CHANGE * call->changes || !call->stack ||
        snapshot->time_ns > call->time_ns + LONGEST_KEPT_NS)
        return 0;
    return add_innermost(profile, stack, call->stack, call->kernel_depth);
}
