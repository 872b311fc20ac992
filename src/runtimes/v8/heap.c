#include "runtimes/v8/heap.h"

enum {
    ALLOWANCE = 256 << 20,
    LEAST_CHARGE = 4096,
    LARGEST_BYTE_ARRAY = 4 << 20,
    MOST_MOVES = 2,
    MOST_MAPS = 4096,
};

void v8_heap_begin_sample(struct v8_heap *heap)
{
    heap->allowance = ALLOWANCE;
}

void v8_heap_forget(struct v8_heap *heap)
{
    map_deinit(&heap->types);
    map_deinit(&heap->scripts);
    map_deinit(&heap->functions);
    arena_deinit(&heap->arena);
    heap->kept_bytes = 0;
}

void *v8_heap_keep(struct v8_heap *heap, size_t size)
{
    heap->kept_bytes += size;
    return arena_allocate(&heap->arena, MAX(size, 1));
}

static bool charge(struct v8_heap *heap, size_t size)
{
    heap->allowance -= MIN(heap->allowance, MAX(size, LEAST_CHARGE));
    return heap->allowance;
}

bool v8_read(struct v8_heap *heap, uint64_t address, void *buffer, size_t size)
{
    return !size || (charge(heap, size) && runtime_read(heap->host, address, buffer, size));
}

uint64_t v8_read_word(struct v8_heap *heap, uint64_t value, int64_t offset)
{
    uint64_t word = 0;
    return v8_is_object(value) && v8_read(heap, v8_address(value, offset), &word, sizeof word)
               ? word
               : 0;
}

static int32_t read_type_field(struct v8_heap *heap, uint64_t map)
{
    uint16_t type = 0;
    return v8_is_object(map) &&
                   v8_read(heap, v8_address(map, heap->layout.map_type), &type, sizeof type)
               ? type
               : -1;
}

/* V8's number, or -1. The maps of V8's own objects never move, so they are remembered. */
static int32_t own_type_of_map(struct v8_heap *heap, uint64_t map)
{
    if (!v8_is_object(map))
        return -1;
    const struct map_entry *const known = map_find(&heap->types, map);
    if (known)
        return (int32_t)known->value - 1;
    if (read_type_field(heap, v8_read_word(heap, map, 0)) != heap->layout.types[V8_MAP])
        return -1;
    const int32_t type = read_type_field(heap, map);
    if (type >= 0 && type < heap->layout.first_script_object_type && heap->types.count < MOST_MAPS)
        map_insert(&heap->types, map)->value = (uint64_t)type + 1;
    return type;
}

static enum v8_type classify(const struct v8_layout *layout, int32_t own_type)
{
    if (own_type < layout->first_nonstring_type)
        return own_type < 0 ? V8_OTHER : V8_STRING;
    for (enum v8_type type = V8_BYTE_ARRAY; type < V8_TYPE_COUNT; type++)
        if (layout->types[type] == own_type)
            return type == V8_TRUSTED_BYTE_ARRAY ? V8_BYTE_ARRAY : type;
    return V8_OTHER;
}

enum v8_type v8_type_of_map(struct v8_heap *heap, uint64_t map)
{
    return classify(&heap->layout, own_type_of_map(heap, map));
}

enum v8_type v8_read_object(struct v8_heap *heap, uint64_t value, struct v8_object *out)
{
    for (int moves = 0; moves <= MOST_MOVES; moves++) {
        *out = (struct v8_object){v8_address(value, 1), V8_OTHER, -1};
        /* A small object may end with its page. */
        if (!v8_is_object(value) || !charge(heap, sizeof out->head) ||
            runtime_read_some(heap->host, v8_address(value, 0), out->head, sizeof out->head) <
                V8_WORD)
            break;
        const uint64_t map = v8_field(out, 0);
        if (map & 1) {
            out->own_type = own_type_of_map(heap, map);
            out->type = classify(&heap->layout, out->own_type);
            break;
        }
        value = map + 1; /* the collector leaves the new address in place of the map */
    }
    return out->type;
}

uint8_t *v8_read_bytes(struct v8_heap *heap, uint64_t value, size_t *size)
{
    struct v8_object array;
    if (v8_read_object(heap, value, &array) != V8_BYTE_ARRAY)
        return NULL;
    *size = (uint32_t)v8_integer(v8_field(&array, V8_ARRAY_LENGTH));
    if (*size > LARGEST_BYTE_ARRAY)
        return NULL;
    AUTO_FREE uint8_t *bytes = memory_resize(NULL, *size + 1, 1);
    return v8_read(heap, v8_address(array.value, V8_ARRAY_ITEMS), bytes, *size) ? TAKE(bytes)
                                                                                : NULL;
}

static uint64_t read_head(const struct v8_object *object, int32_t offset, size_t size)
{
    uint64_t bits = 0;
    if (offset >= 0 && (size_t)offset + size <= sizeof object->head)
        memcpy(&bits, object->head + offset, size);
    return bits;
}

uint64_t v8_field(const struct v8_object *object, int32_t offset)
{
    return read_head(object, offset, sizeof(uint64_t));
}

uint32_t v8_half_field(const struct v8_object *object, int32_t offset)
{
    return (uint32_t)read_head(object, offset, sizeof(uint32_t));
}

void v8_proof_add(struct v8_proof *proof, uint64_t address, uint32_t bits)
{
    if (proof->count < V8_MOST_FACTS)
        proof->facts[proof->count++] = (struct v8_fact){address, bits};
}

void v8_proof_add_field(struct v8_proof *proof, const struct v8_object *object, int32_t offset)
{
    v8_proof_add(proof, v8_address(object->value, offset), v8_half_field(object, offset));
}

bool v8_proof_holds(struct v8_heap *heap, const struct v8_proof *proof)
{
    struct iovec ranges[V8_MOST_FACTS];
    uint32_t bits[V8_MOST_FACTS];
    for (size_t i = 0; i < proof->count; i++)
        ranges[i] = (struct iovec){(void *)proof->facts[i].address, sizeof *bits};
    if (!charge(heap, sizeof bits) ||
        runtime_read_ranges(heap->host, ranges, proof->count, bits) != proof->count * sizeof *bits)
        return false;
    for (size_t i = 0; i < proof->count; i++)
        if (bits[i] != proof->facts[i].bits)
            return false;
    return true;
}
