/* The short, fixed pieces of code that frame.h recognises. */
#include "arch/interface/frames.h"
#include "arch/x86_64/frame_registers.h"
#include "base/memory.h"

#include <sys/syscall.h>
#include <ucontext.h>

enum { SYSCALL_LENGTH = 2, LONGEST_CALL = 8, LONGEST_CLONE_TAIL = 48 };

/* Decodes at the place and steps over the instruction, if it has that mnemonic. */
static bool take(struct code_position *code, ZydisMnemonic mnemonic, struct decoded *out)
{
    if (code->at >= code->size ||
        !decoder_decode(code->bytes + code->at, code->size - code->at, out) ||
        out->info.mnemonic != mnemonic)
        return false;
    code->at += out->info.length;
    return true;
}

static bool ends_here(struct code_position code, size_t length, ZydisMnemonic mnemonic)
{
    ZydisDecodedInstruction head;
    return length <= code.at && code.at <= code.size &&
           decoder_decode_head(code.bytes + code.at - length, length, &head) &&
           head.length == length && head.mnemonic == mnemonic;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister whole)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           decoder_whole_register(operand->reg.value) == whole;
}

bool code_follows_call(struct code_position code)
{
    for (size_t length = 2; length <= LONGEST_CALL; length++)
        if (ends_here(code, length, ZYDIS_MNEMONIC_CALL))
            return true;
    return false;
}

bool code_returns_to_register(struct code_position code, uint8_t *id)
{
    struct decoded drop, push, last;
    const bool drops =
        take(&code, ZYDIS_MNEMONIC_LEA, &drop) || take(&code, ZYDIS_MNEMONIC_ADD, &drop);
    if ((drops && !is_register(&drop.operands[0], ZYDIS_REGISTER_RSP)) ||
        !take(&code, ZYDIS_MNEMONIC_PUSH, &push) ||
        push.operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
        !take(&code, ZYDIS_MNEMONIC_RET, &last))
        return false;
    const int pushed = register_id(push.operands[0].reg.value);
    *id = (uint8_t)pushed;
    return pushed != NO_REGISTER;
}

/* Compilers describe every instruction. */
bool code_may_outrun_table(struct code_position code)
{
    (void)code;
    return false;
}

bool frame_mend_table(struct code_position code, bool after_call, struct frame_layout *layout)
{
    (void)code, (void)after_call, (void)layout;
    return false;
}

bool code_starts_frame(struct code_position code)
{
    struct decoded push;
    return take(&code, ZYDIS_MNEMONIC_PUSH, &push) &&
           is_register(&push.operands[0], ZYDIS_REGISTER_RBP);
}

static bool sets_syscall_number(const struct decoded *move, uint64_t number)
{
    return is_register(&move->operands[0], ZYDIS_REGISTER_RAX) &&
           move->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
           move->operands[1].imm.value.u == number;
}

/* Steps over instructions until it has taken one with that mnemonic. */
static bool take_next(struct code_position *code, ZydisMnemonic mnemonic, struct decoded *out)
{
    while (code->at < code->size &&
           decoder_decode(code->bytes + code->at, code->size - code->at, out)) {
        code->at += out->info.length;
        if (out->info.mnemonic == mnemonic)
            return true;
    }
    return false;
}

/* `tail` follows a system call. After `clone` it tests the result; the child then clears the frame
 * pointer, makes one call and exits. */
static enum clone_part part_of_tail(struct code_position tail, size_t place)
{
    struct decoded taken;
    if (!take(&tail, ZYDIS_MNEMONIC_TEST, &taken) ||
        !take_next(&tail, ZYDIS_MNEMONIC_XOR, &taken) ||
        !is_register(&taken.operands[0], ZYDIS_REGISTER_RBP))
        return CLONE_NONE;
    const size_t child = tail.at - taken.info.length;
    bool exits = false;
    if (take_next(&tail, ZYDIS_MNEMONIC_CALL, &taken))
        while (!exits && take_next(&tail, ZYDIS_MNEMONIC_MOV, &taken))
            exits = sets_syscall_number(&taken, SYS_exit);
    if (!exits || !take(&tail, ZYDIS_MNEMONIC_SYSCALL, &taken) || place > tail.at)
        return CLONE_NONE;
    return place < child ? CLONE_BOTH : CLONE_CHILD;
}

