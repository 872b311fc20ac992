#include "runtimes/v8/body.h"

#include "runtimes/v8/bytecode.h"

enum {
    PAGE = 4096,
    CODE_ALIGNMENT = 32,
    LARGEST_CODE = 4 << 20,
    LONGEST_SEARCH = 1 << 20,
    MOST_INLINED_CALLS = 4096,
    INLINED_CALL_SIZE = 16,
    MOST_HEAD_WORDS = 16,
    TRANSLATIONS = 0, /* their index in the data of optimized code */
};

static void keep_positions(struct v8_heap *heap, struct v8_positions *positions,
                           struct v8_body *body)
{
    const size_t size = positions->count * sizeof *positions->items;
    if (size)
        body->positions = (struct v8_positions){
            memcpy(v8_heap_keep(heap, size), positions->items, size), positions->count};
    vector_deinit(positions);
}

static bool take_function_of(struct v8_heap *heap, const struct v8_object *bytecode,
                             uint64_t shared, struct v8_body *body)
{
    const uint64_t data = v8_read_word(heap, shared, V8_SHARED_DATA);
    struct v8_object own;
    if (!v8_bytecode_reach(heap, data, &own) || own.value != bytecode->value)
        return false;
    body->function = v8_function_find(heap, shared);
    if (!body->function)
        return false;
    body->proof = body->function->proof;
    v8_proof_add(&body->proof, v8_address(body->function->shared, V8_SHARED_DATA), (uint32_t)data);
    /* V8 may make the table only when a stack trace first needs it. */
    v8_proof_add_field(&body->proof, bytecode, heap->layout.bytecode.positions);
    return true;
}

static uint32_t bytecode_length(const struct v8_object *bytecode)
{
    const uint32_t length = (uint32_t)v8_integer(v8_field(bytecode, V8_ARRAY_LENGTH));
    return length <= LARGEST_CODE ? length : 0;
}

bool v8_body_read_bytecode(struct v8_heap *heap, uint64_t bytecode, uint64_t shared,
                           struct v8_body *out)
{
    struct v8_object array;
    *out = (struct v8_body){V8_BODY_BYTECODE, v8_address(bytecode, heap->layout.bytecode.start)};
    if (v8_read_object(heap, bytecode, &array) != V8_BYTECODE || !bytecode_length(&array) ||
        !take_function_of(heap, &array, shared, out))
        return false;
    out->end = out->start + bytecode_length(&array);
    struct v8_positions positions = {0};
    v8_read_positions(heap, v8_field(&array, heap->layout.bytecode.positions), &positions);
    keep_positions(heap, &positions, out);
    return v8_proof_holds(heap, &out->proof);
}

static bool read_baseline(struct v8_heap *heap, const struct v8_object *code, uint64_t shared,
                          struct v8_body *out)
{
    const struct v8_layout *const layout = &heap->layout;
    struct v8_object array;
    if (!v8_bytecode_reach(heap, v8_field(code, layout->code.data), &array) ||
        !take_function_of(heap, &array, shared, out))
        return false;
    size_t size = 0;
    const uint32_t length = bytecode_length(&array);
    AUTO_FREE uint8_t *lengths = v8_read_bytes(heap, v8_field(code, layout->code.positions), &size);
    AUTO_FREE uint8_t *bytecode = memory_resize(NULL, length + 1, 1);
    if (!lengths ||
        !v8_read(heap, v8_address(array.value, layout->bytecode.start), bytecode, length))
        return false;
    struct cursor first = cursor_over(lengths, size);
    out->frame_start = out->start + cursor_uleb(&first);
    struct v8_positions of_bytecode = {0};
    struct v8_positions positions = {0};
    if (!v8_read_positions(heap, v8_field(&array, layout->bytecode.positions), &of_bytecode) ||
        !v8_positions_of_baseline(&heap->bytecode_sizes, cursor_over(lengths, size),
                                  cursor_over(bytecode, length), &of_bytecode, &positions))
        positions.count = 0;
    keep_positions(heap, &positions, out);
    vector_deinit(&of_bytecode);
    return true;
}

/* Each record has the place of the call, and the callee's index among the code's literals. */
static bool read_inlined_calls(struct v8_heap *heap, uint64_t records, uint64_t literals,
                               struct v8_body *body)
{
    size_t size = 0;
    AUTO_FREE uint8_t *bytes = v8_read_bytes(heap, records, &size);
    const size_t count = size / INLINED_CALL_SIZE;
    if (!bytes || count > MOST_INLINED_CALLS)
        return false;
    const int32_t literal_count = v8_integer(v8_read_word(heap, literals, V8_ARRAY_LENGTH));
    struct v8_inlined_call *const calls = v8_heap_keep(heap, count * sizeof *calls);
    for (size_t i = 0; i < count; i++) {
        struct cursor record = cursor_over(bytes + i * INLINED_CALL_SIZE, INLINED_CALL_SIZE);
        calls[i].site = v8_source_place_unpack(cursor_u64(&record));
        const int32_t index = (int32_t)cursor_u32(&record);
        /* A caller comes before its callees, so no chain can run in a circle. */
        if (calls[i].site.inlining >= (int32_t)i || index < -1 || index >= literal_count)
            return false;
        calls[i].callee =
            index < 0 ? body->function
                      : v8_function_find(heap, v8_read_word(heap, literals, v8_item_offset(index)));
    }
    body->calls = calls;
    body->call_count = count;
    return true;
}

