/* One JVM, and ways to read its memory. */
#pragma once

#include "runtimes/host.h"
#include "runtimes/hotspot/layout.h"

enum jvm_counter_kind {
    JVM_COLLECTIONS, /* of any kind */
    JVM_FULL_COLLECTIONS,
    JVM_CONCURRENT_COLLECTIONS,
    JVM_UNLOADED_CLASSES,
    JVM_SWEEPS, /* of the code cache, in version 17 */
    JVM_COUNTERS,
};

/* A count that the JVM keeps: see changes.h. */
struct jvm_counter {
    uint64_t address; /* 0 if there is none */
    uint32_t value;
    uint64_t changed_ns; /* when a change was last noticed */
};

struct jvm {
    struct runtime_host *host;
    struct jvm_layout layout;
    uint64_t sample_ns; /* when the sample at hand was taken */
    bool is_still;
    struct jvm_counter counters[JVM_COUNTERS];
    uint64_t counted_ns, next_search_ns;
};

/* An unsigned number of `size` bytes; 0 if it cannot be read. */
uint64_t jvm_number(const struct jvm *jvm, uint64_t address, size_t size);

static inline uint64_t jvm_word(const struct jvm *jvm, uint64_t address)
{
    return jvm_number(jvm, address, sizeof address);
}

static inline uint32_t jvm_u32(const struct jvm *jvm, uint64_t address)
{
    return (uint32_t)jvm_number(jvm, address, sizeof(uint32_t));
}

/* The start of an object, read at once. */
struct jvm_object {
    size_t size;
    uint8_t bytes[512];
};

/* Reads at most `size` bytes. False if there are none. */
bool jvm_read_object(const struct jvm *jvm, uint64_t address, size_t size, struct jvm_object *out);
/* 0 beyond what was read. */
uint64_t jvm_field(const struct jvm_object *object, uint64_t offset, size_t size);

static inline uint16_t jvm_field_u16(const struct jvm_object *object, uint64_t offset)
{
    return (uint16_t)jvm_field(object, offset, sizeof(uint16_t));
}

static inline uint32_t jvm_field_u32(const struct jvm_object *object, uint64_t offset)
{
    return (uint32_t)jvm_field(object, offset, sizeof(uint32_t));
}

/* A C string, cut to fit; "" if it cannot be read. */
void jvm_read_text(const struct jvm *jvm, uint64_t address, char *out, size_t size);
/* The address of a variable that the tables leave out; 0 if libjvm has lost its symbols. */
uint64_t jvm_find_variable(const struct jvm *jvm, const char *symbol);
