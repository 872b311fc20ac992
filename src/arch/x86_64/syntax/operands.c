/* Operands in AT&T's order, the result last. objdump shows some that Zydis takes as implied, and
 * leaves out some that it lists. */
#include "arch/x86_64/syntax/syntax.h"
#include "base/memory.h"

#include <inttypes.h>

enum { MODE_REGISTER = 3, BASE_NEEDS_SIB = 4 };

struct writer {
    const struct decoded *decoded;
    uint64_t end;
    struct disassembly *out;
    bool has_written;
};

static void separate(struct writer *writer)
{
    syntax_append(writer->out, writer->has_written ? "," : " ");
    writer->has_written = true;
}

static void write_register(const struct writer *writer, const ZydisDecodedOperand *operand)
{
    const ZydisRegister name = operand->reg.value;
    if (name >= ZYDIS_REGISTER_ST0 && name <= ZYDIS_REGISTER_ST7)
        if (operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM)
            syntax_append(writer->out, "%%st(%d)", name - ZYDIS_REGISTER_ST0);
        else
            syntax_append(writer->out, "%%st");
    else if (name >= ZYDIS_REGISTER_DR0 && name <= ZYDIS_REGISTER_DR15)
        syntax_append(writer->out, "%%db%d", name - ZYDIS_REGISTER_DR0);
    else if (name == ZYDIS_REGISTER_DX &&
             (writer->decoded->info.meta.category == ZYDIS_CATEGORY_IO ||
              syntax_is_string(&writer->decoded->info)))
        syntax_append(writer->out, "(%%dx)");
    else
        syntax_append(writer->out, "%%%s", decoder_register_name(name));
}

static void refer(const struct writer *writer, enum reference_kind kind, uint64_t target)
{
    writer->out->reference = kind;
    writer->out->target = target;
}

/* `%riz` stands for an index that is encoded and says nothing, as in padding. */
static const char *index_name(const ZydisDecodedInstruction *info,
                              const ZydisDecodedOperand *operand)
{
    if (operand->mem.index)
        return decoder_register_name(operand->mem.index);
    const bool is_idle =
        info->attributes & ZYDIS_ATTRIB_HAS_SIB &&
        (info->raw.sib.scale || (operand->mem.base && info->raw.sib.base != BASE_NEEDS_SIB));
    return !is_idle ? NULL : info->address_width == 32 ? "eiz" : "riz";
}

static void write_memory(const struct writer *writer, const ZydisDecodedOperand *operand)
{
    const ZydisDecodedInstruction *const info = &writer->decoded->info;
    struct disassembly *const out = writer->out;
    const bool is_in_segment =
        info->attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS);
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN || is_in_segment)
        syntax_append(out, "%%%s:", decoder_register_name(operand->mem.segment));
    const ZydisRegister base = operand->mem.base;
    const char *const index = index_name(info, operand);
    const uint64_t displacement = (uint64_t)operand->mem.disp.value;
    if (base == ZYDIS_REGISTER_RIP || base == ZYDIS_REGISTER_EIP)
        refer(writer, REFERENCE_RELATIVE, writer->end + displacement);
    else if (info->raw.disp.size >= 32 && !is_in_segment)
        refer(writer, REFERENCE_ABSOLUTE, displacement);
    if (!base && !index) {
        syntax_append(out, "0x%" PRIx64, displacement);
        return;
    }
    if (operand->mem.disp.value < 0)
        syntax_append(out, "-0x%" PRIx64, -displacement);
    else if (info->raw.disp.size)
        syntax_append(out, "0x%" PRIx64, displacement);
    syntax_append(out, "(%s%s", base ? "%" : "", base ? decoder_register_name(base) : "");
    if (index)
        syntax_append(out, ",%%%s,%d", index, 1 << info->raw.sib.scale);
    syntax_append(out, ")");
    if (info->avx.broadcast.mode != ZYDIS_BROADCAST_MODE_INVALID &&
        !info->avx.broadcast.is_static) {
        static const uint8_t copies[ZYDIS_BROADCAST_MODE_MAX_VALUE + 1] = {
            [ZYDIS_BROADCAST_MODE_1_TO_2] = 2,
            [ZYDIS_BROADCAST_MODE_1_TO_4] = 4,
            [ZYDIS_BROADCAST_MODE_1_TO_8] = 8,
            [ZYDIS_BROADCAST_MODE_1_TO_16] = 16,
            [ZYDIS_BROADCAST_MODE_1_TO_32] = 32};
        syntax_append(out, "{1to%d}", copies[info->avx.broadcast.mode]);
    }
}

static void write_immediate(const struct writer *writer, const ZydisDecodedOperand *operand)
{
    const uint64_t value = operand->imm.value.u;
    if (operand->imm.is_relative) {
        refer(writer, REFERENCE_BRANCH, writer->end + value);
        syntax_append(writer->out, "%" PRIx64, writer->end + value);
        return;
    }
    const unsigned bits =
        operand->imm.is_signed ? writer->decoded->info.operand_width : operand->size;
    syntax_append(writer->out, "$0x%" PRIx64,
                  bits < 64 ? value & ((UINT64_C(1) << bits) - 1) : value);
}

