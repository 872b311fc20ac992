#include "arch/x86_64/emulate/operation.h"

#include "arch/x86_64/decoder.h"
#include "base/memory.h"

/* Which of an instruction's operands are its result and its inputs. */
enum form {
    FORM_NONE,
    FORM_UPDATE,  /* first = first op second; with three operands, first = second op third */
    FORM_COMPARE, /* first op second */
    FORM_COPY,    /* first = op second */
    FORM_SELF,    /* first = op first */
    FORM_STEP,    /* first = first op 1 */
    FORM_NEGATE,  /* first = 0 op first */
    FORM_INVERT,  /* first = first op -1 */
    FORM_INPUT,   /* op first */
    FORM_OUTPUT,  /* first = op */
};

struct translation {
    uint8_t opcode, form;
};

static const struct translation BY_MNEMONIC[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    [ZYDIS_MNEMONIC_MOV] = {OP_MOVE, FORM_COPY},
    [ZYDIS_MNEMONIC_MOVZX] = {OP_MOVE, FORM_COPY},
    [ZYDIS_MNEMONIC_MOVSX] = {OP_MOVE_SIGNED, FORM_COPY},
    [ZYDIS_MNEMONIC_MOVSXD] = {OP_MOVE_SIGNED, FORM_COPY},
    [ZYDIS_MNEMONIC_CDQE] = {OP_MOVE_SIGNED, FORM_COPY},
    [ZYDIS_MNEMONIC_CWDE] = {OP_MOVE_SIGNED, FORM_COPY},
    [ZYDIS_MNEMONIC_CDQ] = {OP_SPREAD_SIGN, FORM_COPY},
    [ZYDIS_MNEMONIC_CQO] = {OP_SPREAD_SIGN, FORM_COPY},
    [ZYDIS_MNEMONIC_XCHG] = {OP_EXCHANGE, FORM_UPDATE},
    [ZYDIS_MNEMONIC_LEA] = {OP_LOAD_ADDRESS, FORM_OUTPUT},
    [ZYDIS_MNEMONIC_ADD] = {OP_ADD, FORM_UPDATE},
    [ZYDIS_MNEMONIC_ADC] = {OP_ADD_CARRY, FORM_UPDATE},
    [ZYDIS_MNEMONIC_INC] = {OP_ADD, FORM_STEP},
    [ZYDIS_MNEMONIC_SUB] = {OP_SUBTRACT, FORM_UPDATE},
    [ZYDIS_MNEMONIC_SBB] = {OP_SUBTRACT_CARRY, FORM_UPDATE},
    [ZYDIS_MNEMONIC_DEC] = {OP_SUBTRACT, FORM_STEP},
    [ZYDIS_MNEMONIC_NEG] = {OP_SUBTRACT, FORM_NEGATE},
    [ZYDIS_MNEMONIC_CMP] = {OP_SUBTRACT, FORM_COMPARE},
    [ZYDIS_MNEMONIC_AND] = {OP_AND, FORM_UPDATE},
    [ZYDIS_MNEMONIC_ANDN] = {OP_AND_NOT, FORM_UPDATE},
    [ZYDIS_MNEMONIC_TEST] = {OP_AND, FORM_COMPARE},
    [ZYDIS_MNEMONIC_OR] = {OP_OR, FORM_UPDATE},
    [ZYDIS_MNEMONIC_XOR] = {OP_XOR, FORM_UPDATE},
    [ZYDIS_MNEMONIC_NOT] = {OP_XOR, FORM_INVERT},
    [ZYDIS_MNEMONIC_SHL] = {OP_SHIFT_LEFT, FORM_UPDATE},
    [ZYDIS_MNEMONIC_SHLX] = {OP_SHIFT_LEFT, FORM_UPDATE},
    [ZYDIS_MNEMONIC_SHR] = {OP_SHIFT_RIGHT, FORM_UPDATE},
    [ZYDIS_MNEMONIC_SHRX] = {OP_SHIFT_RIGHT, FORM_UPDATE},
    [ZYDIS_MNEMONIC_SAR] = {OP_SHIFT_SIGNED, FORM_UPDATE},
    [ZYDIS_MNEMONIC_SARX] = {OP_SHIFT_SIGNED, FORM_UPDATE},
    [ZYDIS_MNEMONIC_ROL] = {OP_ROTATE_LEFT, FORM_UPDATE},
    [ZYDIS_MNEMONIC_ROR] = {OP_ROTATE_RIGHT, FORM_UPDATE},
    [ZYDIS_MNEMONIC_RORX] = {OP_ROTATE_RIGHT, FORM_UPDATE},
    [ZYDIS_MNEMONIC_IMUL] = {OP_MULTIPLY, FORM_UPDATE},
    [ZYDIS_MNEMONIC_MUL] = {OP_MULTIPLY_WIDE, FORM_INPUT},
    [ZYDIS_MNEMONIC_DIV] = {OP_DIVIDE, FORM_INPUT},
    [ZYDIS_MNEMONIC_IDIV] = {OP_DIVIDE, FORM_INPUT},
    [ZYDIS_MNEMONIC_BSWAP] = {OP_SWAP_BYTES, FORM_SELF},
    [ZYDIS_MNEMONIC_MOVBE] = {OP_SWAP_BYTES, FORM_COPY},
    [ZYDIS_MNEMONIC_POPCNT] = {OP_COUNT_ONES, FORM_COPY},
    [ZYDIS_MNEMONIC_TZCNT] = {OP_TRAILING_ZEROES, FORM_COPY},
    [ZYDIS_MNEMONIC_BSF] = {OP_TRAILING_ZEROES, FORM_COPY},
    [ZYDIS_MNEMONIC_BSR] = {OP_HIGHEST_BIT, FORM_COPY},
    [ZYDIS_MNEMONIC_BT] = {OP_BIT_TEST, FORM_COMPARE},
    [ZYDIS_MNEMONIC_PUSH] = {OP_PUSH, FORM_INPUT},
    [ZYDIS_MNEMONIC_PUSHFQ] = {OP_PUSH, FORM_NONE},
    [ZYDIS_MNEMONIC_POP] = {OP_POP, FORM_OUTPUT},
    [ZYDIS_MNEMONIC_POPFQ] = {OP_POP, FORM_NONE},
    [ZYDIS_MNEMONIC_LEAVE] = {OP_LEAVE, FORM_NONE},
    [ZYDIS_MNEMONIC_JMP] = {OP_JUMP, FORM_INPUT},
    [ZYDIS_MNEMONIC_CALL] = {OP_CALL, FORM_INPUT},
    [ZYDIS_MNEMONIC_RET] = {OP_RETURN, FORM_NONE},
    [ZYDIS_MNEMONIC_SYSCALL] = {OP_SYSTEM_CALL, FORM_NONE},
    [ZYDIS_MNEMONIC_INT] = {OP_SYSTEM_CALL, FORM_NONE},
    [ZYDIS_MNEMONIC_INT3] = {OP_TRAP, FORM_NONE},
    [ZYDIS_MNEMONIC_UD2] = {OP_TRAP, FORM_NONE},
    [ZYDIS_MNEMONIC_HLT] = {OP_TRAP, FORM_NONE},
};

