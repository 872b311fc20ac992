#pragma once

#include <stddef.h>
#include <stdint.h>

enum { INSTRUCTION_TEXT_SIZE = 192 };

enum reference_kind {
    REFERENCE_NONE,
    REFERENCE_BRANCH,   /* the text ends with this address */
    REFERENCE_RELATIVE, /* the text gives only the distance to it */
    REFERENCE_ABSOLUTE, /* a number in the text, which is an address if the code cannot move */
};

struct disassembly {
    char text[INSTRUCTION_TEXT_SIZE];
    enum reference_kind reference;
    uint64_t target;
};

/* Writes the instruction at `address` as objdump does, but with single spaces and without names.
 * Returns its length, or 0 if it is invalid. It may be called from any thread. */
size_t disassemble(const uint8_t *bytes, size_t size, uint64_t address, struct disassembly *out);
