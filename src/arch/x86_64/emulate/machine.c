#include "arch/x86_64/emulate/machine.h"

#include "arch/x86_64/emulate/arithmetic.h"
#include "base/memory.h"

/* A longer `rep stos` or `rep movs` ends the emulation. */
enum { LONGEST_STRING = 4096 };

/* One instruction on its way. Its memory operand's address is taken before anything changes. */
struct execution {
    struct machine *machine;
    const struct operation *operation;
    struct machine_bus bus;
    struct bits address;
};

static struct bits initial(const struct registers *registers, unsigned id)
{
    return registers_has(registers, id) ? bits_exactly(registers->value[id]) : BITS_UNKNOWN;
}

void machine_init(struct machine *machine, const struct registers *registers)
{
    for (unsigned id = 0; id < GENERAL_REGISTER_COUNT; id++)
        machine->registers[id] = initial(registers, id);
    machine->flags = bits_only(initial(registers, REGISTER_FLAGS), FLAGS_TRACKED);
    machine->thread_pointer = initial(registers, REGISTER_THREAD_POINTER);
}

struct bits machine_read_register(const struct machine *machine, struct operand operand)
{
    const struct bits whole = machine->registers[operand.id];
    return bits_low((struct bits){whole.value >> operand.shift, whole.known >> operand.shift},
                    operand.size);
}

struct bits machine_address_offset(const struct machine *machine,
                                   const struct memory_operand *memory)
{
    struct bits offset =
        memory->is_unknowable ? BITS_UNKNOWN : bits_exactly((uint64_t)memory->displacement);
    if (memory->index != NO_REGISTER) {
        const struct bits index = machine->registers[memory->index];
        offset = bits_carried(offset.value + index.value * memory->scale, offset, index);
    }
    return offset;
}

struct bits machine_address(const struct machine *machine, const struct memory_operand *memory)
{
    struct bits address = machine_address_offset(machine, memory);
    if (memory->base != NO_REGISTER)
        address = bits_add(address, machine->registers[memory->base]);
    if (memory->is_narrow)
        address = bits_low(address, 4);
    return memory->is_thread_relative ? bits_add(address, machine->thread_pointer) : address;
}

static struct bits load(struct machine_bus bus, struct bits address, unsigned size)
{
    const bool can_load = bus.memory && bits_are_known(address);
    return bits_low(can_load ? shadow_memory_load(bus.memory, address.value, size) : BITS_UNKNOWN,
                    size);
}

/* A store to an unknown address is dropped, in the hope that it is not read back. */
static void store(struct machine_bus bus, struct bits address, size_t size, struct bits value)
{
    if (bus.memory && !bus.is_read_only && bits_are_known(address))
        shadow_memory_store(bus.memory, address.value, size, value);
}

static struct bits get(const struct execution *run, struct operand operand)
{
    switch (operand.kind) {
    case OPERAND_REGISTER:
        return machine_read_register(run->machine, operand);
    case OPERAND_CONSTANT:
        return bits_exactly(run->operation->constant);
    case OPERAND_MEMORY:
        return load(run->bus, run->address, operand.size);
    default:
        return BITS_UNKNOWN;
    }
}

static void put(const struct execution *run, struct operand operand, struct bits value)
{
    if (operand.kind == OPERAND_MEMORY)
        store(run->bus, run->address, operand.size, value);
    if (operand.kind != OPERAND_REGISTER)
        return;
    struct bits *const whole = &run->machine->registers[operand.id];
    const struct bits placed = {value.value << operand.shift, value.known << operand.shift};
    const uint64_t mask = size_mask(operand.size) << operand.shift;
    *whole = operand.size >= 4 ? bits_low(value, operand.size)
                               : bits_merge(bits_only(placed, mask), bits_only(*whole, ~mask));
}

static void forget_outputs(const struct execution *run)
{
    const struct operation *const operation = run->operation;
    for (unsigned rest = operation->written; rest; rest &= rest - 1)
        run->machine->registers[__builtin_ctz(rest)] = BITS_UNKNOWN;
    if (operation->memory.direction & ACCESS_WRITE)
        store(run->bus, run->address, operation->memory.size, BITS_UNKNOWN);
}

/* `xor %eax,%eax` and `sbb %eax,%eax` do not depend on the register. */
static bool cancels_itself(const struct operation *operation)
{
    const struct operand a = operation->left, b = operation->right;
    return (operation->opcode == OP_XOR || operation->opcode == OP_SUBTRACT ||
            operation->opcode == OP_SUBTRACT_CARRY) &&
           a.kind == OPERAND_REGISTER && b.kind == OPERAND_REGISTER && a.id == b.id &&
           a.shift == b.shift;
}

