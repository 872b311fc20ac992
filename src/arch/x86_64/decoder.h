/* The one place that calls Zydis, whose functions change between versions. Its types are used
 * inside this folder only. All of it may be called from any thread. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INSTRUCTION_MAX_LENGTH = 15 };

struct decoded {
    ZydisDecodedInstruction info;
    /* `info.operand_count` of them: first the visible ones in Intel's order, then the implied. */
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* Each is false if the `size` bytes do not start with a whole, valid instruction. */
bool decoder_decode(const uint8_t *bytes, size_t size, struct decoded *out);
/* Without operands, which is twice as fast. */
bool decoder_decode_head(const uint8_t *bytes, size_t size, ZydisDecodedInstruction *out);

/* The 64-bit register (or widest vector) of which `part` is a part. */
ZydisRegister decoder_whole_register(ZydisRegister part);
/* In lower case, as Intel names them. */
const char *decoder_mnemonic_name(ZydisMnemonic mnemonic);
const char *decoder_register_name(ZydisRegister name);
