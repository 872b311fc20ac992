/* Capstone, for the instructions that encoding.h does not know. */
#pragma once

#include "arch/interface/disassembly.h"

#include <stdbool.h>

enum { MNEMONIC_SIZE = 32, OPERANDS_SIZE = INSTRUCTION_TEXT_SIZE - MNEMONIC_SIZE };

/* In each set, bits 0 to 30 are the general registers, 31 the flags, and the rest the vectors. */
struct decoded {
    char mnemonic[MNEMONIC_SIZE], operands[OPERANDS_SIZE];
    uint64_t reads, writes, named;
};

/* It may be called from any thread. */
bool decoder_decode(uint32_t word, uint64_t address, struct decoded *out);