/* Returns the new flags. */
static struct bits calculate(const struct execution *run)
{
    const struct operation *const operation = run->operation;
    const bool cancels = cancels_itself(operation);
    const unsigned size = operation->result.size ?: operation->left.size;
    const struct arithmetic_result result = arithmetic_compute(
        operation->opcode, size, cancels ? bits_exactly(0) : get(run, operation->left),
        cancels ? bits_exactly(0) : get(run, operation->right), run->machine->flags);
    /* Given zero, `bsf` and `bsr` may leave even the upper half of their result alone. */
    if ((operation->opcode == OP_TRAILING_ZEROES || operation->opcode == OP_HIGHEST_BIT) &&
        !result.value.known)
        forget_outputs(run);
    else
        put(run, operation->result, result.value);
    return result.flags;
}

static __int128 widen(const struct operation *operation, struct bits value)
{
    if (operation->is_signed)
        return (int64_t)bits_signed(value, operation->right.size).value;
    return value.value;
}

static void calculate_wide(const struct execution *run)
{
    const struct operation *const operation = run->operation;
    const uint8_t size = operation->right.size;
    const struct operand rax = {OPERAND_REGISTER, size, REGISTER_RAX},
                         rdx = {OPERAND_REGISTER, size, REGISTER_RDX};
    const struct bits low = get(run, rax), high = get(run, rdx), input = get(run, operation->right);
    forget_outputs(run);
    if (size < 4 || !bits_are_known(low) || !bits_are_known(input))
        return;
    if (operation->opcode == OP_MULTIPLY_WIDE) {
        const __uint128_t product =
            (__uint128_t)widen(operation, low) * (__uint128_t)widen(operation, input);
        put(run, rax, bits_exactly((uint64_t)product));
        put(run, rdx, bits_exactly((uint64_t)(product >> (8 * size))));
        return;
    }
    /* Compilers divide only what fits the low half. */
    const __int128 dividend = widen(operation, low);
    if (input.value && bits_are_known(high) && high.value == (dividend < 0 ? size_mask(size) : 0)) {
        put(run, rax, bits_exactly((uint64_t)(dividend / widen(operation, input))));
        put(run, rdx, bits_exactly((uint64_t)(dividend % widen(operation, input))));
    }
}

static void push(const struct execution *run, struct bits value)
{
    struct bits *const sp = &run->machine->registers[REGISTER_SP];
    *sp = bits_subtract(*sp, bits_exactly(8));
    store(run->bus, *sp, 8, value);
}

static struct bits pop(const struct execution *run)
{
    struct bits *const sp = &run->machine->registers[REGISTER_SP];
    const struct bits value = load(run->bus, *sp, 8);
    *sp = bits_add(*sp, bits_exactly(8));
    return value;
}

/* The bytes that it writes become unknown. Returns whether the emulation can go on. */
static bool run_string(const struct execution *run)
{
    const struct operation *const operation = run->operation;
    struct bits *const registers = run->machine->registers;
    const struct bits count = operation->repeats ? registers[REGISTER_RCX] : bits_exactly(1);
    const struct bits source = registers[REGISTER_RSI], destination = registers[REGISTER_RDI];
    forget_outputs(run);
    if (operation->at_rdi != ACCESS_WRITE)
        return true;
    if (!bits_are_known(count) || count.value > LONGEST_STRING ||
        (run->machine->flags.value & FLAG_DIRECTION))
        return false;
    const struct bits bytes = bits_exactly(count.value * operation->memory.size);
    store(run->bus, destination, bytes.value, BITS_UNKNOWN);
    registers[REGISTER_RDI] = bits_add(destination, bytes);
    if (operation->at_rsi)
        registers[REGISTER_RSI] = bits_add(source, bytes);
    if (operation->repeats)
        registers[REGISTER_RCX] = bits_exactly(0);
    return true;
}

static struct bits choose(struct bits condition, struct bits then, struct bits otherwise)
{
    if (bits_are_known(condition))
        return condition.value ? then : otherwise;
    return bits_only(then, otherwise.known & ~(then.value ^ otherwise.value));
}

static struct bits condition(const struct execution *run)
{
    return arithmetic_condition(run->operation->condition, run->machine->flags);
}

