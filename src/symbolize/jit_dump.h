/* A jitdump file, in which a compiler logs each piece of code as it makes or moves it, with the
 * time, a name and source lines. A later piece replaces an earlier one at its addresses, so a name
 * is asked for by address and time.
 *
 * After a header come records, each with a kind, a size and a time by CLOCK_MONOTONIC. The lines of
 * a piece come before the piece. The format is perf's, in the byte order of the machine. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct jit_line {
    uint64_t offset; /* in its piece; it holds from there to the next */
    const char *file;
    uint32_t line;
};

struct jit_piece {
    uint64_t time_ns;
    uint64_t start, size;
    const char *name; /* NULL where code has moved away */
    uint32_t first_line, line_count;
};

/* All zeroes is an empty one. Its texts point into the bytes that it was parsed from. */
struct jit_dump {
    VECTOR(struct jit_piece) pieces; /* in order of time */
    VECTOR(struct jit_line) lines;
    bool has_other_clock; /* its times cannot be compared with those of samples */
    bool is_cut_short;    /* it ends within a record, or just where a full buffer would */
    bool reuses_addresses;
};

/* Fails only if the header is not a jitdump's. Records that make no sense are skipped. */
MUST_USE struct error *jit_dump_parse(struct jit_dump *dump, const void *bytes, size_t size);
void jit_dump_deinit(struct jit_dump *dump);

struct jit_question {
    uint64_t address;
    uint64_t first_ns, last_ns; /* when it was seen; `last_ns` is 0 if that is not known */
    /* The answer: the one piece that was there in all that time, or NULL. */
    const struct jit_piece *piece;
    bool has_several;
};

void jit_dump_answer(const struct jit_dump *dump, struct jit_question *questions, size_t count);
/* NULL if the piece has no line for that address. */
const struct jit_line *jit_dump_line(const struct jit_dump *dump, const struct jit_piece *piece,
                                     uint64_t address);
