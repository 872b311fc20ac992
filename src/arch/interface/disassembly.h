#pragma once

#include <stddef.h>
#include <stdint.h>

enum { INSTRUCTION_TEXT_SIZE = 128 };

/* Writes the instruction at `address` in the syntax of the GNU assembler. Returns its length, or 0
 * if it is invalid. It may be called from any thread. */
size_t decoder_format(const uint8_t *bytes, size_t size, uint64_t address,
                      char text[INSTRUCTION_TEXT_SIZE]);
