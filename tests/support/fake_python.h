/* A Python process made by hand, in any known layout, for a unit test and a fuzzer.
 *
 *   libc > own > evaluator (Thread._bootstrap:11) > own > evaluator (inner:21) > own > libc */
#pragma once

#include "runtimes/python/reader.h"

enum {
    FAKE_BASE = 0x10000,
    FAKE_OBJECT_BYTES = 0x2800,
    FAKE_STACK = FAKE_BASE + FAKE_OBJECT_BYTES,
    FAKE_NATIVE_FRAME_SIZE = 0x100,
    FAKE_NATIVE_FRAMES = 7,
    FAKE_RUNTIME = FAKE_BASE + 0x3000,
    FAKE_INTERPRETER = FAKE_BASE + 0x4000,
    FAKE_SIZE = 0x8000,
    FAKE_TEXT = 0x400000,
    FAKE_EVALUATOR = 0x410000,
    FAKE_LIBC = 0x900000,
    FAKE_TID = 77,
};

struct fake_python {
    uint8_t memory[FAKE_SIZE];
    uint64_t next, types[PYTHON_TYPE_COUNT];
    uint64_t gil, inner_frame, inner_code, inner_name;
    size_t reads;
    struct runtime_host host;
    struct python_reader reader;
    struct unwind_frame frames[FAKE_NATIVE_FRAMES];
    struct registers registers;
    uint64_t notes[RUNTIME_THREAD_NOTES];
    struct runtime_sample sample;
    struct runtime_edits edits;
};

static inline size_t fake_read(void *context, const struct iovec *ranges, size_t count, void *out)
{
    struct fake_python *const fake = context;
    size_t total = 0;
    fake->reads++;
    for (size_t i = 0; i < count; i++) {
        const uint64_t offset = (uintptr_t)ranges[i].iov_base - FAKE_BASE;
        const size_t size = offset < FAKE_SIZE ? MIN(ranges[i].iov_len, FAKE_SIZE - offset) : 0;
        if (size)
            memcpy((uint8_t *)out + total, fake->memory + offset, size);
        total += size;
        if (size < ranges[i].iov_len)
            break;
    }
    return total;
}

static inline void fake_put(struct fake_python *fake, uint64_t address, uint64_t value, size_t size)
{
    memcpy(fake->memory + (address - FAKE_BASE), &value, size);
}

static inline uint64_t fake_at(const struct fake_python *fake, uint64_t base, enum python_field id)
{
    return base + fake->reader.view.layout.at[id];
}

static inline void fake_set(struct fake_python *fake, uint64_t base, enum python_field field,
                            uint64_t value)
{
    fake_put(fake, fake_at(fake, base, field), value, sizeof value);
}

static inline uint64_t fake_allocate(struct fake_python *fake, size_t size)
{
    fake->next += size;
    return fake->next - size;
}

static inline uint64_t fake_object(struct fake_python *fake, enum python_type type, size_t size)
{
    const uint64_t object = fake_allocate(fake, size);
    fake_set(fake, object, PY_OBJECT_TYPE, fake->types[type]);
    return object;
}

static inline void fake_set_text(struct fake_python *fake, uint64_t string, const char *text)
{
    const uint32_t *const at = fake->reader.view.layout.at;
    fake_set(fake, string, PY_STRING_LENGTH, strlen(text));
    fake_set(fake, string, PY_STRING_STATE,
             1U << at[PY_STRING_WIDTH_BIT] | 1U << at[PY_STRING_COMPACT_BIT] |
                 1U << at[PY_STRING_ASCII_BIT]);
    memcpy(fake->memory + (string + at[PY_STRING_ASCII_DATA] - FAKE_BASE), text, strlen(text));
}

static inline uint64_t fake_string(struct fake_python *fake, const char *text)
{
    const uint64_t string = fake_object(fake, PYTHON_STR, 96);
    fake_set_text(fake, string, text);
    return string;
}

/* Its eight instructions are one line below its first. */
static inline uint64_t fake_code(struct fake_python *fake, uint64_t name, uint32_t first_line)
{
    const bool is_old = fake->reader.view.layout.minor == 10;
    const uint64_t code = fake_object(fake, PYTHON_CODE, 256);
    const uint64_t lines = fake_object(fake, PYTHON_BYTES, 64);
    fake_set(fake, lines, PY_OBJECT_LENGTH, 2);
    fake_put(fake, fake_at(fake, lines, PY_BYTES_DATA), is_old ? 0x0110 : 0x02ef, 2);
    fake_set(fake, code, PY_OBJECT_LENGTH, 8);
    fake_put(fake, fake_at(fake, code, PY_CODE_FIRST_LINE), first_line, sizeof first_line);
    fake_set(fake, code, PY_CODE_NAME, name);
    fake_set(fake, code, PY_CODE_FILE, fake_string(fake, "threading.py"));
    fake_set(fake, code, PY_CODE_LINES, lines);
    return code;
}

