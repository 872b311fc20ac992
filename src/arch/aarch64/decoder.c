#include "arch/aarch64/decoder.h"

#include "arch/aarch64/encoding.h"
#include "base/memory.h"

#include <capstone/capstone.h>
#include <pthread.h>
#include <stdio.h>

enum { FLAGS_BIT = 31, FIRST_VECTOR_BIT = 32, VECTOR_COUNT = 32 };

static uint64_t bit_of(unsigned name)
{
    static const struct {
        unsigned first, count, bit;
    } banks[] = {
        {ARM64_REG_X0, REGISTER_FP, 0},
        {ARM64_REG_W0, REGISTER_SP, 0},
        {ARM64_REG_X29, 1, REGISTER_FP},
        {ARM64_REG_X30, 1, REGISTER_RETURN},
        {ARM64_REG_NZCV, 1, FLAGS_BIT},
        {ARM64_REG_B0, VECTOR_COUNT, FIRST_VECTOR_BIT},
        {ARM64_REG_H0, VECTOR_COUNT, FIRST_VECTOR_BIT},
        {ARM64_REG_S0, VECTOR_COUNT, FIRST_VECTOR_BIT},
        {ARM64_REG_D0, VECTOR_COUNT, FIRST_VECTOR_BIT},
        {ARM64_REG_Q0, VECTOR_COUNT, FIRST_VECTOR_BIT},
        {ARM64_REG_V0, VECTOR_COUNT, FIRST_VECTOR_BIT},
    };
    for (size_t i = 0; i < COUNT_OF(banks); i++)
        if (name - banks[i].first < banks[i].count)
            return UINT64_C(1) << (banks[i].bit + name - banks[i].first);
    return 0;
}

static void list_registers(csh handle, const cs_insn *instruction, struct decoded *out)
{
    cs_regs reads, writes;
    uint8_t read_count = 0, write_count = 0;
    cs_regs_access(handle, instruction, reads, &read_count, writes, &write_count);
    for (size_t i = 0; i < read_count; i++)
        out->reads |= bit_of(reads[i]);
    for (size_t i = 0; i < write_count; i++)
        out->writes |= bit_of(writes[i]);
    const cs_arm64 *const detail = &instruction->detail->arm64;
    for (size_t i = 0; i < detail->op_count; i++) {
        const cs_arm64_op *const operand = &detail->operands[i];
        if (operand->type == ARM64_OP_REG)
            out->named |= bit_of(operand->reg);
        else if (operand->type == ARM64_OP_MEM)
            out->named |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
    }
}

/* The atomic operations of ARMv8.1, where contended code spends its time. Capstone 4 lacks them. */
static bool decode_atomic(uint32_t word, struct decoded *out)
{
    static const char *const operations[] = {"ldadd",  "ldclr",  "ldeor",  "ldset", "ldsmax",
                                             "ldsmin", "ldumax", "ldumin", "swp"};
    static const char *const sizes[] = {"b", "h", "", ""};
    const bool compares = (word & 0x3fa07c00) == 0x08a07c00;
    const unsigned operation = bits(word, 12, 4);
    if (!compares && ((word & 0x3f200c00) != 0x38200000 || operation >= COUNT_OF(operations)))
        return false;
    const bool acquires = bits(word, compares ? 22 : 23, 1);
    const bool releases = bits(word, compares ? 15 : 22, 1);
    snprintf(out->mnemonic, sizeof out->mnemonic, "%s%s%s%s",
             compares ? "cas" : operations[operation], acquires ? "a" : "", releases ? "l" : "",
             sizes[word >> 30]);
    const unsigned ids[] = {bits(word, 16, 5), first_register(word), base_register(word)};
    char names[COUNT_OF(ids)][8];
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        const char width = i == 2 || word >> 30 == 3 ? 'x' : 'w';
        if (ids[i] != REGISTER_SP) {
            snprintf(names[i], sizeof names[i], "%c%u", width, ids[i]);
            out->named |= REGISTER_BIT(ids[i]);
        } else {
            snprintf(names[i], sizeof names[i], "%s", i == 2 ? "sp" : width == 'x' ? "xzr" : "wzr");
        }
    }
    snprintf(out->operands, sizeof out->operands, "%s, %s, [%s]", names[0], names[1], names[2]);
    out->reads = out->named;
    out->writes = out->named & REGISTER_BIT(ids[!compares]);
    return true;
}

bool decoder_decode(uint32_t word, uint64_t address, struct decoded *out)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static csh handle;
    static cs_insn *instruction;
    *out = (struct decoded){0};
    if (decode_atomic(word, out))
        return true;
    pthread_mutex_lock(&lock);
    if (!instruction && cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &handle) == CS_ERR_OK) {
        cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
        instruction = cs_malloc(handle);
    }
    const bool is_valid =
        instruction && cs_disasm_iter(handle, &(const uint8_t *){(const uint8_t *)&word},
                                      &(size_t){sizeof word}, &address, instruction);
    if (is_valid) {
        snprintf(out->mnemonic, sizeof out->mnemonic, "%s", instruction->mnemonic);
        snprintf(out->operands, sizeof out->operands, "%s", instruction->op_str);
        list_registers(handle, instruction, out);
    }
    pthread_mutex_unlock(&lock);
    return is_valid;
}
