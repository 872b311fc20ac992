/* Writes the machine code of stubs and patches. Every piece has one size at all addresses. */
#pragma once

#include "arch/interface/instruction.h"
#include "base/vector.h"

struct stub_writer {
    uint64_t address; /* of the first byte */
    VECTOR(uint8_t) bytes;
    bool is_out_of_reach; /* some distance did not fit, so the code must not be used */
};

static inline uint64_t stub_here(const struct stub_writer *writer)
{
    return writer->address + writer->bytes.count;
}

void stub_write_bytes(struct stub_writer *writer, const void *bytes, size_t size);
void stub_write_jump(struct stub_writer *writer, uint64_t target);
void stub_write_jump_through(struct stub_writer *writer, uint64_t slot);
void stub_write_hop(struct stub_writer *writer, uint64_t target);
void stub_write_branch(struct stub_writer *writer, uint8_t condition, bool is_inverted,
                       uint64_t target);
/* A call of `length` bytes, at least JUMP_SIZE. */
void stub_write_call(struct stub_writer *writer, uint64_t target, size_t length);
/* Aims the jump or branch that ends at `end` at `target`. */
void stub_aim(struct stub_writer *writer, uint64_t end, uint64_t target);
/* Adds to the distance whose bytes end at `end`. False if the sum does not fit. */
bool stub_lengthen(uint8_t *end, int64_t amount);
/* A movable instruction that is no direct jump or branch. */
void stub_write_moved(struct stub_writer *writer, const uint8_t *bytes,
                      const struct instruction *instruction);

/* Does what a FLOW_CALL_COMPUTED does, but leaves as the return address the target of a distance
 * that is yet to be aimed. Returns where that distance ends. */
uint64_t stub_write_imitated_call(struct stub_writer *writer, const uint8_t *bytes,
                                  const struct instruction *call);
bool stub_can_imitate_call(const uint8_t *bytes, const struct instruction *call);

/* Calls a routine below the red zone, with `argument` (unless 0) above its return address. The
 * routine's stack pointer is a fixed distance from the caller's plus `stack_offset`. */
void stub_write_probe_call(struct stub_writer *writer, uint64_t routine, uint32_t argument,
                           int32_t stack_offset);
/* For such a call with an argument: where it starts, and how far above the argument's place the
 * stack pointer was, from the STUB_PROBE_RETURN_SIZE bytes at its return address. */
uint64_t stub_probe_call_start(uint64_t return_address);
uint64_t stub_probe_call_depth(const uint8_t *at_return);
/* Adds one to the word at `offset` in the thread's block. */
void stub_write_count(struct stub_writer *writer, uint32_t offset, bool keeps_flags);

/* The code of a system call that a tracer makes a thread do, and that then goes on at `resume`.
 * It takes at most DETOUR_SIZE bytes, and finds a struct detour_frame on the stack. */
void stub_write_detour(struct stub_writer *writer, uint64_t resume);
