/* The backward half of machine.h. */
#include "arch/x86_64/emulate/machine.h"

static bool is_plain_register(struct operand operand)
{
    return operand.kind == OPERAND_REGISTER && !operand.shift;
}

static void learn(struct machine *machine, unsigned id, struct bits value, unsigned size)
{
    machine->registers[id] = bits_merge(machine->registers[id], bits_only(value, size_mask(size)));
}

static void forget_outputs(struct machine *machine, const struct operation *operation)
{
    const struct operand result = operation->result;
    for (unsigned rest = operation->written; rest; rest &= rest - 1) {
        const int id = __builtin_ctz(rest);
        const bool is_partial = result.kind == OPERAND_REGISTER && result.id == id &&
                                result.size < 4 && operation->opcode != OP_EXCHANGE;
        machine->registers[id] = bits_only(
            machine->registers[id], is_partial ? ~(size_mask(result.size) << result.shift) : 0);
    }
    machine->flags = bits_only(machine->flags, ~(uint64_t)operation->flags_written);
}

/* The first input of an addition, subtraction or exclusive or, from its result. */
static void undo_arithmetic(struct machine *machine, const struct operation *operation,
                            struct bits result)
{
    const struct operand right = operation->right;
    if (!is_plain_register(operation->left) || right.kind == OPERAND_MEMORY)
        return;
    const struct bits other = right.kind == OPERAND_CONSTANT
                                  ? bits_exactly(operation->constant)
                                  : machine_read_register(machine, right);
    const struct bits input = operation->opcode == OP_ADD        ? bits_subtract(result, other)
                              : operation->opcode == OP_SUBTRACT ? bits_add(result, other)
                                                                 : bits_xor(result, other);
    learn(machine, operation->left.id, input, operation->left.size);
}

static void undo_result(struct machine *machine, const struct operation *operation,
                        struct bits result)
{
    const struct memory_operand *const memory = &operation->memory;
    const unsigned size = operation->result.size;
    switch (operation->opcode) {
    case OP_MOVE:
    case OP_MOVE_SIGNED:
        if (is_plain_register(operation->right))
            learn(machine, operation->right.id, result, operation->right.size);
        break;
    case OP_LOAD_ADDRESS:
        if (memory->base != NO_REGISTER && !memory->is_narrow)
            learn(machine, memory->base,
                  bits_subtract(result, machine_address_offset(machine, memory)), size);
        break;
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_XOR:
        undo_arithmetic(machine, operation, result);
        break;
    default:
        break;
    }
}

/* A repeated instruction is taken back by its last round only, so its count stays unknown. */
static void undo_string(struct machine *machine, const struct operation *operation,
                        const struct machine *after)
{
    const uint64_t size = operation->memory.size;
    const struct bits stride = bits_exactly(after->flags.value & FLAG_DIRECTION ? -size : size);
    if (operation->at_rsi)
        machine->registers[REGISTER_RSI] = bits_subtract(after->registers[REGISTER_RSI], stride);
    if (operation->at_rdi)
        machine->registers[REGISTER_RDI] = bits_subtract(after->registers[REGISTER_RDI], stride);
}

void machine_undo(struct machine *machine, const struct operation *operation)
{
    const struct machine after = *machine;
    const struct bits sp = after.registers[REGISTER_SP], word = bits_exactly(8);
    forget_outputs(machine, operation);
    switch (operation->opcode) {
    case OP_PUSH:
    case OP_CALL:
        machine->registers[REGISTER_SP] = bits_add(sp, word);
        break;
    case OP_POP:
    case OP_RETURN:
        if (operation->result.kind != OPERAND_REGISTER || operation->result.id != REGISTER_SP)
            machine->registers[REGISTER_SP] = bits_subtract(sp, word);
        break;
    case OP_LEAVE:
        machine->registers[REGISTER_FP] = bits_subtract(sp, word);
        break;
    case OP_STRING:
        undo_string(machine, operation, &after);
        break;
    default:
        if (is_plain_register(operation->result))
            undo_result(machine, operation, machine_read_register(&after, operation->result));
    }
}

void machine_skip_call(struct machine *machine)
{
    static const uint8_t SCRATCH[] = {REGISTER_RAX, REGISTER_RCX, REGISTER_RDX,
                                      REGISTER_RSI, REGISTER_RDI, REGISTER_R8,
                                      REGISTER_R9,  REGISTER_R10, REGISTER_R11};
    for (size_t i = 0; i < sizeof SCRATCH; i++)
        machine->registers[SCRATCH[i]] = BITS_UNKNOWN;
    machine->flags = bits_only(machine->flags, FLAG_DIRECTION);
}