enum clone_part code_part_of_clone(struct code_position code)
{
    enum clone_part part = CLONE_NONE;
    for (size_t back = 0; !part && back <= LONGEST_CLONE_TAIL && back <= code.at; back++) {
        const size_t at = code.at - back;
        const struct code_position tail = {code.bytes, MIN(code.size, at + LONGEST_CLONE_TAIL), at};
        if (ends_here(tail, SYSCALL_LENGTH, ZYDIS_MNEMONIC_SYSCALL))
            part = part_of_tail(tail, code.at);
    }
    return part;
}

bool code_runs_straight_to(struct code_position code)
{
    ZydisDecodedInstruction head;
    size_t at = 0;
    for (; at < code.at && decoder_decode_head(code.bytes + at, code.size - at, &head);
         at += head.length) {
        const bool ends =
            head.mnemonic == ZYDIS_MNEMONIC_JMP || head.mnemonic == ZYDIS_MNEMONIC_RET ||
            head.mnemonic == ZYDIS_MNEMONIC_HLT || head.mnemonic == ZYDIS_MNEMONIC_UD2;
        if (ends)
            return false;
    }
    return at == code.at;
}

static bool starts_signal_return(struct code_position code, size_t *length)
{
    const size_t start = code.at;
    struct decoded move, call;
    const bool matches = take(&code, ZYDIS_MNEMONIC_MOV, &move) &&
                         sets_syscall_number(&move, SYS_rt_sigreturn) &&
                         take(&code, ZYDIS_MNEMONIC_SYSCALL, &call);
    *length = code.at - start;
    return matches;
}

bool code_is_signal_return(struct code_position code)
{
    /* The place may be at the move, at the system call or after it; the move has 5 or 7 bytes. */
    static const uint8_t distances[] = {0, 5, 7};
    for (size_t i = 0; i < sizeof distances && distances[i] <= code.at; i++) {
        const struct code_position start = {code.bytes, code.size, code.at - distances[i]};
        const size_t near_end = start.at + 5;
        /* Most code has no system call nearby: look for its first byte before decoding. */
        if (near_end + 3 >= code.size ||
            (code.bytes[near_end] != 0x0f && code.bytes[near_end + 2] != 0x0f))
            continue;
        size_t length = 0;
        if (starts_signal_return(start, &length) && distances[i] <= length)
            return true;
    }
    return false;
}

bool code_is_coroutine_base(struct code_position code)
{
    struct decoded move;
    const struct code_position place = code;
    take(&code, ZYDIS_MNEMONIC_ENDBR64, &move);
    return take(&code, ZYDIS_MNEMONIC_MOV, &move) &&
           is_register(&move.operands[0], ZYDIS_REGISTER_RSP) &&
           is_register(&move.operands[1], ZYDIS_REGISTER_RBX) && !code_follows_call(place);
}

bool code_passes_result_on(struct code_position code, int64_t *distance)
{
    const size_t place = code.at;
    struct decoded move, call;
    if (!take(&code, ZYDIS_MNEMONIC_MOV, &move) ||
        !is_register(&move.operands[0], ZYDIS_REGISTER_RDI) ||
        !is_register(&move.operands[1], ZYDIS_REGISTER_RAX) ||
        !take(&code, ZYDIS_MNEMONIC_CALL, &call) ||
        call.operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return false;
    *distance = (int64_t)(code.at - place) + call.operands[0].imm.value.s;
    return true;
}

size_t signal_frame_offset(unsigned id)
{
    static const uint8_t slots[DWARF_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return offsetof(ucontext_t, uc_mcontext.gregs) + slots[id] * sizeof(greg_t);
}