static bool read_call_places(struct v8_heap *heap, uint64_t translations, uint64_t literals,
                             struct v8_body *body)
{
    struct v8_call_places places = {0};
    const bool is_read =
        v8_call_places_read(heap, body->function, &body->exits, translations, literals, &places);
    keep_positions(heap, &places.positions, body);
    const size_t size = places.calls.count * sizeof *places.calls.items;
    body->calls = size ? memcpy(v8_heap_keep(heap, size), places.calls.items, size) : NULL;
    body->call_count = places.calls.count;
    vector_deinit(&places.calls);
    return is_read;
}

static bool read_optimized(struct v8_heap *heap, const struct v8_object *code, struct v8_body *out)
{
    const __typeof__(heap->layout.optimized) *const index = &heap->layout.optimized;
    const uint64_t data = v8_field(code, heap->layout.code.data);
    const uint32_t last = (uint32_t)index->inlinings;
    uint64_t words[MOST_HEAD_WORDS];
    if (last > MOST_HEAD_WORDS - V8_FIRST_EXIT || (uint32_t)index->literals > last ||
        (uint32_t)index->id > last || (uint32_t)index->shared > last ||
        v8_integer(v8_read_word(heap, data, V8_ARRAY_LENGTH)) < index->inlinings + V8_FIRST_EXIT ||
        !v8_read(heap, v8_address(data, V8_ARRAY_ITEMS), words,
                 (last + V8_FIRST_EXIT) * sizeof *words))
        return false;
    out->function = v8_function_find(heap, words[index->shared]);
    struct v8_positions positions = {0};
    if (!out->function || !read_inlined_calls(heap, words[last], words[index->literals], out) ||
        !v8_exits_read(heap, code, words + last, out->end, &out->exits) ||
        !v8_read_positions(heap, v8_field(code, heap->layout.code.positions), &positions))
        return false;
    keep_positions(heap, &positions, out);
    out->places_only_calls = !out->positions.count;
    if (out->places_only_calls && heap->layout.has_known_translations &&
        !read_call_places(heap, words[TRANSLATIONS], words[index->literals], out))
        return false;
    /* No two compilations of one isolate have the same id. */
    v8_proof_add(&out->proof, v8_address(data, v8_item_offset(index->id)) + sizeof(uint32_t),
                 (uint32_t)v8_integer(words[index->id]));
    v8_proof_add(&out->proof, v8_address(data, v8_item_offset(index->shared)),
                 (uint32_t)words[index->shared]);
    return true;
}

static enum v8_type holder_type(const struct v8_layout *layout)
{
    return layout->code.stream ? V8_INSTRUCTION_STREAM : V8_CODE;
}

bool v8_body_read_code(struct v8_heap *heap, uint64_t holder, uint64_t shared, struct v8_body *out)
{
    const __typeof__(heap->layout.code) *const layout = &heap->layout.code;
    struct v8_object stream;
    if (v8_read_object(heap, holder, &stream) != holder_type(&heap->layout))
        return false;
    struct v8_object code = stream;
    if (layout->stream &&
        (v8_read_object(heap, v8_field(&stream, V8_WRAPPED_OBJECT), &code) != V8_CODE ||
         v8_field(&code, layout->stream) != stream.value))
        return false;
    const uint32_t size = v8_half_field(&code, layout->size);
    const int32_t kind = (int32_t)v8_half_field(&code, layout->flags) & layout->kind_mask;
    const uint64_t start = v8_address(holder, layout->header);
    *out = (struct v8_body){kind > layout->baseline_kind    ? V8_BODY_OPTIMIZED
                            : kind == layout->baseline_kind ? V8_BODY_BASELINE
                            : kind == layout->regexp_kind   ? V8_BODY_REGEXP
                                                            : V8_BODY_STUB,
                            start, start + size};
    if (!size || size > LARGEST_CODE ||
        (out->kind == V8_BODY_BASELINE && !read_baseline(heap, &code, shared, out)) ||
        (out->kind == V8_BODY_OPTIMIZED && !read_optimized(heap, &code, out)))
        return false;
    v8_proof_add(&out->proof, v8_address(holder, 0), v8_half_field(&stream, 0));
    v8_proof_add(&out->proof, v8_address(holder, V8_WRAPPED_OBJECT),
                 v8_half_field(&stream, V8_WRAPPED_OBJECT));
    v8_proof_add_field(&out->proof, &code, out->function ? layout->data : layout->size);
    return v8_proof_holds(heap, &out->proof);
}

/* V8 fills free space from its start, so no header of dead code is left inside live code. */
uint64_t v8_body_find_holder(struct v8_heap *heap, uint64_t address)
{
    const uint64_t header = (uint64_t)heap->layout.code.header;
    uint8_t page[PAGE];
    uint64_t page_start = 1;
    for (uint64_t at = address - address % CODE_ALIGNMENT - header;
         at < address && address - at < LONGEST_SEARCH && header % V8_WORD == 0;
         at -= CODE_ALIGNMENT) {
        if (at - at % PAGE != page_start) {
            page_start = at - at % PAGE;
            if (!v8_read(heap, page_start, page, sizeof page))
                break;
        }
        uint64_t map = 0;
        memcpy(&map, page + at % PAGE, sizeof map);
        if (v8_type_of_map(heap, map) == holder_type(&heap->layout))
            return at + 1;
    }
    return 0;
}
