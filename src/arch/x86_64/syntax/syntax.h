/* AT&T syntax as objdump writes it. Zydis has a formatter for it, but that keeps Intel's mnemonics,
 * invents suffixes, and reverses the meaning of x87 subtractions and divisions. */
#pragma once

#include "arch/interface/disassembly.h"
#include "arch/x86_64/decoder.h"
#include "base/attributes.h"

/* Adds to the text, as far as there is room. */
void syntax_append(struct disassembly *out, const char *format, ...) PRINTF_LIKE(2);

/* Each word is followed by a space. */
void syntax_write_prefixes(const struct decoded *decoded, struct disassembly *out);
/* `waits` is for an x87 instruction after `fwait`, which count as one. Returns whether the name
 * stands for the immediate operand too, as `cmpltsd` does. */
bool syntax_write_mnemonic(const struct decoded *decoded, bool waits, struct disassembly *out);
/* `end` is the address after the instruction. */
void syntax_write_operands(const struct decoded *decoded, uint64_t end, bool omits_immediate,
                           struct disassembly *out);

/* The visible one, or NULL. */
static inline const ZydisDecodedOperand *syntax_memory_operand(const struct decoded *decoded)
{
    for (size_t i = 0; i < decoded->info.operand_count_visible; i++)
        if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            return &decoded->operands[i];
    return NULL;
}

static inline bool syntax_is_x87(const ZydisDecodedInstruction *info)
{
    return info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
           info->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && info->opcode >= 0xd8 &&
           info->opcode <= 0xdf;
}

static inline bool syntax_is_string(const ZydisDecodedInstruction *info)
{
    return info->meta.category == ZYDIS_CATEGORY_STRINGOP ||
           info->meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
}

/* The two-byte `nop`, which objdump shows as the exchange that it once was. */
static inline bool syntax_is_idle_exchange(const ZydisDecodedInstruction *info)
{
    return info->mnemonic == ZYDIS_MNEMONIC_NOP && info->opcode == 0x90 &&
           info->operand_width == 16;
}
