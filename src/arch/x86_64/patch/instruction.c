#include "arch/interface/instruction.h"

#include "arch/x86_64/decoder.h"

#include <string.h>

/* Numbers in the ModRM byte. */
enum { MODE_REGISTER = 3, STACK_POINTER = 4, FRAME_POINTER = 5, TO_REG_FIELD = 2 };

static uint8_t reg_field(const ZydisDecodedInstruction *info)
{
    return (uint8_t)(info->raw.modrm.reg | info->raw.rex.R << 3);
}

static uint8_t rm_field(const ZydisDecodedInstruction *info)
{
    return info->raw.modrm.mod == MODE_REGISTER
               ? (uint8_t)(info->raw.modrm.rm | info->raw.rex.B << 3)
               : NOT_A_GENERAL_REGISTER;
}

/* For the two-operand forms whose opcode has a direction bit. */
static uint8_t destination(const ZydisDecodedInstruction *info)
{
    if (!(info->attributes & ZYDIS_ATTRIB_HAS_MODRM))
        return NOT_A_GENERAL_REGISTER;
    return info->opcode & TO_REG_FIELD && !info->raw.imm[0].size ? reg_field(info) : rm_field(info);
}

static void classify_transfer(const ZydisDecodedInstruction *info, enum instruction_flow direct,
                              struct instruction *out)
{
    const unsigned form = info->raw.imm[0].is_relative ? 0 : out->displacement_offset ? 1 : 2;
    out->flow = direct + form;
    out->is_movable &= direct == FLOW_JUMP && info->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR;
}

static void classify_flow(const ZydisDecodedInstruction *info, struct instruction *out)
{
    if (info->mnemonic == ZYDIS_MNEMONIC_JMP) {
        classify_transfer(info, FLOW_JUMP, out);
    } else if (info->mnemonic == ZYDIS_MNEMONIC_CALL) {
        classify_transfer(info, FLOW_CALL, out);
    } else if (info->raw.imm[0].is_relative) {
        /* loop, jrcxz and xbegin have no form that reaches far, or must not be split. */
        const unsigned row = info->opcode >> 4;
        out->flow = FLOW_BRANCH;
        out->condition = info->opcode & 0xf;
        out->is_movable = row == 0x7 || row == 0x8;
    } else if (info->meta.category == ZYDIS_CATEGORY_RET) {
        out->flow = FLOW_RETURN;
    } else if (info->meta.category == ZYDIS_CATEGORY_SYSCALL ||
               info->meta.category == ZYDIS_CATEGORY_INTERRUPT) {
        out->flow = FLOW_SYSTEM_CALL;
        out->is_movable = false;
    } else if (info->mnemonic == ZYDIS_MNEMONIC_UD2 || info->mnemonic == ZYDIS_MNEMONIC_UD1 ||
               info->mnemonic == ZYDIS_MNEMONIC_HLT) {
        out->flow = FLOW_HALT;
        out->is_movable = false;
    }
}

static enum instruction_role classify_role(const ZydisDecodedInstruction *info,
                                           const struct instruction *instruction)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_INT3:
        return ROLE_FILLER;
    case ZYDIS_MNEMONIC_PUSH:
        return info->length <= 2 && info->opcode >> 4 == 0x5 ? ROLE_PUSH : ROLE_OTHER;
    case ZYDIS_MNEMONIC_ENDBR64:
        return ROLE_PROLOGUE;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_LEAVE:
        return ROLE_EPILOGUE;
    case ZYDIS_MNEMONIC_SUB:
        return destination(info) == STACK_POINTER ? ROLE_PROLOGUE : ROLE_OTHER;
    case ZYDIS_MNEMONIC_MOV:
        return destination(info) == FRAME_POINTER && reg_field(info) == STACK_POINTER
                   ? ROLE_PROLOGUE
                   : ROLE_OTHER;
    case ZYDIS_MNEMONIC_ADD:
        return destination(info) == STACK_POINTER ? ROLE_EPILOGUE : ROLE_OTHER;
    case ZYDIS_MNEMONIC_CMP:
        return ROLE_COMPARISON;
    case ZYDIS_MNEMONIC_LEA:
        return instruction->displacement_offset ? ROLE_ADDRESS : ROLE_OTHER;
    default:
        return ROLE_OTHER;
    }
}

/* An instruction without its numbers, and where to find those. */
struct instruction_form {
    struct instruction instruction;
    uint8_t head_size; /* the bytes that decide the form; 0 if the last one does */
    uint8_t immediate_offset, immediate_size;
    bool is_signed, is_relative;
};

/* A step in the tree of heads: for each next byte, 0, a branch, or IS_FORM plus a form. */
struct form_branch {
    uint16_t next[256];
};

enum { IS_FORM = 0x8000 };

