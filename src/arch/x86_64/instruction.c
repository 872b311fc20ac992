#include "arch/x86_64/instruction.h"

#include "arch/x86_64/decoder.h"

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
               : NO_REGISTER;
}

/* For the two-operand forms whose opcode has a direction bit. */
static uint8_t destination(const ZydisDecodedInstruction *info)
{
    if (!(info->attributes & ZYDIS_ATTRIB_HAS_MODRM))
        return NO_REGISTER;
    return info->opcode & TO_REG_FIELD && !info->raw.imm[0].size ? reg_field(info) : rm_field(info);
}

static void classify_transfer(const ZydisDecodedInstruction *info, enum instruction_flow direct,
                              struct instruction *out)
{
    const unsigned form = info->raw.imm[0].is_relative ? 0 : out->displacement_offset ? 1 : 2;
    out->flow = direct + form;
    out->operand = form == 2 ? rm_field(info) : NO_REGISTER;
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

static enum instruction_role role_of_addition(const ZydisDecodedInstruction *info, uint8_t written)
{
    if (written == STACK_POINTER)
        return ROLE_EPILOGUE;
    return info->raw.imm[0].size || info->operand_width != 64 ? ROLE_OTHER : ROLE_SUM;
}

static enum instruction_role classify_role(const ZydisDecodedInstruction *info,
                                           struct instruction *out)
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
        out->operand = destination(info);
        return out->operand == FRAME_POINTER && reg_field(info) == STACK_POINTER ? ROLE_PROLOGUE
                                                                                 : ROLE_OTHER;
    case ZYDIS_MNEMONIC_ADD:
        out->operand = destination(info);
        return role_of_addition(info, out->operand);
    case ZYDIS_MNEMONIC_LEA:
        out->operand = reg_field(info);
        if (out->displacement_offset)
            return ROLE_ADDRESS;
        return info->attributes & ZYDIS_ATTRIB_HAS_SIB && info->raw.sib.index != STACK_POINTER
                   ? ROLE_SUM
                   : ROLE_OTHER;
    default:
        return ROLE_OTHER;
    }
}

bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
                        struct instruction *out)
{
    ZydisDecodedInstruction info;
    if (!decoder_decode_head(bytes, size, &info))
        return false;
    *out = (struct instruction){.length = info.length,
                                .operand = NO_REGISTER,
                                .is_movable = true,
                                .is_locked = info.attributes & ZYDIS_ATTRIB_HAS_LOCK,
                                .uses_gs = info.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS ||
                                           info.mnemonic == ZYDIS_MNEMONIC_WRGSBASE};
    if (info.raw.imm[0].is_relative) {
        out->target = address + info.length + info.raw.imm[0].value.u;
    } else {
        out->immediate = info.raw.imm[0].value.u;
        if (info.attributes & ZYDIS_ATTRIB_IS_RELATIVE) {
            out->target = address + info.length + (uint64_t)info.raw.disp.value;
            out->displacement_offset = info.raw.disp.offset;
            out->is_movable = info.address_width == 64;
        }
    }
    classify_flow(&info, out);
    out->role = classify_role(&info, out);
    return true;
}