/* With one entry. */
static inline uint64_t fake_dict(struct fake_python *fake, uint64_t key, uint64_t value)
{
    const uint64_t dict = fake_object(fake, PYTHON_DICT, 64), keys = fake_allocate(fake, 96);
    const uint64_t entry = fake_at(fake, keys, PY_KEYS_INDEX) + 8;
    fake_set(fake, dict, PY_DICT_KEYS, keys);
    fake_put(fake, fake_at(fake, keys, PY_KEYS_INDEX_SIZE),
             fake->reader.view.layout.minor == 10 ? 8 : 3, 1);
    fake_set(fake, keys, PY_KEYS_COUNT, 1);
    fake_put(fake, entry + 8, key, 8);
    fake_put(fake, entry + 16, value, 8);
    return dict;
}

static inline uint64_t fake_thread_object(struct fake_python *fake)
{
    enum { DICT_OFFSET = 32, HAS_MANAGED_DICT = 1 << 4 };
    const uint64_t type = fake_allocate(fake, 320), object = fake_allocate(fake, 96) + 32;
    const uint64_t dict = fake_dict(fake, fake_string(fake, "_name"), fake_string(fake, "worker"));
    const uint32_t before = fake->reader.view.layout.at[PY_OBJECT_DICT_BEFORE];
    fake_set(fake, object, PY_OBJECT_TYPE, type);
    fake_set(fake, type, PY_TYPE_FLAGS, HAS_MANAGED_DICT);
    fake_set(fake, type, PY_TYPE_DICT_OFFSET, DICT_OFFSET);
    fake_put(fake, before ? object - before : object + DICT_OFFSET, dict, 8);
    return object;
}

/* 3.10 finds the qualified name in a function among the globals. */
static inline uint64_t fake_frame(struct fake_python *fake, uint64_t code, uint64_t name,
                                  const char *qualified)
{
    const unsigned minor = fake->reader.view.layout.minor;
    const uint64_t frame =
        minor == 10 ? fake_object(fake, PYTHON_FRAME, 384) : fake_allocate(fake, 128);
    fake_set(fake, frame, PY_FRAME_CODE, code);
    if (minor > 10) {
        fake_set_text(fake, name, qualified);
        fake_set(fake, frame, PY_FRAME_INSTRUCTION, fake_at(fake, code, PY_CODE_INSTRUCTIONS) + 4);
        return frame;
    }
    const uint64_t function = fake_object(fake, PYTHON_FUNCTION, 96);
    fake_set(fake, function, PY_FUNCTION_CODE, code);
    fake_set(fake, function, PY_FUNCTION_NAME, fake_string(fake, qualified));
    fake_set(fake, frame, PY_FRAME_GLOBALS, fake_dict(fake, name, function));
    fake_set(fake, frame, PY_FRAME_INSTRUCTION, 2);
    return frame;
}

/* Links a frame, and the record of its call in that native frame, to those before. */
static inline void fake_call(struct fake_python *fake, uint64_t state, size_t native,
                             uint64_t frame, uint64_t *outer_frame, uint64_t *outer_record)
{
    const unsigned minor = fake->reader.view.layout.minor;
    const uint64_t record = FAKE_STACK + native * FAKE_NATIVE_FRAME_SIZE, entry = record + 64;
    fake_set(fake, frame, PY_FRAME_PREVIOUS, minor >= 12 ? entry : *outer_frame);
    if (minor >= 12) {
        fake_set(fake, entry, PY_FRAME_PREVIOUS, *outer_frame);
        fake_put(fake, fake_at(fake, entry, PY_FRAME_OWNER), 3, 1);
    }
    if (minor == 11)
        fake_put(fake, fake_at(fake, frame, PY_FRAME_IS_ENTRY), 1, 1);
    if (minor == 11 || minor == 12)
        fake_set(fake, record, PY_CFRAME_FRAME, frame);
    else
        fake_set(fake, state, PY_THREAD_FRAME, frame);
    if (minor <= 12) {
        fake_set(fake, record, PY_CFRAME_PREVIOUS, *outer_record);
        fake_set(fake, state, PY_THREAD_CFRAME, record);
    }
    *outer_frame = frame;
    *outer_record = record;
}