static struct translation translation_of(const ZydisDecodedInstruction *info)
{
    if (info->mnemonic == ZYDIS_MNEMONIC_IMUL && info->operand_count_visible == 1)
        return (struct translation){OP_MULTIPLY_WIDE, FORM_INPUT};
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return (struct translation){OP_JUMP_IF, FORM_INPUT};
    case ZYDIS_CATEGORY_CMOV:
        return (struct translation){OP_MOVE_IF, FORM_UPDATE};
    case ZYDIS_CATEGORY_SETCC:
        return (struct translation){OP_SET_IF, FORM_OUTPUT};
    case ZYDIS_CATEGORY_STRINGOP:
        return (struct translation){OP_STRING, FORM_NONE};
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
        return (struct translation){OP_NOP, FORM_NONE};
    default:
        return BY_MNEMONIC[info->mnemonic];
    }
}

static bool is_slow(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
    case ZYDIS_MNEMONIC_PAUSE:
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_RDTSC:
    case ZYDIS_MNEMONIC_RDTSCP:
    case ZYDIS_MNEMONIC_RDRAND:
    case ZYDIS_MNEMONIC_RDSEED:
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_DIVPD ... ZYDIS_MNEMONIC_DIVSS:
    case ZYDIS_MNEMONIC_VDIVPD ... ZYDIS_MNEMONIC_VDIVSS:
    case ZYDIS_MNEMONIC_SQRTPD ... ZYDIS_MNEMONIC_SQRTSS:
    case ZYDIS_MNEMONIC_VSQRTPD ... ZYDIS_MNEMONIC_VSQRTSS:
        return true;
    default:
        return info->meta.category == ZYDIS_CATEGORY_X87_ALU;
    }
}

