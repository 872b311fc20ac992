/* Runs random instructions on the processor and in the emulator, forwards and backwards. */
#include "unit.h"

#include "arch/x86_64/emulate/machine.h"
#include "base/memory.h"

#include <string.h>
#include <sys/mman.h>

enum {
    TRIALS = 300000,
    CODE_SIZE = 4096,
    RETURN = 0xc3,
    STATUS_FLAGS = FLAGS_TRACKED & ~FLAG_DIRECTION
};

/* The registers that `run_natively` loads; the first four also have high bytes. */
static const uint8_t LOADED[] = {REGISTER_RAX, REGISTER_RDX, REGISTER_RCX,
                                 REGISTER_RBX, REGISTER_RSI, REGISTER_RDI};

static void run_natively(const void *code, struct registers *registers)
{
    uint64_t *const value = registers->value;
    uint64_t flags = value[REGISTER_FLAGS];
    __asm__ volatile("lea -128(%%rsp), %%rsp; push %[flags]; popfq; call *%[code];"
                     "pushfq; pop %[flags]; lea 128(%%rsp), %%rsp"
                     : "+a"(value[REGISTER_RAX]), "+d"(value[REGISTER_RDX]),
                       "+c"(value[REGISTER_RCX]), "+b"(value[REGISTER_RBX]),
                       "+S"(value[REGISTER_RSI]), "+D"(value[REGISTER_RDI]), [flags] "+&r"(flags)
                     : [code] "r"(code)
                     : "cc", "memory");
    value[REGISTER_FLAGS] = flags;
}

static bool is_loaded(uint8_t id)
{
    return id == NO_REGISTER || memchr(LOADED, id, sizeof LOADED);
}

static bool is_harmless(struct operand operand)
{
    return operand.kind == OPERAND_CONSTANT ||
           (operand.kind == OPERAND_REGISTER && is_loaded(operand.id));
}

/* Emulated, cannot fault, and keeps to the loaded registers. */
static bool can_run(const struct operation *operation)
{
    if (operation->opcode <= OP_NOP || operation->opcode >= OP_DIVIDE ||
        operation->memory.direction)
        return false;
    for (unsigned id = 0; id < GENERAL_REGISTER_COUNT; id++)
        if ((operation->written & REGISTER_BIT(id)) && !is_loaded((uint8_t)id))
            return false;
    if (operation->opcode == OP_LOAD_ADDRESS)
        return is_loaded(operation->memory.base) && is_loaded(operation->memory.index);
    return operation->opcode == OP_SET_IF ||
           (is_harmless(operation->left) && is_harmless(operation->right) &&
            (operation->written || operation->flags_written));
}

/* Instructions with a VEX prefix are left out: not every processor has them. */
static void random_instruction(uint64_t *seed, uint8_t *code, struct operation *out)
{
    static const uint8_t PREFIXES[][2] = {{0x48, 0x0f}, {0x66, 0x0f}, {0x40, 0x0f}, {0x66, 0x48},
                                          {0x3e, 0x66}, {0x3e, 0x40}, {0x3e, 0x3e}, {0x3e, 0x67}};
    do {
        const uint64_t words[2] = {random_next(seed), random_next(seed)};
        memcpy(code, PREFIXES[random_below(seed, COUNT_OF(PREFIXES))], 2);
        memcpy(code + 2, words, sizeof words);
    } while (memchr(code, 0xc4, 6) || !operation_decode(code, 15, (uintptr_t)code, out) ||
             !can_run(out));
    code[out->length] = RETURN;
}

static struct registers random_registers(uint64_t *seed)
{
    static const uint64_t EDGES[] = {0,         1,          0x7f,       0x80,      0xffff,
                                     INT32_MAX, 0x80000000, UINT32_MAX, INT64_MAX, UINT64_MAX};
    struct registers registers = {0};
    for (size_t i = 0; i < sizeof LOADED; i++)
        registers_set(&registers, LOADED[i],
                      random_below(seed, 2) ? random_next(seed)
                                            : EDGES[random_below(seed, COUNT_OF(EDGES))]);
    registers_set(&registers, REGISTER_FLAGS, random_next(seed) & STATUS_FLAGS);
    return registers;
}

static struct machine machine_of(const struct registers *registers, uint64_t *seed, bool is_blurred)
{
    struct machine machine;
    machine_init(&machine, registers);
    for (size_t id = 0; is_blurred && id < GENERAL_REGISTER_COUNT; id++)
        machine.registers[id] = bits_only(
            machine.registers[id], random_next(seed) | size_mask((unsigned)random_below(seed, 9)));
    if (is_blurred)
        machine.flags = bits_only(machine.flags, random_next(seed));
    return machine;
}

static void assert_agrees(struct machine machine, const struct registers *registers,
                          const uint8_t *code, const char *direction)
{
    struct machine truth;
    machine_init(&truth, registers);
    if (!machine_merge(&truth, &machine))
        fail_msg("wrong %s: %02x %02x %02x %02x %02x %02x", direction, code[0], code[1], code[2],
                 code[3], code[4], code[5]);
}

TEST(what_is_known_is_right)
{
    uint8_t *const code = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(code, MAP_FAILED);
    uint64_t seed = 0;
    size_t complete = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        struct operation operation;
        random_instruction(&seed, code, &operation);
        const struct registers before = random_registers(&seed);
        struct registers after = before;
        run_natively(code, &after);

        const bool is_blurred = trial % 2;
        struct machine forward = machine_of(&before, &seed, is_blurred);
        struct machine backward = machine_of(&after, &seed, is_blurred);
        machine_step(&forward, &operation, (struct machine_bus){0});
        machine_undo(&backward, &operation);
        assert_agrees(forward, &after, code, "forwards");
        assert_agrees(backward, &before, code, "backwards");
        complete += !is_blurred && bits_are_known(forward.registers[operation.result.id]);
    }
    assert_true(complete > TRIALS / 2 * 98 / 100);
    munmap(code, CODE_SIZE);
}

RUN_TESTS(cmocka_unit_test(what_is_known_is_right))
