/* An instruction, as far as moving it and following the flow of control are concerned. */
#pragma once

#include "arch/interface/definitions.h"
#include "base/vector.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum instruction_flow {
    FLOW_NEXT,
    FLOW_SYSTEM_CALL,
    FLOW_HALT, /* it always faults */
    FLOW_RETURN,
    FLOW_BRANCH, /* to `target`, or to the next instruction */
    FLOW_JUMP,
    FLOW_JUMP_SLOT, /* to the address that is stored at `target` */
    FLOW_JUMP_COMPUTED,
    FLOW_CALL,
    FLOW_CALL_SLOT,
    FLOW_CALL_COMPUTED,
};

enum instruction_role {
    ROLE_OTHER,
    ROLE_FILLER,   /* what assemblers and linkers pad with */
    ROLE_PUSH,     /* of a register */
    ROLE_PROLOGUE, /* any other part of one */
    ROLE_EPILOGUE,
    ROLE_COMPARISON,
    ROLE_ADDRESS, /* takes the address `target` */
};

struct instruction {
    uint64_t target;    /* of a branch, or of an operand that is relative to the PC; else 0 */
    uint64_t immediate; /* or 0 */
    enum instruction_flow flow;
    enum instruction_role role;
    uint8_t length;
    uint8_t displacement_offset; /* of an operand that is relative to the PC; else 0 */
    uint8_t condition;           /* of a branch */
    bool is_movable;             /* it does the same at another address */
    bool is_locked;
    bool uses_block_register;
};

bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
                        struct instruction *out);

enum flag_use { FLAGS_UNREAD, FLAGS_READ, FLAGS_REPLACED };

/* Of the arithmetic flags. Replaced means all of them, with none read. In doubt they are read. */
enum flag_use instruction_flag_use(const uint8_t *bytes, size_t size);

/* Decodes several times faster by remembering what each run of prefixes, opcode and addressing
 * bytes has meant. The results are those of `instruction_decode`. All zeroes is an empty one. */
struct instruction_cache {
    VECTOR(struct form_branch) branches;
    VECTOR(struct instruction_form) forms;
};

bool instruction_cache_decode(struct instruction_cache *cache, const uint8_t *bytes, size_t size,
                              uint64_t address, struct instruction *out);
void instruction_cache_deinit(struct instruction_cache *cache);

static inline bool flow_is_call(enum instruction_flow flow)
{
    return flow >= FLOW_CALL;
}

/* Whether control never goes on to the next instruction. */
static inline bool flow_stops(enum instruction_flow flow)
{
    return flow >= FLOW_HALT && flow <= FLOW_JUMP_COMPUTED && flow != FLOW_BRANCH;
}

static inline bool flow_is_direct(enum instruction_flow flow)
{
    return flow == FLOW_BRANCH || flow == FLOW_JUMP || flow == FLOW_CALL;
}
