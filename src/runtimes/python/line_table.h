/* Decodes a code object's `co_linetable`. */
#pragma once

#include "base/cursor.h"

/* The line of the instruction with that index, counted in units of two bytes. It is 0 if the
 * instruction has none, as some jumps and clean-ups do. */
uint32_t python_line_of(unsigned minor, struct cursor table, uint32_t first_line, uint64_t index);
