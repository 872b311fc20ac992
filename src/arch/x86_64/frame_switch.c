/* Finds the way back from a function that has changed stacks, by running the rest of it. */
#include "arch/interface/frames.h"
#include "arch/x86_64/frame_registers.h"

enum { MOST_STEPS = 16, WORD_BITS = 64 };

static bool value_of(const struct registers *registers, int id, uint64_t *out)
{
    if (id == NO_REGISTER || !registers_has(registers, (unsigned)id))
        return false;
    *out = registers->value[id];
    return true;
}

static bool read_operand(const struct registers *registers, const struct word_reader *memory,
                         const ZydisDecodedOperand *operand, uint64_t *out)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return value_of(registers, register_id(operand->reg.value), out);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
        return false;
    uint64_t segment = 0;
    uint64_t base = 0;
    return (operand->mem.segment != ZYDIS_REGISTER_FS ||
            value_of(registers, REGISTER_THREAD_POINTER, &segment)) &&
           (operand->mem.base == ZYDIS_REGISTER_NONE ||
            value_of(registers, register_id(operand->mem.base), &base)) &&
           memory->read(memory->context, segment + base + (uint64_t)operand->mem.disp.value, out);
}

/* A move or a subtraction. Stores are left out: they do not lead back. */
static void execute(struct registers *registers, const struct word_reader *memory,
                    const struct decoded *instruction)
{
    const ZydisDecodedOperand *const to = &instruction->operands[0];
    const int id =
        to->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_id(to->reg.value) : NO_REGISTER;
    if (id == NO_REGISTER)
        return;
    const bool is_move = instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV;
    uint64_t value = 0;
    uint64_t before = 0;
    if (to->size == WORD_BITS && (is_move || value_of(registers, id, &before)) &&
        read_operand(registers, memory, &instruction->operands[1], &value))
        registers_set(registers, (unsigned)id, is_move ? value : before - value);
    else
        registers->known &= ~REGISTER_BIT(id);
}

bool frame_run_to_return(struct code_position code, struct registers *registers,
                         const struct word_reader *memory)
{
    struct decoded instruction;
    for (size_t steps = 0; steps < MOST_STEPS && code.at < code.size &&
                           decoder_decode(code.bytes + code.at, code.size - code.at, &instruction);
         steps++, code.at += instruction.info.length) {
        const ZydisMnemonic mnemonic = instruction.info.mnemonic;
        if (mnemonic == ZYDIS_MNEMONIC_RET)
            return registers_has(registers, REGISTER_SP);
        if (mnemonic == ZYDIS_MNEMONIC_CALL)
            registers->known &= REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_THREAD_POINTER);
        else if (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_SUB)
            execute(registers, memory, &instruction);
        else
            return false;
    }
    return false;
}