static void write_operand(struct writer *writer, const ZydisDecodedOperand *operand)
{
    const ZydisDecodedInstruction *const info = &writer->decoded->info;
    separate(writer);
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        write_immediate(writer, operand);
        return;
    }
    if (info->mnemonic == ZYDIS_MNEMONIC_CALL || info->mnemonic == ZYDIS_MNEMONIC_JMP)
        syntax_append(writer->out, "*");
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        write_register(writer, operand);
    else
        write_memory(writer, operand);
}

/* How many of Zydis's operands, which it lists in Intel's order, objdump shows. */
static size_t count_shown(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return MIN(info->operand_count_visible, 1);
    case ZYDIS_MNEMONIC_XLAT:
        return 1;
    case ZYDIS_MNEMONIC_BLENDVPS:
    case ZYDIS_MNEMONIC_BLENDVPD:
    case ZYDIS_MNEMONIC_PBLENDVB:
    case ZYDIS_MNEMONIC_SHA256RNDS2:
        return 3;
    default:
        return syntax_is_string(info) ? 2 : info->operand_count_visible;
    }
}

/* The x87 instructions that name both registers: arithmetic, moves on a condition, and comparisons
 * that set the flags. */
static bool shows_stack_top(const ZydisDecodedInstruction *info)
{
    const bool is_comparison = info->raw.modrm.reg == 2 || info->raw.modrm.reg == 3;
    if (info->raw.modrm.mod != MODE_REGISTER || info->opcode == 0xd9 || info->opcode == 0xdd)
        return false;
    return info->opcode == 0xdf ? info->raw.modrm.reg > 4
                                : info->opcode == 0xda || info->opcode == 0xdb || !is_comparison;
}

static bool is_left_out(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operand)
{
    const bool is_implied = operand->encoding == ZYDIS_OPERAND_ENCODING_NONE;
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return is_implied; /* the 1 of a shift */
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == ZYDIS_REGISTER_ST0)
        return is_implied && !shows_stack_top(info);
    return operand->encoding == ZYDIS_OPERAND_ENCODING_MASK;
}

static const char *rounding_of(const ZydisDecodedInstruction *info)
{
    static const char *const names[ZYDIS_ROUNDING_MODE_MAX_VALUE + 1] = {
        [ZYDIS_ROUNDING_MODE_RN] = "{rn-sae}",
        [ZYDIS_ROUNDING_MODE_RD] = "{rd-sae}",
        [ZYDIS_ROUNDING_MODE_RU] = "{ru-sae}",
        [ZYDIS_ROUNDING_MODE_RZ] = "{rz-sae}"};
    return names[info->avx.rounding.mode] ?: info->avx.has_sae ? "{sae}" : NULL;
}

static void write_mask(const ZydisDecodedInstruction *info, struct disassembly *out)
{
    if (info->encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX)
        return;
    if (info->raw.evex.aaa)
        syntax_append(out, "{%%k%d}", info->raw.evex.aaa);
    if (info->raw.evex.z)
        syntax_append(out, "{z}");
}

static const char *fixed_operands(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_MONITOR:
    case ZYDIS_MNEMONIC_MONITORX:
        return "%rax,%ecx,%edx";
    case ZYDIS_MNEMONIC_MWAIT:
        return "%eax,%ecx";
    case ZYDIS_MNEMONIC_MWAITX:
        return "%eax,%ecx,%ebx";
    default:
        return syntax_is_idle_exchange(info) ? "%ax,%ax" : NULL;
    }
}

void syntax_write_operands(const struct decoded *decoded, uint64_t end, bool omits_immediate,
                           struct disassembly *out)
{
    const ZydisDecodedInstruction *const info = &decoded->info;
    if (fixed_operands(info)) {
        syntax_append(out, " %s", fixed_operands(info));
        return;
    }
    struct writer writer = {decoded, end, out};
    const bool keeps_order = info->mnemonic == ZYDIS_MNEMONIC_ENTER;
    const char *rounding = rounding_of(info);
    const size_t count = count_shown(info);
    for (size_t i = 0; i < count; i++) {
        const ZydisDecodedOperand *const operand =
            &decoded->operands[keeps_order ? i : count - 1 - i];
        const bool is_immediate = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        if (is_left_out(info, operand) || (is_immediate && omits_immediate))
            continue;
        if (rounding && !is_immediate &&
            decoder_whole_register(operand->reg.value) > ZYDIS_REGISTER_R15) {
            separate(&writer);
            syntax_append(out, "%s", TAKE(rounding));
        }
        write_operand(&writer, operand);
    }
    write_mask(info, out);
}