static uint8_t register_id_of(ZydisRegister part)
{
    static const uint8_t IDS[GENERAL_REGISTER_COUNT] = {
        REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX, REGISTER_SP,  REGISTER_FP,
        REGISTER_RSI, REGISTER_RDI, REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11,
        REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
    };
    const ZydisRegister whole = decoder_whole_register(part);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? IDS[whole - ZYDIS_REGISTER_RAX]
               : NO_REGISTER;
}

static uint8_t direction_of(const ZydisDecodedOperand *operand)
{
    return (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? ACCESS_READ : 0) |
           (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? ACCESS_WRITE : 0);
}

static void read_memory_operand(const struct decoded *decoded, const ZydisDecodedOperand *operand,
                                struct operation *operation)
{
    /* A prefetch never waits for its data, and its address need not be mapped. */
    const bool is_hint =
        operation->opcode == OP_NOP || decoded->info.meta.category == ZYDIS_CATEGORY_PREFETCH;
    operation->memory = (struct memory_operand){
        .displacement = operand->mem.disp.value,
        .size = MAX(1, operand->size / 8),
        .base = register_id_of(operand->mem.base),
        .index = register_id_of(operand->mem.index),
        .scale = operand->mem.scale,
        .direction =
            is_hint || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ? 0 : direction_of(operand),
        .is_thread_relative =
            operand->mem.segment == ZYDIS_REGISTER_FS && operation->opcode != OP_LOAD_ADDRESS,
        .is_narrow = decoded->info.address_width == 32,
        .is_unknowable =
            operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB || operand->mem.segment == ZYDIS_REGISTER_GS,
    };
    if (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP)
        operation->memory.displacement += (int64_t)operation_end(operation);
}

static void read_effects(const struct decoded *decoded, struct operation *operation)
{
    for (size_t i = 0; i < decoded->info.operand_count; i++) {
        const ZydisDecodedOperand *const operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            const uint8_t id = register_id_of(operand->reg.value);
            if (id != NO_REGISTER && (direction_of(operand) & ACCESS_WRITE))
                operation->written |= (uint16_t)REGISTER_BIT(id);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operation->opcode == OP_STRING) {
            const bool is_source = register_id_of(operand->mem.base) == REGISTER_RSI;
            *(is_source ? &operation->at_rsi : &operation->at_rdi) = direction_of(operand);
            operation->written |= (uint16_t)REGISTER_BIT(is_source ? REGISTER_RSI : REGISTER_RDI);
            operation->memory.size = operand->size / 8;
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                   i < decoded->info.operand_count_visible) {
            read_memory_operand(decoded, operand, operation);
        }
    }
    const ZydisAccessedFlags *const flags = decoded->info.cpu_flags;
    if (flags)
        operation->flags_written =
            (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & FLAGS_TRACKED;
    if (operation->opcode == OP_SYSTEM_CALL)
        operation->written |= REGISTER_BIT(REGISTER_RAX);
}

