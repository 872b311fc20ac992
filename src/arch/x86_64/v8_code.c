/* V8's code on x86-64. Its calls push their return address, so it has no link register to find. */
#include "arch/interface/v8_code.h"

#include "base/memory.h"

uint64_t v8_machine_register(const struct registers *registers, int32_t number)
{
    static const uint8_t ids[] = {REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX,
                                  REGISTER_SP,  REGISTER_FP,  REGISTER_RSI, REGISTER_RDI,
                                  REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11,
                                  REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15};
    return (uint32_t)number < COUNT_OF(ids) && registers_has(registers, ids[number])
               ? registers->value[ids[number]]
               : 0;
}

bool v8_code_is_known(struct code_position built_ins, int major, int minor)
{
    (void)built_ins, (void)major, (void)minor;
    return true;
}

struct way_back v8_code_way_back(struct code_position code, bool jumps_within)
{
    (void)code, (void)jumps_within;
    return (struct way_back){WAY_UNKNOWN};
}

bool v8_code_returns_to_reload(struct code_position code)
{
    (void)code;
    return false;
}

bool v8_code_fills_upper_half(struct code_position code)
{
    (void)code;
    return false;
}

uint64_t v8_code_place_of_catching_frame(struct code_position code,
                                         const struct registers *registers)
{
    (void)code;
    (void)registers;
    return 0;
}
