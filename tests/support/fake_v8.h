/* A small made-up V8 heap, laid out as Node.js 24's, with a stack that runs in it:
 *
 *     outer (interpreted), middle (baseline), outer (optimized) with middle inlined in it
 *
 * The unit test and the fuzzer change and damage it. */
#pragma once

#include "base/clock.h"
#include "base/text.h"
#include "runtimes/v8/reader.h"
#include "runtimes/v8/v8.h"

enum {
    FAKE_BASE = 0x10000000,
    FAKE_SIZE = 3 * 4096,
    FAKE_BUILT_INS = 0x20000000,
    FAKE_STACK_WORDS = 40,
    FAKE_FRAMES = 3,
};

#define FAKE_SOURCE "function outer() {\n  middle();\n}\r\nfunction middle() {\n\n  outer();\n}\n"
enum { OUTER_START = 14, OUTER_CALL = 21, MIDDLE_START = 49, MIDDLE_CALL = 57 };

enum fake_type {
    FAKE_STRING = 40,
    FAKE_CONS_STRING = 41,
    FAKE_SLICED_STRING = 43,
    FAKE_THIN_STRING = 45,
    FAKE_BYTES = 130,
    FAKE_BYTECODE,
    FAKE_CODE,
    FAKE_STREAM,
    FAKE_MAP,
    FAKE_SCOPE,
    FAKE_SCRIPT,
    FAKE_SHARED,
    FAKE_OTHER,
};

static const struct {
    const char *name;
    int32_t value;
} FAKE_CONSTANTS[] = {
    {"major_E", 13},
    {"minor_E", 6},
    {"TaggedSize", 8},
    {"SmiShiftSize", 31},
    {"CodeKindFieldShift", 0},
    {"_BYTE_ARRAY_TYPE", FAKE_BYTES},
    {"BYTECODE_ARRAY_TYPE", FAKE_BYTECODE},
    {"CODE_TYPE", FAKE_CODE},
    {"STREAM_TYPE", FAKE_STREAM},
    {"MAP_TYPE", FAKE_MAP},
    {"SCOPE_INFO_TYPE", FAKE_SCOPE},
    {"SCRIPT_TYPE", FAKE_SCRIPT},
    {"FUNCTION_INFO_TYPE", FAKE_SHARED},
    {"FirstNonstringType", 128},
    {"APIObjectType", 1040},
    {"instance_type__uint16_t", 12},
    {"length__int32_t", 12},
    {"chars__char", 16},
    {"first__String", 16},
    {"second__String", 24},
    {"parent__String", 16},
    {"offset__SMI", 24},
    {"actual__String", 16},
    {"resource__Object", 16},
    {"RepresentationMask", 7},
    {"SeqStringTag", 0},
    {"ConsStringTag", 1},
    {"SlicedStringTag", 3},
    {"ThinStringTag", 5},
    {"ExternalStringTag", 2},
    {"OneByteStringTag", 8},
    {"fp_context", -8},
    {"fp_function", -16},
    {"fp_bytecode_array", -32},
    {"fp_bytecode_offset", -40},
    {"ArrayRegister", 12},
    {"OffsetRegister", 9},
    {"FunctionRegister", 7},
    {"shared__SharedFunctionInfo", 32},
    {"scope_info__Object", 24},
    {"debug_info__HeapObject", 40},
    {"flags__int", 56},
    {"ncontextlocals", 2},
    {"first_vars", 5},
    {"source__Object", 8},
    {"Script__name__Object", 16},
    {"data__uintptr_t", 64},
    {"start__uintptr_t", 32},
    {"FieldMask", 15},
    {"CodeKindBaseline", 10},
};

struct fake_function {
    uint64_t shared, scope, closure, bytecode;
};

struct fake_v8 {
    uint8_t memory[FAKE_SIZE]; /* it begins with the constants */
    uint64_t stack[FAKE_STACK_WORDS];
    size_t used;
    uint64_t meta_map, script, optimized_data, optimized_positions;
    struct fake_function outer, middle;
    uint64_t optimized; /* the address of its instructions */
    struct runtime_host host;
    struct v8_reader *reader;
    struct runtime_edits edits;
};

static inline uint64_t fake_integer(int32_t number)
{
    return (uint64_t)(uint32_t)number << 32;
}

static inline void fake_put(struct fake_v8 *fake, uint64_t object, size_t offset, uint64_t word)
{
    memcpy(fake->memory + (object - 1 - FAKE_BASE) + offset, &word, sizeof word);
}

static inline uint64_t fake_allocate(struct fake_v8 *fake, uint64_t map, size_t size)
{
    const uint64_t object = FAKE_BASE + fake->used + 1;
    fake->used += (size + 31) / 32 * 32;
    fake_put(fake, object, 0, map);
    return object;
}

