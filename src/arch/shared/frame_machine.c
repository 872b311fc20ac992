#include "arch/shared/frame_machine.h"

#include "base/memory.h"

struct frame_machine frame_machine_at(size_t at)
{
    struct frame_machine machine = {.at = at};
    for (unsigned id = 0; id < GENERAL_REGISTER_COUNT; id++)
        machine.registers[id] = value_original(id);
    return machine;
}

struct value frame_machine_load(const struct frame_machine *machine, struct value address)
{
    if (address.kind != VALUE_ORIGINAL)
        return NO_VALUE;
    for (size_t i = 0; i < machine->slot_count; i++)
        if (value_equals(machine->slots[i].address, address))
            return machine->slots[i].content;
    return (struct value){VALUE_LOADED, address.base, address.offset};
}

void frame_machine_store(struct frame_machine *machine, struct value address, struct value content)
{
    size_t i = 0;
    while (i < machine->slot_count && !value_equals(machine->slots[i].address, address))
        i++;
    const bool matters =
        content.kind == VALUE_ORIGINAL &&
        (REGISTER_BIT(content.base) &
         (CALLEE_SAVED_BITS | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_RETURN)));
    if (address.kind != VALUE_ORIGINAL || i == MOST_FRAME_SLOTS ||
        (i == machine->slot_count && !matters))
        return;
    machine->slots[i].address = address;
    machine->slots[i].content = content;
    machine->slot_count = MAX(machine->slot_count, i + 1);
}

void frame_machine_call(struct frame_machine *machine)
{
    for (unsigned id = 0; id < GENERAL_REGISTER_COUNT; id++)
        if (id != REGISTER_SP && !(REGISTER_BIT(id) & CALLEE_SAVED_BITS))
            machine->registers[id] = NO_VALUE;
    machine->sp_at_call = machine->registers[REGISTER_SP];
}
