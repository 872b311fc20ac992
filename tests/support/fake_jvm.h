/* A small JVM in an array, for the unit test and the fuzzer. Its tables give every field an offset
 * that no real build has. One thread runs `main`, interpreted, which calls the compiled `total`,
 * into which `price` is inlined. */
#pragma once

#include "runtimes/hotspot/layout.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    FAKE_JVM_START = 0x10000000,
    FAKE_JVM_OBJECT_BYTES = 8 << 10, /* the stack, the code and the objects; then the tables */
    FAKE_JVM_SIZE = 24 << 10,
    FAKE_JVM_TID = 77,
    FAKE_JVM_EXPORTS = 24,

    /* Offsets in the code of `total`. */
    FAKE_TOTAL_PUSHED = 1,
    FAKE_TOTAL_CALL = 5,
    FAKE_TOTAL_RETURNED = 10,
    FAKE_TOTAL_POP = 14,
    FAKE_TOTAL_RETURN = 15,
    FAKE_TOTAL_DEOPT = 16,
};

struct fake_jvm {
    uint8_t bytes[FAKE_JVM_SIZE];
    uint64_t next_object, next_table;
    struct jvm_layout layout;
    struct {
        char name[64];
        uint64_t address;
    } exports[FAKE_JVM_EXPORTS];
    size_t export_count;
    bool has_gone;

    /* Addresses. */
    uint64_t total_blob, total_code, total_sp; /* `total_sp` while its frame is complete */
    uint64_t main_return, main_sp, main_fp;
    uint64_t class_name, thread;
    uint64_t unloaded_classes, collections, full_collections;
};

/* The table lacks the field `left_out`, unless that is NULL. */
void fake_jvm_build(struct fake_jvm *jvm, unsigned version, const char *left_out);
void fake_jvm_write(struct fake_jvm *jvm, uint64_t address, uint64_t value, size_t size);
