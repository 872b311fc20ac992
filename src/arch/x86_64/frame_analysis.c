/* What x86-64's instructions do to a frame. */
#include "arch/shared/frame_search.h"
#include "arch/x86_64/frame_registers.h"

enum { MOST_STEPS_TO_NEAR_RETURN = 16, WORD = 8, CALL_ALIGNMENT = 16 };

static struct value address_of(const struct frame_machine *machine,
                               const ZydisDecodedOperand *operand)
{
    const int base = register_id(operand->mem.base);
    if (base == NO_REGISTER || operand->mem.index != ZYDIS_REGISTER_NONE ||
        machine->registers[base].kind != VALUE_ORIGINAL)
        return NO_VALUE;
    return value_plus(machine->registers[base], operand->mem.disp.value);
}

static struct value read_operand(const struct frame_machine *machine,
                                 const ZydisDecodedOperand *operand)
{
    if (operand->size != WORD * 8)
        return NO_VALUE;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return frame_machine_load(machine, address_of(machine, operand));
    const bool is_register = operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
    const int id = is_register ? register_id(operand->reg.value) : NO_REGISTER;
    return id == NO_REGISTER ? NO_VALUE : machine->registers[id];
}

static void write_operand(struct frame_machine *machine, const ZydisDecodedOperand *operand,
                          struct value value)
{
    if (operand->size != WORD * 8)
        value = NO_VALUE;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        frame_machine_store(machine, address_of(machine, operand), value);
    else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
             register_id(operand->reg.value) != NO_REGISTER)
        machine->registers[register_id(operand->reg.value)] = value;
}

static struct value pop(struct frame_machine *machine)
{
    const struct value top = frame_machine_load(machine, machine->registers[REGISTER_SP]);
    machine->registers[REGISTER_SP] = value_plus(machine->registers[REGISTER_SP], WORD);
    return top;
}

static void forget_outputs(struct frame_machine *machine, const struct decoded *instruction)
{
    for (size_t i = 0; i < instruction->info.operand_count; i++)
        if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            write_operand(machine, &instruction->operands[i], NO_VALUE);
}

static void execute(struct frame_machine *machine, const struct decoded *instruction)
{
    const ZydisDecodedOperand *const first = &instruction->operands[0];
    const ZydisDecodedOperand *const second = &instruction->operands[1];
    const ZydisMnemonic mnemonic = instruction->info.mnemonic;
    struct value *const sp = &machine->registers[REGISTER_SP];
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
        const struct value pushed = read_operand(machine, first);
        *sp = value_plus(*sp, -WORD);
        frame_machine_store(machine, *sp, mnemonic == ZYDIS_MNEMONIC_PUSH ? pushed : NO_VALUE);
    } else if (mnemonic == ZYDIS_MNEMONIC_POP) {
        write_operand(machine, first, pop(machine));
    } else if (mnemonic == ZYDIS_MNEMONIC_POPFQ) {
        pop(machine);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        *sp = machine->registers[REGISTER_FP];
        machine->registers[REGISTER_FP] = pop(machine);
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV) {
        write_operand(machine, first, read_operand(machine, second));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA) {
        write_operand(machine, first, address_of(machine, second));
    } else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
               second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        const int64_t amount = second->imm.value.s;
        write_operand(machine, first,
                      value_plus(read_operand(machine, first),
                                 mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount));
    } else {
        forget_outputs(machine, instruction);
    }
}

static bool uses_locals(const struct frame_machine *machine, const struct decoded *instruction)
{
    for (size_t i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *const operand = &instruction->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RBP &&
            operand->mem.disp.value < 0)
            return value_equals(machine->registers[REGISTER_FP], value_original(REGISTER_FP));
    }
    return false;
}

