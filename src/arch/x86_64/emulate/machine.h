/* Runs instructions forwards and backwards on registers that are known only in part. What is not
 * emulated (vectors, floating point, system calls) makes its outputs unknown, so a bit that is
 * known is also right, as long as memory holds what the thread saw. */
#pragma once

#include "arch/x86_64/emulate/operation.h"
#include "arch/x86_64/emulate/shadow_memory.h"

struct machine {
    struct bits registers[GENERAL_REGISTER_COUNT];
    struct bits flags, thread_pointer;
};

/* How an instruction sees memory. With `memory` NULL, all of it is unknown. */
struct machine_bus {
    struct shadow_memory *memory;
    bool is_read_only;
};

void machine_init(struct machine *machine, const struct registers *registers);

/* Returns the address of the next instruction, which may be unknown. */
struct bits machine_step(struct machine *machine, const struct operation *operation,
                         struct machine_bus bus);
/* Leaves what can be told of the state before `operation` from the state after it. */
void machine_undo(struct machine *machine, const struct operation *operation);
/* Steps over a whole call, in either direction. */
void machine_skip_call(struct machine *machine);

/* Adds what only `other` knows. False if the two disagree. */
bool machine_merge(struct machine *machine, const struct machine *other);

struct bits machine_read_register(const struct machine *machine, struct operand operand);
/* The address of a memory operand, and the same without its base register. */
struct bits machine_address(const struct machine *machine, const struct memory_operand *memory);
struct bits machine_address_offset(const struct machine *machine,
                                   const struct memory_operand *memory);

/* What `operation` is about to access; of `push (%rax)` and its like, only the operand. Returns
 * their number, 0 if an address is unknown. */
size_t machine_accesses(const struct machine *machine, const struct operation *operation,
                        struct data_access out[MOST_ACCESSES]);
