/* Finding a function's bytecode, and the tables of positions of any code. */
#pragma once

#include "runtimes/v8/heap.h"
#include "runtimes/v8/positions.h"

/* Goes from a function's data, which may be its baseline code, to its bytecode. */
bool v8_bytecode_reach(struct v8_heap *heap, uint64_t data, struct v8_object *out);
/* `out` is left empty if it fails. */
bool v8_read_positions(struct v8_heap *heap, uint64_t table, struct v8_positions *out);
