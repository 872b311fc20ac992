#include "arch/interface/timing.h"

#include "arch/x86_64/decoder.h"
#include "arch/x86_64/emulate/operation.h"
#include "base/text.h"

enum { FIRST_VECTOR_BIT = 16, FLAGS_BIT = 48 };

static uint64_t bit_of(ZydisRegister part)
{
    if (part >= ZYDIS_REGISTER_FLAGS && part <= ZYDIS_REGISTER_RFLAGS)
        return UINT64_C(1) << FLAGS_BIT;
    const ZydisRegister whole = decoder_whole_register(part);
    if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 && whole != ZYDIS_REGISTER_RSP)
        return UINT64_C(1) << (whole - ZYDIS_REGISTER_RAX);
    if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM31)
        return UINT64_C(1) << (FIRST_VECTOR_BIT + whole - ZYDIS_REGISTER_ZMM0);
    return 0;
}

/* Each of these has dozens of forms, which only their names have in common. */
static bool takes_cycles(const ZydisDecodedInstruction *info)
{
    static const char *const stems[] = {
        "imul",  "mul",  "pmul", "pmadd",  "pclmul", "adds",   "addp",   "subs", "subp",  "mins",
        "minp",  "maxs", "maxp", "fmadd",  "fmsub",  "fnmadd", "fnmsub", "cvt",  "round", "rcp",
        "rsqrt", "aes",  "sha1", "sha256", "crc32",  "popcnt", "pdep",   "pext"};
    const char *name = decoder_mnemonic_name(info->mnemonic);
    name += *name == 'v';
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (text_starts_with(name, stems[i]))
            return true;
    return false;
}

struct instruction_timing instruction_timing(const uint8_t *bytes, size_t size)
{
    struct decoded decoded;
    struct operation operation;
    if (!decoder_decode(bytes, size, &decoded) || !operation_decode(bytes, size, 0, &operation))
        return (struct instruction_timing){0};
    struct instruction_timing timing = {
        .touches_memory = operation_touches_memory(&operation),
        .is_slow = operation.is_slow,
        .is_interruptible = operation.opcode == OP_STRING && operation.repeats,
        .retires_in_parts = operation.opcode == OP_DIVIDE,
        .takes_cycles = takes_cycles(&decoded.info),
    };
    for (size_t i = 0; i < decoded.info.operand_count && operation.opcode != OP_NOP; i++) {
        const ZydisDecodedOperand *const operand = &decoded.operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            timing.reads |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
            timing.reads |= bit_of(operand->reg.value);
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            timing.writes |= bit_of(operand->reg.value);
    }
    return timing;
}