static inline uint64_t fake_object_of(struct fake_v8 *fake, enum fake_type type,
                                      const uint64_t *words, size_t size)
{
    const uint64_t map = fake_allocate(fake, fake->meta_map, 16);
    fake_put(fake, map, 8, fake_integer((int32_t)type));
    const uint64_t object = fake_allocate(fake, map, 8 + size);
    memcpy(fake->memory + (object - 1 - FAKE_BASE) + 8, words, size);
    return object;
}

/* The words after its map. */
#define fake_object(fake, type, ...) \
    ({ \
        const uint64_t words[] = {__VA_ARGS__}; \
        fake_object_of(fake, type, words, sizeof words); \
    })

static inline uint64_t fake_bytes(struct fake_v8 *fake, enum fake_type type, const void *bytes,
                                  size_t size)
{
    uint64_t words[16] = {fake_integer((int32_t)size)};
    memcpy(words + 1, bytes, size);
    return fake_object_of(fake, type, words, 8 + size);
}

static inline uint64_t fake_string(struct fake_v8 *fake, const char *text)
{
    return fake_bytes(fake, FAKE_STRING, text, strlen(text));
}

static inline uint64_t fake_place(uint32_t position, int32_t inlining)
{
    return (uint64_t)(inlining + 1) << 31 | (position + 1) << 1;
}

/* A table of one row, at offset 0. */
static inline uint64_t fake_positions(struct fake_v8 *fake, uint64_t place)
{
    uint8_t bytes[12] = {2};
    size_t size = 1;
    for (place <<= 1; place; place >>= 7)
        bytes[size++] = (uint8_t)((place & 0x7f) | (place >> 7 ? 0x80 : 0));
    return fake_bytes(fake, FAKE_BYTES, bytes, size);
}

static inline struct fake_function fake_function(struct fake_v8 *fake, uint64_t name,
                                                 int32_t number, int32_t start, uint32_t call)
{
    struct fake_function made;
    made.scope = fake_object(fake, FAKE_SCOPE, 0, 0, 0, fake_integer(start),
                             fake_integer(start + 15), name, 0, 0);
    made.bytecode = fake_object(fake, FAKE_BYTECODE, fake_integer(3), 0,
                                fake_positions(fake, fake_place(call, -1)), 0, 0, 0, 0, 0x040400);
    made.shared = fake_object(fake, FAKE_SHARED, made.bytecode, 0, made.scope, 0, fake->script, 0,
                              fake_integer(number));
    made.closure = fake_object(fake, FAKE_OTHER, 0, 0, 0, made.shared);
    return made;
}

/* Returns the address of 64 bytes of instructions. */
static inline uint64_t fake_code(struct fake_v8 *fake, int32_t kind, uint64_t data,
                                 uint64_t positions)
{
    /* The row of a safe point: return address 20, exit 0 at 60. */
    const uint64_t stream = fake_object(fake, FAKE_STREAM, [11] = 0x3d0114);
    const uint64_t code = fake_object(fake, FAKE_CODE, data, positions, 0, stream, 0,
                                      fake_integer(kind), fake_integer(8) | 64);
    fake_put(fake, stream, 8, code);
    return stream - 1 + 32;
}

static inline uint64_t fake_optimized(struct fake_v8 *fake)
{
    const uint64_t call[] = {fake_place(OUTER_CALL, -1), 0};
    const uint64_t literals = fake_object(fake, FAKE_OTHER, fake_integer(2),
                                          fake->middle.shared | 2, fake->outer.shared | 2);
    /* The second has two frames, and repeats the first's first two operations. */
    static const uint8_t bytes[] = {14, 0,  2, 2, 1,  0, 2, 0, 0, 37,
                                    14, 10, 4, 4, 47, 1, 0, 0, 0, 0};
    const uint64_t translations = fake_bytes(fake, FAKE_BYTES, bytes, sizeof bytes);
    const uint64_t data = fake_object(
        fake, FAKE_OTHER, fake_integer(14), translations, 0, literals, 0, 0, fake_integer(7),
        fake->outer.shared, fake_bytes(fake, FAKE_BYTES, call, sizeof call), fake_integer(60), 0,
        fake_integer(1), 0, fake_integer(10), fake_integer(60));
    fake->optimized_data = data;
    fake->optimized_positions = fake_positions(fake, fake_place(MIDDLE_CALL, 0));
    return fake_code(fake, 12, data, fake->optimized_positions);
}

static inline size_t fake_read(void *context, const struct iovec *ranges, size_t count,
                               void *buffer)
{
    const struct fake_v8 *const fake = context;
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t offset = MIN((uint64_t)ranges[i].iov_base - FAKE_BASE, FAKE_SIZE);
        const size_t size = MIN(ranges[i].iov_len, FAKE_SIZE - offset);
        memcpy((char *)buffer + done, fake->memory + offset, size);
        done += size;
        if (size < ranges[i].iov_len)
            break;
    }
    return done;
}

