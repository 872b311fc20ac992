/* Sending a thread through the code of transfer_stub.S, and taking it out again. */
#include "arch/aarch64/decoder.h"
#include "arch/aarch64/encoding.h"
#include "arch/interface/stopped_call.h"
#include "base/memory.h"

enum { LONGEST_RUN = 64, MOST_RUNS = 32 };

struct code_walk {
    memory_reader *read;
    void *context;
    uint64_t starts[MOST_RUNS]; /* of the straight runs found so far */
    size_t count;
};

/* False if there are too many. */
static bool add_run(struct code_walk *walk, uint64_t start)
{
    for (size_t i = 0; i < walk->count; i++)
        if (walk->starts[i] == start)
            return true;
    if (walk->count == MOST_RUNS)
        return false;
    walk->starts[walk->count++] = start;
    return true;
}

static bool run_may_use_ip1(struct code_walk *walk, uint64_t start)
{
    uint32_t words[LONGEST_RUN];
    const size_t count = walk->read(walk->context, start, words, sizeof words) / WORD;
    for (size_t i = 0; i < count; i++) {
        const uint64_t address = start + i * WORD;
        struct decoded decoded;
        int64_t distance = 0;
        const enum transfer transfer = transfer_of(words[i], &distance);
        if (transfer == JUMPS_TO_REGISTER || (decoder_decode(words[i], address, &decoded) &&
                                              decoded.named & REGISTER_BIT(REGISTER_IP1)))
            return true;
        if ((transfer == BRANCHES || transfer == JUMPS) &&
            !add_run(walk, address + (uint64_t)distance))
            return true;
        if (transfer != GOES_ON && transfer != BRANCHES)
            return false;
    }
    return !count || !add_run(walk, start + count * WORD);
}

/* A system call keeps every register but x0, and a jump needs one. The stub takes x17, which a
 * function seldom uses, and which no call or return keeps. */
bool transfer_stub_can_return(uint64_t pc, memory_reader *read, void *context)
{
    struct code_walk walk = {read, context, {pc}, 1};
    for (size_t i = 0; i < walk.count; i++)
        if (run_may_use_ip1(&walk, walk.starts[i]))
            return false;
    return true;
}

void transfer_frame_save(const struct saved_registers *saved, struct transfer_frame *out)
{
    *out = (struct transfer_frame){.done = (uint64_t)stopped_call_result(saved),
                                   .number = saved->user.regs[REGISTER_CALL_NUMBER],
                                   .pc = stopped_pc(saved),
                                   .sp = saved->user.sp};
    for (unsigned i = 0; i < COUNT_OF(out->arguments); i++)
        out->arguments[i] = stopped_call_argument(saved, i);
}

void transfer_frame_unwind(const struct transfer_frame *frame, struct registers *registers)
{
    registers_set(registers, REGISTER_PC, frame->pc);
    registers_set(registers, REGISTER_SP, frame->sp);
}

void transfer_stub_enter(struct saved_registers *saved, int64_t number, uint64_t stub,
                         uint64_t frame)
{
    saved->stage = STAGE_NONE;
    saved->user.regs[0] = saved->first_argument;
    saved->user.regs[REGISTER_CALL_NUMBER] = (uint64_t)number;
    saved->user.pc = stub;
    saved->user.sp = frame;
}

void transfer_stub_replace_call(struct saved_registers *saved, int64_t number, uint64_t stub,
                                uint64_t frame, struct transfer_frame *out)
{
    transfer_frame_save(saved, out); /* at an entry, x0 is still the first argument */
    out->pc -= SYSCALL_SIZE;
    saved->stage = STAGE_REPLACED;
    saved->number = (int)number;
    saved->user.regs[REGISTER_CALL_NUMBER] = (uint64_t)number;
    saved->user.pc = stub + SYSCALL_SIZE;
    saved->user.sp = frame;
}

void transfer_frame_restore(const struct transfer_frame *frame, int64_t number, uint64_t more,
                            struct saved_registers *saved)
{
    for (unsigned i = 0; i < COUNT_OF(frame->arguments); i++)
        stopped_call_set_argument(saved, i, frame->arguments[i]);
    saved->has_first_argument = true;
    saved->stage = saved->stage == STAGE_KNOWN ? STAGE_KNOWN : STAGE_RETURNED;
    saved->number = (int)number;
    saved->user.regs[0] = frame->done + more;
    saved->user.regs[REGISTER_CALL_NUMBER] = frame->number;
    saved->user.pc = frame->pc;
    saved->user.sp = frame->sp;
}
