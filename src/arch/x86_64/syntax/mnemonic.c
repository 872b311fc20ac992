/* AT&T's names for Intel's mnemonics, with a size suffix where no register tells the size. */
#include "arch/x86_64/syntax/syntax.h"
#include "base/memory.h"
#include "base/text.h"

enum { MODE_REGISTER = 3 };

static const char *const RENAMED[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    [ZYDIS_MNEMONIC_CBW] = "cbtw",     [ZYDIS_MNEMONIC_CWDE] = "cwtl",
    [ZYDIS_MNEMONIC_CDQE] = "cltq",    [ZYDIS_MNEMONIC_CWD] = "cwtd",
    [ZYDIS_MNEMONIC_CDQ] = "cltd",     [ZYDIS_MNEMONIC_CQO] = "cqto",
    [ZYDIS_MNEMONIC_PUSHF] = "pushfw", [ZYDIS_MNEMONIC_PUSHFQ] = "pushf",
    [ZYDIS_MNEMONIC_POPF] = "popfw",   [ZYDIS_MNEMONIC_POPFQ] = "popf",
    [ZYDIS_MNEMONIC_IRET] = "iretw",   [ZYDIS_MNEMONIC_IRETD] = "iret",
};

static const char *size_letter(unsigned bits)
{
    return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : "q";
}

static bool write_conditional(const ZydisDecodedInstruction *info, struct disassembly *out)
{
    static const char *const conditions[] = {"o", "no", "b", "ae", "e", "ne", "be", "a",
                                             "s", "ns", "p", "np", "l", "ge", "le", "g"};
    const unsigned row = info->opcode >> 4;
    const char *const stem =
        info->meta.category == ZYDIS_CATEGORY_CMOV                                    ? "cmov"
        : info->meta.category == ZYDIS_CATEGORY_SETCC                                 ? "set"
        : info->meta.category == ZYDIS_CATEGORY_COND_BR && (row == 0x7 || row == 0x8) ? "j"
                                                                                      : NULL;
    if (stem)
        syntax_append(out, "%s%s%s", stem, conditions[info->opcode & 0xf],
                      info->attributes & ZYDIS_ATTRIB_HAS_BRANCH_TAKEN       ? ",pt"
                      : info->attributes & ZYDIS_ATTRIB_HAS_BRANCH_NOT_TAKEN ? ",pn"
                                                                             : "");
    return stem;
}

static const char *x87_suffix(const char *name, const ZydisDecodedOperand *memory)
{
    if (!memory || text_starts_with(name, "fb") || text_ends_with(name, "w"))
        return "";
    const bool is_integer = text_starts_with(name, "fi");
    switch (memory->size) {
    case 16:
        return "s";
    case 32:
        return is_integer ? "l" : "s";
    case 64:
        return is_integer ? "ll" : "l";
    case 80:
        return "t";
    default:
        return "";
    }
}

static void write_x87(const struct decoded *decoded, const char *name, bool waits,
                      struct disassembly *out)
{
    /* Where the result goes to %st(i), AT&T's assembler swapped these, and all have followed it. */
    static const char *const swapped[] = {"fsub", "fsubr", "fdiv", "fdivr"};
    const ZydisDecodedInstruction *const info = &decoded->info;
    if ((info->opcode == 0xdc || info->opcode == 0xde) && info->raw.modrm.mod == MODE_REGISTER &&
        info->raw.modrm.reg >= 4)
        syntax_append(out, "%s%s", swapped[info->raw.modrm.reg - 4],
                      info->opcode == 0xde ? "p" : "");
    else if (waits && text_starts_with(name, "fn") && info->mnemonic != ZYDIS_MNEMONIC_FNOP)
        syntax_append(out, "f%s", name + 2);
    else
        syntax_append(out, "%s%s", name, x87_suffix(name, syntax_memory_operand(decoded)));
}

static void write_string(const ZydisDecodedInstruction *info, const char *name,
                         struct disassembly *out)
{
    const int stem = (int)strlen(name) - 1;
    const bool shows_register = info->opcode >= 0xaa; /* stos, lods and scas */
    syntax_append(out, "%.*s%s", stem, name,
                  shows_register      ? ""
                  : name[stem] == 'd' ? "l"
                                      : name + stem);
}

