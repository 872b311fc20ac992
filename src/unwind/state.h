/* The registers of one frame while unwinding. A saved one is fetched only if it is needed. */
#pragma once

#include "arch/arch.h"
#include "image/cfi_row.h"
#include "unwind/end.h"
#include "unwind/memory.h"

struct frame_state {
    uint64_t value[DWARF_REGISTER_COUNT];
    register_mask known; /* a REGISTER_BIT each */
    register_mask
        in_memory; /* of those, the ones whose `value` is the address where they are saved */
    struct unwind_memory *memory;
    enum unwind_end failure; /* why the latest call returned false */
};

static inline bool frame_state_fail(struct frame_state *state, enum unwind_end failure)
{
    state->failure = failure;
    return false;
}

static inline bool frame_state_read(struct frame_state *state, uint64_t address, uint64_t *out)
{
    return unwind_memory_read(state->memory, address, out) ||
           frame_state_fail(state, UNWIND_NO_MEMORY);
}

static inline bool frame_state_register(struct frame_state *state, uint64_t id, uint64_t *out)
{
    if (id >= DWARF_REGISTER_COUNT || !(state->known & REGISTER_BIT(id)))
        return frame_state_fail(state, UNWIND_NO_REGISTER);
    *out = state->value[id];
    return !(state->in_memory & REGISTER_BIT(id)) || frame_state_read(state, *out, out);
}

static inline void frame_state_set(struct frame_state *state, unsigned id, uint64_t value,
                                   bool in_memory)
{
    state->value[id] = value;
    state->known |= REGISTER_BIT(id);
    state->in_memory = (state->in_memory & ~REGISTER_BIT(id)) | (register_mask)in_memory << id;
}

/* Goes to the caller, and forgets all other registers. Set those that are known afterwards. */
static inline void frame_state_return(struct frame_state *state, uint64_t address, uint64_t sp)
{
    state->known = 0;
    frame_state_set(state, REGISTER_PC, address, false);
    frame_state_set(state, REGISTER_SP, sp, false);
}

/* Evaluates a DWARF expression of the unwind table. `*is_value` tells a value from an address. */
bool frame_state_evaluate(struct frame_state *state, struct cfi_expression expression, uint64_t cfa,
                          uint64_t *out, bool *is_value);