static struct operand constant_operand(struct operation *operation, uint64_t value)
{
    operation->constant = value;
    return (struct operand){.kind = OPERAND_CONSTANT, .size = sizeof value};
}

static struct operand operand_at(const struct decoded *decoded, size_t index,
                                 struct operation *operation)
{
    const ZydisDecodedOperand *const operand = &decoded->operands[index];
    const uint8_t size = (uint8_t)(operand->size / 8);
    if (index >= decoded->info.operand_count || operand->size > 64)
        return (struct operand){0};
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return constant_operand(operation,
                                operand->imm.value.u +
                                    (operand->imm.is_relative ? operation_end(operation) : 0));
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return (struct operand){.kind = OPERAND_MEMORY, .size = size};
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        register_id_of(operand->reg.value) == NO_REGISTER)
        return (struct operand){0};
    const bool is_high =
        operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH;
    return (struct operand){OPERAND_REGISTER, size, register_id_of(operand->reg.value),
                            is_high ? 8 : 0};
}

static void read_operands(const struct decoded *decoded, enum form form,
                          struct operation *operation)
{
    if (form == FORM_NONE)
        return;
    const struct operand first = operand_at(decoded, 0, operation);
    const size_t last = decoded->info.operand_count_visible == 3 ? 2 : 1;
    if (form != FORM_COMPARE && form != FORM_INPUT)
        operation->result = first;
    if (form == FORM_UPDATE || form == FORM_COMPARE || form == FORM_COPY) {
        operation->left = operand_at(decoded, last - 1, operation);
        operation->right = operand_at(decoded, last, operation);
    } else if (form == FORM_STEP || form == FORM_INVERT) {
        operation->left = first;
        operation->right = constant_operand(operation, form == FORM_STEP ? 1 : UINT64_MAX);
    } else if (form != FORM_OUTPUT) {
        operation->left = form == FORM_NEGATE ? constant_operand(operation, 0) : first;
        operation->right = first;
    }
}

/* Conditional jumps, moves and sets carry their condition in the opcode's low bits. `loop`, `jrcxz`
 * and `xbegin` are conditional jumps too, but not of that family. */
static uint8_t condition_of(const ZydisDecodedInstruction *info)
{
    const unsigned family = info->opcode >> 4;
    return family == 0x4 || (family >= 0x7 && family <= 0x9) ? info->opcode & 0xf
                                                             : CONDITION_UNKNOWN;
}

bool operation_decode(const uint8_t *bytes, size_t size, uint64_t address, struct operation *out)
{
    struct decoded decoded;
    if (!decoder_decode(bytes, size, &decoded))
        return false;
    const ZydisDecodedInstruction *const info = &decoded.info;
    const struct translation translation = translation_of(info);
    *out = (struct operation){
        .address = address,
        .opcode = translation.opcode,
        .length = info->length,
        .condition = condition_of(info),
        .is_signed = info->mnemonic == ZYDIS_MNEMONIC_IMUL || info->mnemonic == ZYDIS_MNEMONIC_IDIV,
        .repeats = info->attributes &
                   (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE),
        .is_slow = is_slow(info),
    };
    read_effects(&decoded, out);
    read_operands(&decoded, translation.form, out);
    /* The bit may lie beyond a memory operand, and a 16-bit `bswap` is undefined. */
    if ((out->opcode == OP_BIT_TEST && out->left.kind == OPERAND_MEMORY) ||
        (info->mnemonic == ZYDIS_MNEMONIC_BSWAP && out->result.size == 2))
        out->opcode = OP_OTHER;
    return true;
}