/* The part of the name that an immediate stands for, or NULL. `*at` gets its place in the name. */
static const char *predicate_of(const ZydisDecodedInstruction *info, const char *name, int *at)
{
    static const char *const of_floats[] = {
        "eq",    "lt",     "le",     "unord",    "neq",    "nlt",    "nle",    "ord",
        "eq_uq", "nge",    "ngt",    "false",    "neq_oq", "ge",     "gt",     "true",
        "eq_os", "lt_oq",  "le_oq",  "unord_s",  "neq_us", "nlt_uq", "nle_uq", "ord_s",
        "eq_us", "nge_uq", "ngt_uq", "false_os", "neq_os", "ge_oq",  "gt_oq",  "true_us"};
    static const char *const of_integers[] = {"eq", "lt", "le", NULL, "neq", "nlt", "nle", NULL};
    static const char *const of_halves[] = {
        [0x00] = "lql", [0x01] = "hql", [0x10] = "lqh", [0x11] = "hqh"};
    if (!info->raw.imm[0].size)
        return NULL;
    const uint64_t value = info->raw.imm[0].value.u;
    const bool is_legacy = info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    const char *const plain = is_legacy ? name : name + 1;
    *at = (int)(plain - name);
    if (text_starts_with(plain, "cmp") && plain[3]) {
        *at += (int)strlen("cmp");
        return value < (is_legacy ? 8 : COUNT_OF(of_floats)) ? of_floats[value] : NULL;
    }
    if (text_starts_with(plain, "pcmp") && !strstr(plain, "str")) {
        *at += (int)strlen("pcmp");
        return value < COUNT_OF(of_integers) ? of_integers[value] : NULL;
    }
    *at += (int)strlen("pclmul");
    return text_equal(plain, "pclmulqdq") && value < COUNT_OF(of_halves) ? of_halves[value] : NULL;
}

static bool has_sizing_register(const struct decoded *decoded)
{
    for (size_t i = 0; i < decoded->info.operand_count_visible; i++)
        if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER)
            return true;
    return false;
}

/* For conversions whose result is the same register for several lengths of their source. */
static const char *vector_suffix(const ZydisDecodedInstruction *info, unsigned result_bits)
{
    const bool is_broadcast = info->avx.broadcast.mode != ZYDIS_BROADCAST_MODE_INVALID;
    if (is_broadcast || result_bits > 128)
        return "";
    return info->avx.vector_length == 128 ? "x" : info->avx.vector_length == 256 ? "y" : "z";
}

static const char *memory_suffix(const struct decoded *decoded, const ZydisDecodedOperand *memory)
{
    const ZydisDecodedInstruction *const info = &decoded->info;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_ADC:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_SBB:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
    case ZYDIS_MNEMONIC_NOT:
    case ZYDIS_MNEMONIC_NEG:
    case ZYDIS_MNEMONIC_MUL:
    case ZYDIS_MNEMONIC_IMUL:
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        return has_sizing_register(decoded) ? "" : size_letter(memory->size);
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SAR:
    case ZYDIS_MNEMONIC_ROL:
    case ZYDIS_MNEMONIC_ROR:
    case ZYDIS_MNEMONIC_RCL:
    case ZYDIS_MNEMONIC_RCR:
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_CRC32:
    case ZYDIS_MNEMONIC_PTWRITE:
    case ZYDIS_MNEMONIC_CVTSI2SS:
    case ZYDIS_MNEMONIC_CVTSI2SD:
    case ZYDIS_MNEMONIC_VCVTSI2SS:
    case ZYDIS_MNEMONIC_VCVTSI2SD:
    case ZYDIS_MNEMONIC_VCVTSI2SH:
    case ZYDIS_MNEMONIC_VCVTUSI2SS:
    case ZYDIS_MNEMONIC_VCVTUSI2SD:
    case ZYDIS_MNEMONIC_VCVTUSI2SH:
        return size_letter(memory->size);
    case ZYDIS_MNEMONIC_VCVTPD2PS:
    case ZYDIS_MNEMONIC_VCVTPD2DQ:
    case ZYDIS_MNEMONIC_VCVTTPD2DQ:
    case ZYDIS_MNEMONIC_VCVTPD2UDQ:
    case ZYDIS_MNEMONIC_VCVTTPD2UDQ:
    case ZYDIS_MNEMONIC_VCVTQQ2PS:
    case ZYDIS_MNEMONIC_VCVTUQQ2PS:
    case ZYDIS_MNEMONIC_VCVTNEPS2BF16:
    case ZYDIS_MNEMONIC_VCVTDQ2PH:
    case ZYDIS_MNEMONIC_VCVTUDQ2PH:
    case ZYDIS_MNEMONIC_VCVTPS2PHX:
        return vector_suffix(info, info->avx.vector_length / 2);
    case ZYDIS_MNEMONIC_VCVTPD2PH:
    case ZYDIS_MNEMONIC_VCVTQQ2PH:
    case ZYDIS_MNEMONIC_VCVTUQQ2PH:
    case ZYDIS_MNEMONIC_VFPCLASSPS:
    case ZYDIS_MNEMONIC_VFPCLASSPD:
    case ZYDIS_MNEMONIC_VFPCLASSPH:
        return vector_suffix(info, 0);
    default:
        return "";
    }
}

