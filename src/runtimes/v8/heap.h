/* Reading V8's heap while it runs. A value is a word: a small integer in its upper half, or the
 * address of an object plus one (plus three for a weak reference). An object's first word refers to
 * its map, which holds its type. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "runtimes/v8/layout.h"

enum { V8_OBJECT_HEAD = 72, V8_MOST_FACTS = 8 };

struct v8_heap {
    struct runtime_host *host;
    struct v8_layout layout;
    struct v8_bytecode_sizes bytecode_sizes;
    /* What one sample may still read, in bytes, where each read counts as a page at least. This
     * bounds every walk. */
    uint64_t allowance;
    struct map types;     /* a map's value -> V8's number, plus one */
    struct map scripts;   /* a hash of what identifies one -> struct v8_script */
    struct map functions; /* a SharedFunctionInfo's value -> struct v8_function */
    struct arena arena;   /* all that is kept of scripts, functions and code */
    size_t kept_bytes;
};

struct v8_object {
    uint64_t value; /* that refers to it */
    enum v8_type type;
    int32_t own_type; /* V8's number */
    uint8_t head[V8_OBJECT_HEAD];
};

/* Places in the heap and what they held. While all still do, the objects are the same ones. */
struct v8_proof {
    size_t count;
    struct v8_fact {
        uint64_t address;
        uint32_t bits; /* half a word tells enough of a pointer */
    } facts[V8_MOST_FACTS];
};

static inline bool v8_is_object(uint64_t value)
{
    return (value & 5) == 1 && value > UINT16_MAX && value < UINT64_C(1) << 56;
}

static inline bool v8_is_integer(uint64_t value)
{
    return (uint32_t)value == 0;
}

static inline int32_t v8_integer(uint64_t value)
{
    return (int32_t)(value >> 32);
}

static inline uint64_t v8_address(uint64_t value, int64_t offset)
{
    return (value & ~UINT64_C(3)) + (uint64_t)offset;
}

static inline int64_t v8_item_offset(int64_t index)
{
    return V8_ARRAY_ITEMS + index * V8_WORD;
}

void v8_heap_begin_sample(struct v8_heap *heap);
/* Frees all that was kept. The heap can be used again. */
void v8_heap_forget(struct v8_heap *heap);
/* Zeroed memory that lasts until then. */
NEVER_NULL void *v8_heap_keep(struct v8_heap *heap, size_t size);

bool v8_read(struct v8_heap *heap, uint64_t address, void *buffer, size_t size);
/* 0 if it cannot be read. */
uint64_t v8_read_word(struct v8_heap *heap, uint64_t value, int64_t offset);
/* V8_OTHER also if `map` is none. */
enum v8_type v8_type_of_map(struct v8_heap *heap, uint64_t map);
/* Returns the type. It follows an object that a collection has just moved. */
enum v8_type v8_read_object(struct v8_heap *heap, uint64_t value, struct v8_object *out);
/* The contents of a byte array, which the caller frees; NULL if it is none, or too large. */
uint8_t *v8_read_bytes(struct v8_heap *heap, uint64_t value, size_t *size);

/* Both give 0 beyond the head. */
uint64_t v8_field(const struct v8_object *object, int32_t offset);
uint32_t v8_half_field(const struct v8_object *object, int32_t offset);

void v8_proof_add(struct v8_proof *proof, uint64_t address, uint32_t bits);
void v8_proof_add_field(struct v8_proof *proof, const struct v8_object *object, int32_t offset);
/* It takes one system call. */
bool v8_proof_holds(struct v8_heap *heap, const struct v8_proof *proof);
