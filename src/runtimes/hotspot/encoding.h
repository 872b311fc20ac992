/* HotSpot's compressed numbers and bytecodes, and Java's forms of text. There is no I/O here. */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

/* One to five bytes, each adding six bits. After version 17 no byte is zero. */
uint32_t jvm_decode_number(struct cursor *cursor, uint64_t version);

struct jvm_line {
    uint32_t bytecode, line;
};

struct jvm_lines {
    VECTOR(struct jvm_line) entries; /* in any order */
};

/* False, with no lines, if the table does not end. */
bool jvm_lines_decode(struct cursor table, uint64_t version, struct jvm_lines *out);
/* 0 if it is not known. */
uint32_t jvm_lines_find(const struct jvm_lines *lines, uint32_t bytecode);

/* From its first bytecode to its last branch back. */
struct jvm_loop {
    uint32_t start, end;
};

struct jvm_loops {
    VECTOR(struct jvm_loop) innermost; /* rising */
};

/* It does not tell operands from operations, since few of them look like a branch back. */
void jvm_loops_find(const uint8_t *bytecodes, uint32_t size, struct jvm_loops *out);

enum jvm_text_form { JVM_LATIN_1, JVM_UTF_16, JVM_MODIFIED_UTF_8 };

/* To UTF-8, cut between characters to fit `size`, which counts the NUL. False if it is malformed. A
 * NUL or half a surrogate pair becomes U+FFFD. */
bool jvm_decode_text(struct cursor text, enum jvm_text_form form, char *out, size_t size);

/* From `java/util/Map$Entry` to `java.util.Map$Entry`. A hidden class loses its address, and a
 * lambda's its serial number, since both change from run to run. */
void jvm_spell_class_name(char *name);