static inline void fake_build_heap(struct fake_python *fake)
{
    static const char *const names[] = {"str",         "bytes",        "code",     "frame",
                                        "tuple",       "dict",         "function", "cell",
                                        "classmethod", "staticmethod", "property"};
    const uint32_t *const at = fake->reader.view.layout.at;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        fake->types[i] = fake_allocate(fake, 208);
        fake_set(fake, fake->types[i], PY_TYPE_NAME, fake->types[i] + 192);
        memcpy(fake->memory + (fake->types[i] + 192 - FAKE_BASE), names[i], strlen(names[i]));
    }
    const uint64_t state = fake_allocate(fake, 384), name = fake_string(fake, "_bootstrap");
    uint64_t frame = 0, record = fake_allocate(fake, 32);
    const uint64_t outer = fake_frame(fake, fake_code(fake, name, 10), name, "Thread._bootstrap");
    fake_set(fake, outer, PY_FRAME_LOCALS, fake_thread_object(fake));
    fake_call(fake, state, 4, outer, &frame, &record);
    fake->inner_name = fake_string(fake, "inner");
    fake->inner_code = fake_code(fake, fake->inner_name, 20);
    fake->inner_frame = fake_frame(fake, fake->inner_code, fake->inner_name, "inner");
    fake_call(fake, state, 2, fake->inner_frame, &frame, &record);
    if (at[PY_THREAD_NATIVE_ID])
        fake_set(fake, state, PY_THREAD_NATIVE_ID, FAKE_TID);
    fake_set(fake, FAKE_RUNTIME, PY_RUNTIME_INTERPRETERS, FAKE_INTERPRETER);
    fake_set(fake, FAKE_INTERPRETER, PY_INTERPRETER_THREADS, state);
    fake->gil = at[PY_RUNTIME_GIL] ? FAKE_RUNTIME + at[PY_RUNTIME_GIL] : fake_allocate(fake, 256);
    if (at[PY_INTERPRETER_GIL])
        fake_set(fake, FAKE_INTERPRETER, PY_INTERPRETER_GIL, fake->gil);
    fake_set(fake, fake->gil, PY_GIL_HOLDER, state);
    fake_set(fake, fake->gil, PY_GIL_LOCKED, 1);
}

static inline struct fake_python *fake_python_create(const struct python_layout *layout)
{
    static const uint64_t addresses[FAKE_NATIVE_FRAMES] = {
        FAKE_LIBC,     FAKE_TEXT + 8,           FAKE_EVALUATOR + 0x2000,
        FAKE_TEXT + 8, FAKE_EVALUATOR + 0x2000, FAKE_TEXT + 8,
        FAKE_LIBC};
    struct fake_python *const fake = memory_zeroed(1, sizeof *fake);
    fake->next = FAKE_BASE;
    fake->host = (struct runtime_host){fake_read, NULL, fake};
    fake->reader.view = (struct python_view){&fake->host, *layout, FAKE_RUNTIME};
    fake->reader.map = (struct python_code_map){{FAKE_TEXT, FAKE_TEXT + 0x20000},
                                                {FAKE_EVALUATOR, FAKE_EVALUATOR + 0x8000}};
    fake_build_heap(fake);
    for (size_t i = 0; i < FAKE_NATIVE_FRAMES; i++)
        fake->frames[i] = (struct unwind_frame){addresses[i], .is_return = i > 0,
                                                .sp = FAKE_STACK + i * FAKE_NATIVE_FRAME_SIZE};
    registers_set(&fake->registers, REGISTER_FP, 0);
    fake->sample = (struct runtime_sample){FAKE_TID,
                                           .notes = fake->notes,
                                           .registers = &fake->registers,
                                           .is_still = true,
                                           .frames = fake->frames,
                                           .frame_count = FAKE_NATIVE_FRAMES,
                                           .end = UNWIND_COMPLETE};
    return fake;
}

static inline void fake_python_look(struct fake_python *fake)
{
    fake->reads = 0;
    runtime_edits_begin(&fake->edits, fake->sample.frame_count);
    python_reader_describe(&fake->reader, &fake->sample, &fake->edits);
}

static inline void fake_python_destroy(struct fake_python *fake)
{
    python_reader_deinit(&fake->reader);
    runtime_edits_deinit(&fake->edits);
    runtime_host_deinit(&fake->host);
    free(fake);
}

static inline size_t fake_layout_count(void)
{
    size_t count = 0;
    while (PYTHON_LAYOUT_TABLES[count].layout.minor)
        count++;
    return count;
}
