/* From the decoder's registers to those of a frame. */
#pragma once

#include "arch/interface/registers.h"
#include "arch/x86_64/decoder.h"

enum { NO_REGISTER = -1 };

static inline int register_id(ZydisRegister part)
{
    static const int8_t ids[GENERAL_REGISTER_COUNT] = {
        REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX, REGISTER_SP,  REGISTER_FP,
        REGISTER_RSI, REGISTER_RDI, REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11,
        REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15};
    const ZydisRegister whole = decoder_whole_register(part);
    const bool is_general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return is_general ? ids[whole - ZYDIS_REGISTER_RAX] : NO_REGISTER;
}