enum step_kind frame_machine_step(struct frame_machine *machine, struct code_position code,
                                  size_t *target)
{
    struct decoded instruction;
    if (machine->at >= code.size ||
        !decoder_decode(code.bytes + machine->at, code.size - machine->at, &instruction))
        return STEPPED_END;
    machine->at += instruction.info.length;
    const ZydisDecodedOperand *const first = &instruction.operands[0];
    *target = machine->at + (size_t)instruction.info.raw.imm[0].value.s;
    switch (instruction.info.meta.category) {
    case ZYDIS_CATEGORY_RET:
        return STEPPED_RETURN;
    case ZYDIS_CATEGORY_CALL:
        frame_machine_call(machine);
        return STEPPED_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return STEPPED_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return STEPPED_JUMP;
        /* Through the GOT it is a tail call; anything else may be a switch. */
        return first->type == ZYDIS_OPERAND_TYPE_MEMORY && first->mem.base == ZYDIS_REGISTER_RIP
                   ? STEPPED_RETURN
                   : STEPPED_END;
    default:
        break;
    }
    const ZydisMnemonic mnemonic = instruction.info.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_HLT || mnemonic == ZYDIS_MNEMONIC_UD2 ||
        mnemonic == ZYDIS_MNEMONIC_INT3)
        return STEPPED_END;
    machine->has_used_locals |= uses_locals(machine, &instruction);
    execute(machine, &instruction);
    return STEPPED_NEXT;
}

/* A path that ran off a call that never returns, into the next function, is misaligned. */
bool frame_is_plausible(const struct frame_layout *layout, struct value sp_at_call)
{
    return sp_at_call.kind != VALUE_ORIGINAL || sp_at_call.base != layout->cfa_register ||
           ((int64_t)layout->cfa_offset - sp_at_call.offset) % CALL_ALIGNMENT == 0;
}

static bool pops_return_address(struct code_position code)
{
    struct decoded pop;
    uint8_t id = 0;
    if (code.at >= code.size || !decoder_decode(code.bytes + code.at, code.size - code.at, &pop) ||
        pop.info.mnemonic != ZYDIS_MNEMONIC_POP ||
        pop.operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;
    code.at += pop.info.length;
    return code_returns_to_register(code, &id) && register_id(pop.operands[0].reg.value) == id;
}

bool frame_layout_from_use(struct code_position code, bool after_call, struct frame_layout *out)
{
    if (pops_return_address(code)) {
        *out = EMPTY_FRAME_LAYOUT;
        return true;
    }
    CLEANUP(frame_search_deinit) struct frame_search search = {0};
    struct frame_machine machine = frame_machine_at(code.at);
    enum step_kind flow = STEPPED_NEXT;
    for (size_t steps = 0;
         steps < MOST_STEPS_TO_RETURN && frame_search_step(&search, &machine, code, &flow);
         steps++) {
        /* The first call of a function may be to a routine that makes its frame. */
        if (!after_call && machine.sp_at_call.kind != VALUE_UNKNOWN)
            continue;
        if (machine.has_used_locals) {
            *out = FRAME_POINTER_LAYOUT;
            return true;
        }
        const struct value fp = machine.registers[REGISTER_FP];
        if (!after_call && value_is_on_stack(fp) && fp.offset >= -WORD) {
            *out = (struct frame_layout){fp.offset + FRAME_POINTER_LAYOUT.cfa_offset, REGISTER_SP,
                                         .lost = FRAME_POINTER_LAYOUT.lost};
            return true;
        }
    }
    return false;
}

bool code_is_outside_frame(struct code_position code)
{
    CLEANUP(frame_search_deinit) struct frame_search search = {0};
    struct frame_machine machine = frame_machine_at(code.at);
    enum step_kind flow = STEPPED_NEXT;
    for (size_t steps = 0;
         steps < MOST_STEPS_TO_NEAR_RETURN && frame_search_step(&search, &machine, code, &flow);
         steps++)
        if (flow == STEPPED_RETURN && machine.sp_at_call.kind == VALUE_UNKNOWN)
            return value_equals(machine.registers[REGISTER_FP], value_original(REGISTER_FP));
    return false;
}
