/* The outline of a piece of generated code: where control may leave the straight path, and where
 * the caller's registers are at each instruction. It serves code that has no unwind table and
 * moves its return address around, as a virtual machine's adapters and interpreter do. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

enum { PLACE_UNKNOWN = UINT8_MAX };

/* A register plus an offset, or the word at that address. */
struct value_place {
    uint8_t base; /* a register, or PLACE_UNKNOWN */
    bool is_loaded;
    int32_t offset;
};

struct caller_places {
    struct value_place sp, pc, fp;
    bool has_frame_pointer; /* the code has pointed it at its own frame */
};

enum transfer_kind { TRANSFER_BRANCH, TRANSFER_JUMP, TRANSFER_CALL, TRANSFER_END };

/* Places in the code are offsets from its start. */
struct code_transfer {
    uint32_t start;
    uint8_t length, kind;
    bool has_target;
    int64_t target; /* it may lie outside the code */
};

struct outline_span {
    uint32_t start;
    struct caller_places places;
};

/* All zeroes is an empty outline. Both lists rise. */
struct code_outline {
    VECTOR(struct code_transfer) transfers;
    VECTOR(struct outline_span) spans;
};

struct outline_request {
    const uint8_t *bytes;
    uint32_t size;
    uint64_t address;
    const struct outline_span *entries; /* the most certain first */
    size_t entry_count;
    struct caller_places elsewhere; /* for code to which no entry leads */
};

void code_outline_build(const struct outline_request *request, struct code_outline *out);
void code_outline_deinit(struct code_outline *outline);
/* Before the instruction that holds `offset`. NULL if the outline is empty. */
const struct caller_places *code_outline_places(const struct code_outline *outline,
                                                uint32_t offset);
/* The index of the first transfer that ends after `offset`, or the count. */
size_t code_outline_next_transfer(const struct code_outline *outline, uint32_t offset);
