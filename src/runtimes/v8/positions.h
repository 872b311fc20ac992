/* From a place in bytecode or machine code to a place in the source. There is no I/O here. */
#pragma once

#include "base/cursor.h"
#include "runtimes/v8/layout.h"

struct v8_source_place {
    int32_t position; /* in the script; -1 if there is none */
    int32_t inlining; /* the inlined call that it is in; -1 for the code's own function */
};

/* It lasts until the next row's offset. */
struct v8_position_row {
    int32_t offset;
    struct v8_source_place place;
};

struct v8_positions {
    struct v8_position_row *items; /* rising */
    size_t count, capacity;
};

/* What V8 calls a SourcePosition. */
struct v8_source_place v8_source_place_unpack(uint64_t bits);
/* Appends the rows of one of V8's tables. False if it is damaged. */
bool v8_positions_decode(const struct v8_layout *layout, struct cursor table,
                         struct v8_positions *out);
/* The rows of baseline code. Its table has only the length of its prologue, and of the code for
 * each bytecode in turn. False unless the two end together. */
bool v8_positions_of_baseline(const struct v8_bytecode_sizes *sizes, struct cursor lengths,
                              struct cursor bytecode, const struct v8_positions *of_bytecode,
                              struct v8_positions *out);
/* NULL before the first row. */
const struct v8_source_place *v8_positions_find(const struct v8_positions *positions,
                                                int64_t offset);
