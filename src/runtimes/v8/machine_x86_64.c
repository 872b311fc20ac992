#include "base/memory.h"
#include "runtimes/v8/machine.h"

const uint32_t V8_EXIT_SIZE = 4;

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

bool v8_machine_knows(const struct v8_reader *reader)
{
    (void)reader;
    return true;
}

enum unwind_step v8_machine_step(const struct v8_reader *reader,
                                 const struct runtime_sample *sample, struct unwind_frame *frame,
                                 struct frame_state *registers)
{
    (void)reader, (void)sample, (void)frame, (void)registers;
    return STEP_DECLINED;
}
