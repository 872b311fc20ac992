/* The results and flags of integer instructions, as far as their inputs are known. */
#pragma once

#include "arch/x86_64/emulate/bits.h"
#include "arch/x86_64/emulate/operation.h"

struct arithmetic_result {
    struct bits value, flags;
};

/* For the opcodes from OP_ADD to OP_BIT_TEST, on operands of `size` bytes. */
struct arithmetic_result arithmetic_compute(enum opcode opcode, unsigned size, struct bits left,
                                            struct bits right, struct bits flags);
/* 1, 0 or unknown. */
struct bits arithmetic_condition(unsigned condition, struct bits flags);
