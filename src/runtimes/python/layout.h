/* Where one build of CPython keeps what profkit reads. */
#pragma once

#include "base/cursor.h"

/* Offsets in bytes, unless the name says otherwise. scripts/python_layouts.py shows the member
 * behind each, and in which versions it exists. */
enum python_field {
    PY_RUNTIME_INTERPRETERS,
    PY_RUNTIME_GIL,
    PY_INTERPRETER_NEXT,
    PY_INTERPRETER_THREADS,
    PY_INTERPRETER_GIL,
    PY_GIL_HOLDER,
    PY_GIL_LOCKED,
    PY_GIL_SIZE,
    PY_THREAD_NEXT,
    PY_THREAD_PTHREAD,
    PY_THREAD_NATIVE_ID,
    PY_THREAD_FRAME,
    PY_THREAD_CFRAME,
    PY_THREAD_DATA_TOP,
    PY_THREAD_DATA_LIMIT,
    PY_CFRAME_PREVIOUS,
    PY_CFRAME_FRAME,
    PY_FRAME_PREVIOUS,
    PY_FRAME_CODE,
    PY_FRAME_INSTRUCTION,
    PY_FRAME_LOCALS,
    PY_FRAME_OWNER,
    PY_FRAME_IS_ENTRY,
    PY_FRAME_STATE,
    PY_FRAME_SAVED_DEPTH,
    PY_FRAME_GENERATOR,
    PY_FRAME_GLOBALS,
    PY_FRAME_COPY_INDEX,
    PY_CODE_NAME,
    PY_CODE_FILE,
    PY_CODE_LINES,
    PY_CODE_FIRST_LINE,
    PY_CODE_INSTRUCTIONS,
    PY_CODE_COPIES,
    PY_CODE_CONSTANTS,
    PY_FUNCTION_CODE,
    PY_FUNCTION_NAME,
    PY_FUNCTION_CLOSURE,
    PY_OBJECT_TYPE,
    PY_OBJECT_BODY,
    PY_OBJECT_LENGTH,
    PY_OBJECT_DICT_BEFORE,
    PY_TYPE_NAME,
    PY_TYPE_FLAGS,
    PY_TYPE_INSTANCE_SIZE,
    PY_TYPE_DICT_OFFSET,
    PY_TYPE_DICT,
    PY_TYPE_ANCESTORS,
    PY_TYPE_SHARED_KEYS,
    PY_TUPLE_ITEMS,
    PY_BYTES_DATA,
    PY_STRING_LENGTH,
    PY_STRING_STATE,
    PY_STRING_ASCII_DATA,
    PY_STRING_WIDE_DATA,
    PY_STRING_WIDTH_BIT,
    PY_STRING_COMPACT_BIT,
    PY_STRING_ASCII_BIT,
    PY_DICT_KEYS,
    PY_DICT_VALUES,
    PY_KEYS_INDEX_SIZE,
    PY_KEYS_KIND,
    PY_KEYS_COUNT,
    PY_KEYS_INDEX,
    PY_VALUES_ITEMS,
    PY_VALUES_ARE_VALID,
    PY_FIELD_COUNT
};

struct python_layout {
    unsigned minor; /* 12 for Python 3.12 */
    bool is_free_threaded;
    uint32_t at[PY_FIELD_COUNT];
};

struct python_layout_table {
    struct python_layout layout;
    uint16_t described_at[PY_FIELD_COUNT]; /* its place in `_Py_DebugOffsets`, or 0 */
};

/* Rising, and ended by an entry of zeroes. */
extern const struct python_layout_table PYTHON_LAYOUT_TABLES[];

/* The version at the start of `_PyRuntime`, as PY_VERSION_HEX. It is 0 before 3.13. */
uint32_t python_described_version(struct cursor runtime);
/* `runtime` holds the start of `_PyRuntime`. From 3.13 its numbers replace those of the table.
 * False for a version that is not known, and for a description that makes no sense. */
bool python_layout_choose(uint32_t version, struct cursor runtime, struct python_layout *out);
