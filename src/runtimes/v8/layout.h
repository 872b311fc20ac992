/* Where V8 keeps things. Most comes from the `v8dbg_` constants that it exports for debuggers, and
 * the rest from a table of the versions that were run. Offsets are in bytes from an object's start.
 */
#pragma once

#include "runtimes/host.h"

/* The kinds of heap object that are read. */
enum v8_type {
    V8_OTHER,
    V8_STRING,
    V8_BYTE_ARRAY,
    V8_BYTECODE,
    V8_CODE,
    V8_DEBUG_INFO,
    V8_INSTRUCTION_STREAM,
    V8_INTERPRETER_DATA,
    V8_MAP,
    V8_SCOPE_INFO,
    V8_SCRIPT,
    V8_SHARED_INFO,
    V8_SHARED_INFO_WRAPPER,
    V8_TRUSTED_BYTE_ARRAY, /* is given out as V8_BYTE_ARRAY */
    V8_TYPE_COUNT,
};

/* What is the same in all known versions, where nothing is compressed. */
enum {
    V8_WORD = 8,
    V8_ARRAY_LENGTH = 8,
    V8_ARRAY_ITEMS = 16,
    V8_WRAPPED_OBJECT = 8, /* in InterpreterData and in SharedFunctionInfoWrapper */
    V8_DEBUG_INFO_SCRIPT = 24,
    V8_SHARED_DATA = 8,
    V8_SCRIPT_LINE_OFFSET = 24,
    V8_SCRIPT_ID = 64,
};

struct v8_layout {
    int32_t major, minor;
    int32_t types[V8_TYPE_COUNT]; /* V8's numbers; 0 for one that this version lacks */
    int32_t first_nonstring_type, first_script_object_type, map_type;
    struct {
        int32_t length, characters, first, second, parent, offset, actual, resource;
        int32_t form_mask, sequential, concatenated, sliced, thin, external, one_byte;
    } string;
    struct {
        int32_t context, closure, bytecode, bytecode_offset; /* from the frame pointer */
        int32_t webassembly_type;
    } frame;
    struct {
        int32_t bytecode, bytecode_offset, closure; /* in V8's numbering */
    } registers;
    int32_t closure_shared;
    struct {
        int32_t name_or_scope, script, flags;
    } shared;
    struct {
        int32_t local_count, first_local; /* indexes, from the word after the map */
    } scope;
    struct {
        int32_t source, name;
    } script;
    struct {
        int32_t positions, start;
    } bytecode;
    struct {
        int32_t data, positions, flags, size;
        int32_t stream; /* 0 where the instructions are in the Code object itself */
        int32_t header; /* the bytes before the instructions, in whichever holds them */
        int32_t kind_mask, baseline_kind, regexp_kind;
    } code;
    struct {
        int32_t literals, id, shared, inlinings; /* indexes */
    } optimized;
    bool has_known_translations;
    int32_t position_flag_bits; /* below each code distance in a table of positions */
};

/* The bytes of each bytecode, by opcode, in three rows: plain, wide and extra wide. */
struct v8_bytecode_sizes {
    const uint8_t *rows;
    size_t opcode_count; /* 0 if they are not known */
};

enum v8_support { V8_SUPPORTED, V8_UNREADABLE, V8_UNKNOWN_VERSION, V8_UNKNOWN_BUILD };

/* The version is set unless the answer is V8_UNREADABLE. */
enum v8_support v8_layout_read(const struct runtime_host *host, struct v8_layout *out);
