/* Works out a frame's layout from its code, for code that has no unwind table (musl, GMP, start-up
 * files, the PLTs of some linkers) and for a sleeping thread, whose frame pointer is unknown.
 *
 * Run from the entry, the code tells where the caller's values went; run to a return, it tells
 * where they will be fetched from. */
#include "arch/shared/frame_search.h"

enum { MOST_STEPS_FROM_ENTRY = 20000 };

static void set_saved(struct frame_layout *layout, size_t index, int64_t offset)
{
    if (offset >= -ENTRY_CFA_OFFSET || offset != (frame_offset)offset)
        return;
    layout->lost &= (frame_mask) ~(1U << index);
    layout->saved |= (frame_mask)(1U << index);
    layout->saved_at[index] = (frame_offset)offset;
}

static void mark_changed_as_lost(const struct frame_machine *machine, struct frame_layout *layout)
{
    for (size_t i = 0; i < FRAME_REGISTER_COUNT; i++)
        if (!value_equals(machine->registers[FRAME_REGISTERS[i]],
                          value_original(FRAME_REGISTERS[i])))
            layout->lost |= (frame_mask)(1U << i);
}

/* Another path may have made a call since it was stored, so the register is not to be trusted. */
static bool is_live_return_slot(const struct frame_machine *machine, size_t index, size_t slot)
{
    const struct value sp = machine->registers[REGISTER_SP];
    return FRAME_REGISTERS[index] == REGISTER_RETURN &&
           (!value_is_on_stack(sp) || machine->slots[slot].address.offset >= sp.offset);
}

static bool layout_since_entry(const struct frame_machine *machine, bool size_is_fixed,
                               struct frame_layout *out)
{
    const bool by_sp = size_is_fixed && value_is_on_stack(machine->registers[REGISTER_SP]);
    const uint8_t base = by_sp ? REGISTER_SP : REGISTER_FP;
    if (!value_is_on_stack(machine->registers[base]))
        return false;
    *out = (struct frame_layout){ENTRY_CFA_OFFSET - machine->registers[base].offset, base};
    mark_changed_as_lost(machine, out);
    /* A copy after the first is a variable, which a callee may change. */
    for (size_t i = 0; i < FRAME_REGISTER_COUNT; i++)
        for (size_t slot = 0; slot < machine->slot_count && !(out->saved >> i & 1); slot++)
            if (((out->lost & 1U << i) || is_live_return_slot(machine, i, slot)) &&
                value_is_on_stack(machine->slots[slot].address) &&
                value_equals(machine->slots[slot].content, value_original(FRAME_REGISTERS[i])))
                set_saved(out, i, machine->slots[slot].address.offset - ENTRY_CFA_OFFSET);
    return frame_is_plausible(out, NO_VALUE);
}

/* Reads straight through, so that it also sees the cases of a switch. */
static bool has_variable_frame(struct code_position code)
{
    for (size_t at = 0, target = 0; at < code.size;) {
        struct frame_machine machine = frame_machine_at(at);
        frame_machine_step(&machine, code, &target);
        if (machine.registers[REGISTER_SP].kind == VALUE_UNKNOWN)
            return true;
        at = MAX(machine.at, at + INSTRUCTION_ALIGNMENT);
    }
    return false;
}

bool frame_layout_from_entry(struct code_position code, bool after_call, struct frame_layout *out)
{
    CLEANUP(frame_search_deinit) struct frame_search search = {0};
    struct frame_machine machine = frame_machine_at(0);
    struct frame_machine arrived = machine;
    bool has_arrived = code.at == 0;
    bool sets_frame_pointer = false;
    enum step_kind flow = STEPPED_NEXT;
    for (size_t steps = 0; frame_search_step(&search, &machine, code, &flow); steps++) {
        if (steps == MOST_STEPS_FROM_ENTRY)
            return false;
        sets_frame_pointer |= value_is_on_stack(machine.registers[REGISTER_FP]);
        /* What follows a call that never returns may also be reached with another frame. */
        if (machine.at == code.at && flow != STEPPED_END && flow != STEPPED_RETURN &&
            (!has_arrived || (after_call && flow == STEPPED_CALL))) {
            arrived = machine;
            has_arrived = true;
        }
    }
    /* A frame varies only between the setting of its frame pointer and the restoring. */
    const bool is_outside_frame = sets_frame_pointer && value_equals(arrived.registers[REGISTER_FP],
                                                                     value_original(REGISTER_FP));
    const bool size_is_fixed =
        code.at == 0 || is_outside_frame || (!search.paths_disagree && !has_variable_frame(code));
    return has_arrived && layout_since_entry(&arrived, size_is_fixed, out);
}

static bool layout_at_return(const struct frame_machine *machine, struct frame_layout *out)
{
    const struct value cfa = value_plus(machine->registers[REGISTER_SP], ENTRY_CFA_OFFSET);
    if (cfa.kind != VALUE_ORIGINAL || (cfa.base == REGISTER_SP && cfa.offset < ENTRY_CFA_OFFSET))
        return false;
    *out = (struct frame_layout){cfa.offset, cfa.base};
    mark_changed_as_lost(machine, out);
    for (size_t i = 0; i < FRAME_REGISTER_COUNT; i++) {
        const struct value value = machine->registers[FRAME_REGISTERS[i]];
        if (value.kind == VALUE_LOADED && value.base == cfa.base)
            set_saved(out, i, (int64_t)value.offset - cfa.offset);
    }
    return frame_is_plausible(out, machine->sp_at_call);
}

bool frame_layout_from_return(struct code_position code, bool after_call, struct frame_layout *out)
{
    CLEANUP(frame_search_deinit) struct frame_search search = {0};
    struct frame_machine machine = frame_machine_at(code.at);
    if (after_call)
        frame_machine_call(&machine);
    enum step_kind flow = STEPPED_NEXT;
    for (size_t steps = 0;
         steps < MOST_STEPS_TO_RETURN && frame_search_step(&search, &machine, code, &flow); steps++)
        if (flow == STEPPED_RETURN && layout_at_return(&machine, out))
            return true;
    return false;
}
