/* One JVM's memory, and how far it can be believed for the sample at hand.
 *
 * perf's samples are read some milliseconds after they were taken. A class may be unloaded in
 * between, and another loaded at its address. So what was first read after a sample counts for that
 * sample only if nothing was unloaded meanwhile. */
#pragma once

#include "runtimes/host.h"
#include "runtimes/hotspot/layout.h"

/* A count that the JVM keeps. */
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
    struct jvm_counter collections, unloaded_classes;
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

void jvm_begin_sample(struct jvm *jvm, uint64_t sample_ns, bool is_still);
/* Looks for collections and unloaded classes. Call it after reading something new. */
void jvm_count_changes(struct jvm *jvm);
/* When it was last noticed that classes may have been unloaded. */
uint64_t jvm_last_unloading_ns(const struct jvm *jvm);
