/* Where one JVM keeps things. */
#pragma once

#include <stdint.h>

/* A member is an offset in its object, unless it says otherwise. It is 0 in a version that lacks
 * it. No offset or size is above JVM_LARGEST_OFFSET. */
struct jvm_layout {
    uint64_t version; /* the major one */
    /* The addresses of variables. */
    struct {
        uint64_t version, heaps, interpreter, call_stub_return, threads, java_heap, counters, flags,
            flag_count, oop_base, oop_shift, class_base, class_shift, thread_class, string_class;
    } at;
    /* The addresses of -XX options. */
    struct {
        uint64_t all_positions, entry_alignment, narrow_oops, narrow_classes, compact_headers, zgc,
            generational_zgc;
    } option;
    struct {
        uint64_t size, name, address, origin;
    } flag;
    struct {
        uint64_t length, items, of_bytes;
    } list;
    struct {
        uint64_t memory, segment_map, segment_shift, low, high, block_size, is_used;
    } heap;
    /* Up to version 21 `code` and `code_end` hold addresses, and then offsets. */
    struct {
        uint64_t name, size, frame_size, frame_complete, code, code_end;
    } blob;
    struct {
        uint64_t size, method, id, state, stubs, verified_entry, osr_entry, deopt, deopt_handle,
            original_pc, metadata, scopes, records, records_end, null_checks, null_checks_end,
            constant_data, constant_size, mutable_data, mutable_size, relocation_size;
    } nmethod;
    struct {
        uint64_t size, offset, scope;
    } record;
    struct {
        uint64_t buffer, end, size, codelet_size, description;
    } interpreter;
    struct {
        uint64_t constant, size, words, pool, flags, code_size, name, has_lines /* a mask */;
    } method;
    struct {
        uint64_t size, holder, length, source;
    } pool;
    struct {
        uint64_t name, pool, fields;
    } class;
    struct {
        uint64_t length, body;
    } symbol;
    struct {
        uint64_t count, items, object, anchor, anchor_sp, anchor_fp, system, id;
    } thread;
    struct {
        uint64_t collections, class, class_shift /* a number */;
    } object;
    struct {
        uint64_t first, used, length, name, value;
    } counter;
};

enum { JVM_LARGEST_OFFSET = 1 << 14 };
