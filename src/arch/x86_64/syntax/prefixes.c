/* A prefix is written as a word unless the mnemonic or an operand already shows its effect. */
#include "arch/x86_64/syntax/syntax.h"

enum prefix {
    PREFIX_ES = 0x26,
    PREFIX_CS = 0x2e,
    PREFIX_SS = 0x36,
    PREFIX_DS = 0x3e,
    PREFIX_FS = 0x64,
    PREFIX_GS = 0x65,
    PREFIX_OPERAND_SIZE = 0x66,
    PREFIX_ADDRESS_SIZE = 0x67,
    PREFIX_LOCK = 0xf0,
    PREFIX_REPNE = 0xf2,
    PREFIX_REP = 0xf3,
};

static const char *repeat_name(const ZydisDecodedInstruction *info, bool is_repne)
{
    if (is_repne)
        return info->attributes & ZYDIS_ATTRIB_HAS_BND        ? "bnd"
               : info->attributes & ZYDIS_ATTRIB_HAS_XACQUIRE ? "xacquire"
                                                              : "repnz";
    return info->attributes & ZYDIS_ATTRIB_HAS_REP        ? "rep"
           : info->attributes & ZYDIS_ATTRIB_HAS_XRELEASE ? "xrelease"
                                                          : "repz";
}

/* NULL if it is not written. Of equal prefixes, only the last has an effect. */
static const char *prefix_name(const struct decoded *decoded, enum prefix prefix, bool is_last)
{
    const ZydisDecodedInstruction *const info = &decoded->info;
    const bool is_in_operand =
        is_last && (syntax_memory_operand(decoded) || syntax_is_string(info));
    const bool is_hint = is_last && info->meta.category == ZYDIS_CATEGORY_COND_BR;
    switch (prefix) {
    case PREFIX_ES:
        return "es";
    case PREFIX_SS:
        return "ss";
    case PREFIX_CS:
        return is_hint ? NULL : "cs";
    case PREFIX_DS:
        return is_hint ? NULL : info->attributes & ZYDIS_ATTRIB_HAS_NOTRACK ? "notrack" : "ds";
    case PREFIX_FS:
        return is_in_operand ? NULL : "fs";
    case PREFIX_GS:
        return is_in_operand ? NULL : "gs";
    case PREFIX_OPERAND_SIZE:
        return is_last && info->operand_width == 16 ? NULL : "data16";
    case PREFIX_ADDRESS_SIZE:
        return is_in_operand || info->mnemonic == ZYDIS_MNEMONIC_JECXZ ? NULL : "addr32";
    case PREFIX_LOCK:
        return "lock";
    case PREFIX_REPNE:
    case PREFIX_REP:
        return repeat_name(info, prefix == PREFIX_REPNE);
    }
    return NULL;
}

/* Linkers pad the calls for thread-local storage with it. */
static bool has_idle_rex(const ZydisDecodedInstruction *info)
{
    return info->raw.rex.W &&
           (info->meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR ||
            info->meta.branch_type == ZYDIS_BRANCH_TYPE_SHORT ||
            info->mnemonic == ZYDIS_MNEMONIC_PUSH || info->mnemonic == ZYDIS_MNEMONIC_POP);
}

void syntax_write_prefixes(const struct decoded *decoded, struct disassembly *out)
{
    const ZydisDecodedInstruction *const info = &decoded->info;
    for (size_t i = 0; i < info->raw.prefix_count; i++) {
        const uint8_t value = info->raw.prefixes[i].value;
        bool is_last = true;
        for (size_t later = i + 1; later < info->raw.prefix_count; later++)
            is_last &= info->raw.prefixes[later].value != value;
        const char *const name = prefix_name(decoded, value, is_last);
        const bool is_in_mnemonic =
            info->raw.prefixes[i].type == ZYDIS_PREFIX_TYPE_MANDATORY && !syntax_is_string(info);
        if (name && !is_in_mnemonic)
            syntax_append(out, "%s ", name);
    }
    if (has_idle_rex(info))
        syntax_append(out, "rex.W%s%s%s ", info->raw.rex.R ? "R" : "", info->raw.rex.X ? "X" : "",
                      info->raw.rex.B ? "B" : "");
}
