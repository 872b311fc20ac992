/* An instruction, reduced to what emulating its integer work and finding its accesses needs. */
#pragma once

#include "arch/interface/access_finder.h"
#include "arch/interface/registers.h"

#include <stddef.h>

enum { NO_REGISTER = 0xff };

enum status_flag {
    FLAG_CARRY = 0x1,
    FLAG_PARITY = 0x4,
    FLAG_ZERO = 0x40,
    FLAG_SIGN = 0x80,
    FLAG_DIRECTION = 0x400,
    FLAG_OVERFLOW = 0x800,
    FLAGS_TRACKED = 0xcc5,
};

enum opcode {
    OP_OTHER, /* not emulated: whatever it writes becomes unknown */
    OP_NOP,
    OP_MOVE, /* widens with zeroes */
    OP_MOVE_SIGNED,
    OP_MOVE_IF,
    OP_SET_IF,
    OP_SPREAD_SIGN,
    OP_EXCHANGE,
    OP_LOAD_ADDRESS,
    /* From here to OP_BIT_TEST the result depends on `left` and `right` alone. */
    OP_ADD,
    OP_ADD_CARRY,
    OP_SUBTRACT,
    OP_SUBTRACT_CARRY,
    OP_AND,
    OP_AND_NOT,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_SHIFT_SIGNED,
    OP_ROTATE_LEFT,
    OP_ROTATE_RIGHT,
    OP_MULTIPLY,
    OP_SWAP_BYTES,
    OP_COUNT_ONES,
    OP_TRAILING_ZEROES,
    OP_HIGHEST_BIT,
    OP_BIT_TEST,
    /* These two use rdx:rax. */
    OP_MULTIPLY_WIDE,
    OP_DIVIDE,
    OP_PUSH,
    OP_POP,
    OP_LEAVE,
    OP_STRING,
    OP_JUMP,
    OP_JUMP_IF,
    OP_CALL,
    OP_RETURN,
    OP_SYSTEM_CALL,
    OP_TRAP, /* nothing follows it */
};

enum operand_kind { OPERAND_NONE, OPERAND_REGISTER, OPERAND_CONSTANT, OPERAND_MEMORY };

/* OPERAND_NONE also stands for registers that are not tracked, such as vectors. */
struct operand {
    uint8_t kind;
    uint8_t size;  /* bytes */
    uint8_t id;    /* an enum register_id */
    uint8_t shift; /* 8 for ah and its kin */
};

struct memory_operand {
    int64_t displacement; /* absolute, where the instruction has it relative to its own address */
    uint16_t size;
    uint8_t base, index, scale;
    uint8_t direction; /* enum access_direction bits; 0 if memory is not touched, as by `lea` */
    bool is_thread_relative : 1;
    bool is_narrow : 1;     /* a 32-bit address */
    bool is_unknowable : 1; /* it comes from a vector register or from GS */
};

/* The conditions of the instruction set are 0 to 15. */
enum { CONDITION_UNKNOWN = 16 };

struct operation {
    uint64_t address;
    uint64_t constant; /* of an OPERAND_CONSTANT; the target of a direct jump or call */
    struct memory_operand memory;
    struct operand result, left, right; /* a comparison has no result; one input is `right` */
    uint16_t written;                   /* a REGISTER_BIT for each general register */
    uint16_t flags_written;
    uint8_t opcode, length, condition;
    uint8_t at_rsi, at_rdi; /* OP_STRING: the direction of its access at each */
    bool is_signed : 1;     /* of a wide multiplication or a division */
    bool repeats : 1;
    bool is_slow : 1; /* it can hold up the processor for long without touching memory */
};

/* False if the bytes do not start with a valid instruction. */
bool operation_decode(const uint8_t *bytes, size_t size, uint64_t address, struct operation *out);

static inline uint64_t operation_end(const struct operation *operation)
{
    return operation->address + operation->length;
}

static inline bool operation_touches_memory(const struct operation *operation)
{
    return operation->memory.direction || operation->opcode == OP_CALL ||
           operation->opcode == OP_RETURN ||
           (operation->opcode >= OP_PUSH && operation->opcode <= OP_STRING);
}

static inline bool operation_is_direct(const struct operation *operation)
{
    return operation->right.kind == OPERAND_CONSTANT;
}