static inline uint64_t fake_find_export(void *context, const char *name)
{
    (void)context;
    for (size_t i = 0; i < COUNT_OF(FAKE_CONSTANTS); i++)
        if (text_ends_with(name, FAKE_CONSTANTS[i].name))
            return FAKE_BASE + i * sizeof(int32_t);
    return 0;
}

static inline uint64_t fake_stack_address(size_t word)
{
    return 0x7f0000000000 + word * sizeof(uint64_t);
}

static inline void fake_frame(struct fake_v8 *fake, size_t index, const struct fake_function *of,
                              uint64_t return_address)
{
    const size_t fp = 8 + 10 * index;
    const uint64_t slots[] = {fake_integer(63 + 2), of->bytecode, 0,
                              of->closure,          of->closure,  fake_stack_address(fp + 10),
                              return_address};
    memcpy(fake->stack + fp - 5, slots, sizeof slots);
}

static inline void fake_init(struct fake_v8 *fake)
{
    *fake = (struct fake_v8){.used = 256, .host = {fake_read, fake_find_export, fake}};
    for (size_t i = 0; i < COUNT_OF(FAKE_CONSTANTS); i++)
        memcpy(fake->memory + i * sizeof(int32_t), &FAKE_CONSTANTS[i].value, sizeof(int32_t));
    fake->meta_map = fake_allocate(fake, FAKE_BASE + fake->used + 1, 16);
    fake_put(fake, fake->meta_map, 8, fake_integer(FAKE_MAP));
    const uint64_t source = fake_string(fake, FAKE_SOURCE);
    const uint64_t url = fake_object(fake, FAKE_CONS_STRING, fake_integer(16),
                                     fake_string(fake, "file:///a"), fake_string(fake, "%20b.js"));
    fake->script = fake_object(fake, FAKE_SCRIPT, source, url, [7] = fake_integer(70));
    fake->outer = fake_function(
        fake, fake_object(fake, FAKE_SLICED_STRING, fake_integer(5), source, fake_integer(9)), 1,
        OUTER_START, OUTER_CALL);
    fake->middle = fake_function(
        fake, fake_object(fake, FAKE_THIN_STRING, fake_integer(6), fake_string(fake, "middle")), 2,
        MIDDLE_START, MIDDLE_CALL);
    const uint64_t baseline =
        fake_code(fake, 10, fake->middle.bytecode, fake_bytes(fake, FAKE_BYTES, "\10\20\20", 3));
    fake->optimized = fake_optimized(fake);
    fake_frame(fake, 0, &fake->outer, baseline + 20);
    fake_frame(fake, 1, &fake->middle, FAKE_BUILT_INS + 8);
    fake_frame(fake, 2, &fake->outer, 0);
    fake->reader = v8_runtime.create(&fake->host);
    fake->reader->built_ins.start = FAKE_BUILT_INS;
    fake->reader->built_ins.end = FAKE_BUILT_INS + 4096;
}

static inline void fake_deinit(struct fake_v8 *fake)
{
    v8_runtime.destroy(fake->reader);
    runtime_edits_deinit(&fake->edits);
    runtime_host_deinit(&fake->host);
}

/* Walks the stack from `address`, as it was at that time, and leaves the result in `edits`. */
static inline void fake_sample(struct fake_v8 *fake, uint64_t address, uint64_t time_ns,
                               bool is_still)
{
    static const uint8_t sizes[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    struct unwind_memory stack = {fake_stack_address(0), (uint8_t *)fake->stack,
                                  sizeof fake->stack};
    struct unwind_frame frames[FAKE_FRAMES];
    const struct registers registers = {0};
    const struct runtime_sample sample = {.registers = &registers,
                                          .is_still = is_still,
                                          .time_ns = time_ns,
                                          .stack = &stack,
                                          .frames = frames,
                                          .frame_count = FAKE_FRAMES};
    fake->reader->bodies.heap.bytecode_sizes = (struct v8_bytecode_sizes){sizes, sizeof sizes / 3};
    for (size_t i = 0; i < FAKE_FRAMES; i++) {
        const uint64_t pc = i ? fake->stack[10 * i - 1] : address;
        frames[i] =
            (struct unwind_frame){.address = pc,
                                  .is_return = i,
                                  .is_generated = pc < FAKE_BUILT_INS,
                                  .sp = fake_stack_address(10 * i),
                                  .fp = i ? fake->stack[10 * i - 2] : fake_stack_address(8)};
        v8_runtime.step(fake->reader, &sample, &frames[i], &(struct frame_state){.memory = &stack});
    }
    runtime_edits_begin(&fake->edits, FAKE_FRAMES);
    v8_runtime.describe(fake->reader, &sample, &fake->edits);
}