static void move_data(const struct execution *run)
{
    const struct operation *const operation = run->operation;
    const struct bits input = get(run, operation->right);
    struct bits value = input;
    switch (operation->opcode) {
    case OP_MOVE_SIGNED:
        value = bits_signed(input, operation->right.size);
        break;
    case OP_MOVE_IF:
        value = choose(condition(run), input, get(run, operation->left));
        break;
    case OP_SET_IF:
        value = choose(condition(run), bits_exactly(1), bits_exactly(0));
        break;
    case OP_SPREAD_SIGN:
        value = arithmetic_compute(OP_SHIFT_SIGNED, 8, bits_signed(input, operation->right.size),
                                   bits_exactly(63), BITS_UNKNOWN)
                    .value;
        break;
    case OP_EXCHANGE:
        put(run, operation->right, get(run, operation->left));
        break;
    case OP_LOAD_ADDRESS:
        value = run->address;
        break;
    default:
        break;
    }
    put(run, operation->result, value);
}

/* The instructions that use the stack or choose the next one. */
static struct bits transfer(const struct execution *run)
{
    const struct operation *const operation = run->operation;
    const struct bits following = bits_exactly(operation_end(operation));
    const struct bits input = get(run, operation->right);
    switch (operation->opcode) {
    case OP_PUSH:
        push(run, input);
        return following;
    case OP_POP:
        put(run, operation->result, pop(run));
        return following;
    case OP_LEAVE:
        run->machine->registers[REGISTER_SP] = run->machine->registers[REGISTER_FP];
        run->machine->registers[REGISTER_FP] = pop(run);
        return following;
    case OP_STRING:
        return run_string(run) ? following : BITS_UNKNOWN;
    case OP_JUMP:
        return input;
    case OP_JUMP_IF:
        forget_outputs(run);
        return choose(condition(run), input, following);
    case OP_CALL:
        push(run, following);
        return input;
    case OP_RETURN:
        return pop(run);
    default:
        forget_outputs(run);
        return BITS_UNKNOWN;
    }
}

struct bits machine_step(struct machine *machine, const struct operation *operation,
                         struct machine_bus bus)
{
    const struct execution run = {
        machine, operation, bus,
        operation->memory.size ? machine_address(machine, &operation->memory) : BITS_UNKNOWN};
    struct bits next = bits_exactly(operation_end(operation)), flags = BITS_UNKNOWN;
    if (operation->opcode <= OP_NOP)
        forget_outputs(&run);
    else if (operation->opcode < OP_ADD)
        move_data(&run);
    else if (operation->opcode <= OP_BIT_TEST)
        flags = calculate(&run);
    else if (operation->opcode <= OP_DIVIDE)
        calculate_wide(&run);
    else
        next = transfer(&run);
    machine->flags = bits_merge(bits_only(flags, operation->flags_written),
                                bits_only(machine->flags, ~(uint64_t)operation->flags_written));
    return next;
}

bool machine_merge(struct machine *machine, const struct machine *other)
{
    bool agrees = !bits_conflict(machine->flags, other->flags);
    machine->flags = bits_merge(machine->flags, other->flags);
    for (size_t id = 0; id < GENERAL_REGISTER_COUNT; id++) {
        /* Bits of two different values must not be mixed. */
        if (bits_conflict(machine->registers[id], other->registers[id]))
            agrees = false;
        else
            machine->registers[id] = bits_merge(machine->registers[id], other->registers[id]);
    }
    return agrees;
}

static size_t access_at(struct bits address, uint32_t size, uint8_t direction,
                        struct data_access *out)
{
    *out = (struct data_access){address.value, size, direction};
    return direction && bits_are_known(address);
}

size_t machine_accesses(const struct machine *machine, const struct operation *operation,
                        struct data_access out[MOST_ACCESSES])
{
    const struct memory_operand *const memory = &operation->memory;
    const struct bits *const registers = machine->registers;
    if (memory->direction)
        return access_at(machine_address(machine, memory), memory->size, memory->direction, out);
    switch (operation->opcode) {
    case OP_PUSH:
    case OP_CALL:
        return access_at(bits_subtract(registers[REGISTER_SP], bits_exactly(8)), 8, ACCESS_WRITE,
                         out);
    case OP_POP:
    case OP_RETURN:
        return access_at(registers[REGISTER_SP], 8, ACCESS_READ, out);
    case OP_LEAVE:
        return access_at(registers[REGISTER_FP], 8, ACCESS_READ, out);
    case OP_STRING: {
        const size_t count =
            access_at(registers[REGISTER_RSI], memory->size, operation->at_rsi, out);
        return count +
               access_at(registers[REGISTER_RDI], memory->size, operation->at_rdi, out + count);
    }
    default:
        return 0;
    }
}