static bool decode_form(const uint8_t *bytes, size_t size, struct instruction_form *out)
{
    ZydisDecodedInstruction info;
    if (!decoder_decode_head(bytes, size, &info))
        return false;
    const uint8_t head_size = info.raw.disp.size     ? info.raw.disp.offset
                              : info.raw.imm[0].size ? info.raw.imm[0].offset
                                                     : info.length;
    *out = (struct instruction_form){
        {.length = info.length,
         .is_movable = true,
         .is_locked = info.attributes & ZYDIS_ATTRIB_HAS_LOCK,
         .uses_block_register = info.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS ||
                                info.mnemonic == ZYDIS_MNEMONIC_WRGSBASE},
        info.encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW ? 0 : head_size,
        info.raw.imm[0].offset,
        info.raw.imm[0].size / 8,
        info.raw.imm[0].is_signed,
        info.raw.imm[0].is_relative};
    if (info.attributes & ZYDIS_ATTRIB_IS_RELATIVE && !out->is_relative) {
        out->instruction.displacement_offset = info.raw.disp.offset;
        out->instruction.is_movable = info.address_width == 64;
    }
    classify_flow(&info, &out->instruction);
    out->instruction.role = classify_role(&info, &out->instruction);
    return true;
}

/* Reads a whole word and masks it: a branch on the width would often be mispredicted. */
static uint64_t read_number(const uint8_t *bytes, size_t width, bool is_signed)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    const uint64_t mask = (1ULL << 4 * width << 4 * width) - 1;
    const uint64_t sign = (mask ^ mask >> 1) * is_signed;
    return ((word & mask) ^ sign) - sign;
}

static inline void fill_in(const struct instruction_form *form, const uint8_t *bytes, size_t size,
                           uint64_t address, struct instruction *out)
{
    uint8_t padded[INSTRUCTION_MAX_LENGTH + sizeof(uint64_t)];
    if (size < sizeof padded)
        bytes = memcpy(memset(padded, 0, sizeof padded), bytes, size);
    const uint8_t displacement_offset = form->instruction.displacement_offset;
    const uint64_t end = address + form->instruction.length;
    const uint64_t immediate =
        read_number(bytes + form->immediate_offset, form->immediate_size, form->is_signed);
    const uint64_t displacement = read_number(bytes + displacement_offset, sizeof(int32_t), true);
    *out = form->instruction;
    out->immediate = immediate * !form->is_relative;
    out->target =
        (end + immediate) * form->is_relative + (end + displacement) * (displacement_offset != 0);
}

bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
                        struct instruction *out)
{
    struct instruction_form form;
    if (!decode_form(bytes, size, &form))
        return false;
    fill_in(&form, bytes, size, address, out);
    return true;
}

static void remember_form(struct instruction_cache *cache, const uint8_t *bytes,
                          const struct instruction_form *form)
{
    if (!form->head_size || cache->forms.count == IS_FORM ||
        cache->branches.count + INSTRUCTION_MAX_LENGTH > IS_FORM)
        return;
    vector_resize(&cache->branches, MAX(cache->branches.count, 1U));
    size_t branch = 0;
    for (size_t i = 0; i + 1 < form->head_size; i++) {
        if (!cache->branches.items[branch].next[bytes[i]]) {
            cache->branches.items[branch].next[bytes[i]] = (uint16_t)cache->branches.count;
            vector_resize(&cache->branches, cache->branches.count + 1);
        }
        branch = cache->branches.items[branch].next[bytes[i]];
    }
    cache->branches.items[branch].next[bytes[form->head_size - 1]] =
        (uint16_t)(IS_FORM + cache->forms.count);
    vector_push(&cache->forms, *form);
}

static const struct instruction_form *recall_form(const struct instruction_cache *cache,
                                                  const uint8_t *bytes, size_t size)
{
    for (size_t i = 0, next = 0; i < size && cache->branches.count && (next || !i); i++)
        if ((next = cache->branches.items[next].next[bytes[i]]) >= IS_FORM)
            return &cache->forms.items[next - IS_FORM];
    return NULL;
}

bool instruction_cache_decode(struct instruction_cache *cache, const uint8_t *bytes, size_t size,
                              uint64_t address, struct instruction *out)
{
    struct instruction_form decoded;
    const struct instruction_form *form = recall_form(cache, bytes, size);
    if (!form && decode_form(bytes, size, &decoded))
        remember_form(cache, bytes, form = &decoded);
    if (!form || form->instruction.length > size)
        return false;
    fill_in(form, bytes, size, address, out);
    return true;
}

void instruction_cache_deinit(struct instruction_cache *cache)
{
    vector_deinit(&cache->branches);
    vector_deinit(&cache->forms);
}

enum flag_use instruction_flag_use(const uint8_t *bytes, size_t size)
{
    ZydisDecodedInstruction info;
    if (!decoder_decode_head(bytes, size, &info) || (info.cpu_flags && info.cpu_flags->tested))
        return FLAGS_READ;
    switch (info.mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_NEG:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_XOR:
        return FLAGS_REPLACED;
    case ZYDIS_MNEMONIC_RCL: /* these read the carry as they change it */
    case ZYDIS_MNEMONIC_RCR:
    case ZYDIS_MNEMONIC_CMC:
        return FLAGS_READ;
    default:
        return FLAGS_UNREAD;
    }
}