static const char *suffix_of(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *const info = &decoded->info;
    const ZydisDecodedOperand *const memory = syntax_memory_operand(decoded);
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_ENTER:
    case ZYDIS_MNEMONIC_LEAVE:
        return info->operand_width == 16 && !has_sizing_register(decoded) ? "w" : "";
    case ZYDIS_MNEMONIC_PCMPESTRI:
    case ZYDIS_MNEMONIC_PCMPESTRM:
    case ZYDIS_MNEMONIC_VPCMPESTRI:
    case ZYDIS_MNEMONIC_VPCMPESTRM:
        return info->operand_width == 64 ? "q" : "";
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
        return info->raw.rex.W ? "q" : "l";
    default:
        return memory ? memory_suffix(decoded, memory) : "";
    }
}

static bool write_move(const struct decoded *decoded, struct disassembly *out)
{
    const ZydisDecodedInstruction *const info = &decoded->info;
    const unsigned to = decoded->operands[0].size, from = decoded->operands[1].size;
    if (info->mnemonic == ZYDIS_MNEMONIC_MOV &&
        (info->raw.imm[0].size == 64 || info->raw.disp.size == 64))
        syntax_append(out, "movabs");
    else if (info->mnemonic == ZYDIS_MNEMONIC_MOVZX || info->mnemonic == ZYDIS_MNEMONIC_MOVSX ||
             (info->mnemonic == ZYDIS_MNEMONIC_MOVSXD && to == 64))
        syntax_append(out, "mov%c%s%s", info->mnemonic == ZYDIS_MNEMONIC_MOVZX ? 'z' : 's',
                      size_letter(from), size_letter(to));
    else
        return false;
    return true;
}

bool syntax_write_mnemonic(const struct decoded *decoded, bool waits, struct disassembly *out)
{
    const ZydisDecodedInstruction *const info = &decoded->info;
    const char *const name = RENAMED[info->mnemonic] ?: decoder_mnemonic_name(info->mnemonic);
    int at = 0;
    const char *const predicate = predicate_of(info, name, &at);
    if (predicate)
        syntax_append(out, "%.*s%s%s", at, name, predicate, name + at);
    else if (syntax_is_x87(info))
        write_x87(decoded, name, waits, out);
    else if (syntax_is_string(info))
        write_string(info, name, out);
    else if (syntax_is_idle_exchange(info))
        syntax_append(out, "xchg");
    else if (info->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        syntax_append(out, "l%s%s", name,
                      info->raw.rex.W && info->mnemonic == ZYDIS_MNEMONIC_RET ? "q" : "");
    else if (!write_conditional(info, out) && !write_move(decoded, out))
        syntax_append(out, "%s%s", name, suffix_of(decoded));
    return predicate;
}
