/* Runs instructions on symbols in place of numbers: each register is "what register R held at the
 * start, plus N", "what was in memory there", a small number, or unknown. */
#pragma once

#include "arch/interface/frames.h"

enum { MOST_FRAME_SLOTS = 2 * FRAME_REGISTER_COUNT };

enum value_kind { VALUE_UNKNOWN, VALUE_ORIGINAL, VALUE_LOADED, VALUE_NUMBER };

struct value {
    uint8_t kind, base;
    int32_t offset;
};

struct frame_machine {
    size_t at;
    struct value registers[GENERAL_REGISTER_COUNT];
    struct {
        struct value address, content;
    } slots[MOST_FRAME_SLOTS]; /* the stores that may matter later */
    size_t slot_count;
    struct value sp_at_call; /* at the latest call on this path */
    bool has_used_locals;    /* through the frame pointer that it started with */
};

enum step_kind {
    STEPPED_NEXT,
    STEPPED_CALL,
    STEPPED_BRANCH,
    STEPPED_JUMP,
    STEPPED_RETURN,
    STEPPED_END
};

static const struct value NO_VALUE = {0};

static inline struct value value_original(unsigned id)
{
    return (struct value){VALUE_ORIGINAL, (uint8_t)id, 0};
}

static inline bool value_equals(struct value a, struct value b)
{
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static inline struct value value_plus(struct value value, int64_t amount)
{
    if (amount && (value.kind != VALUE_ORIGINAL ||
                   __builtin_add_overflow(value.offset, amount, &value.offset)))
        return NO_VALUE;
    return value;
}

/* Whether it is the first stack pointer, or lies below that. */
static inline bool value_is_on_stack(struct value value)
{
    return value.kind == VALUE_ORIGINAL && value.base == REGISTER_SP && value.offset <= 0 &&
           value.offset > INT32_MIN + ENTRY_CFA_OFFSET;
}

struct frame_machine frame_machine_at(size_t at);
struct value frame_machine_load(const struct frame_machine *machine, struct value address);
void frame_machine_store(struct frame_machine *machine, struct value address, struct value content);
void frame_machine_call(struct frame_machine *machine);

/* Each architecture supplies these two. */

/* Runs one instruction. `*target` is where a direct jump or branch goes. */
enum step_kind frame_machine_step(struct frame_machine *machine, struct code_position code,
                                  size_t *target);
/* Whether a function can have this frame. `sp_at_call` is of the path that led to a return. */
bool frame_is_plausible(const struct frame_layout *layout, struct value sp_at_call);
