/* The registers of a thread that a tracer holds, and those that signals have put on its stack. */
#pragma once

#include "arch/x86_64/patch/stub_writer.h"
#include "arch/x86_64/stopped_call.h"

enum { SYSTEM_CALL_ARGUMENTS = 6 };

struct system_call {
    long number;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
};

/* What the thread would go on with if no signal came: an interrupted system call starts again. */
struct detour_frame thread_detour_frame(const struct user_regs_struct *saved, uint64_t signal_mask,
                                        uint64_t *resume);
/* The registers for running the detour at `code`, with its frame at `frame`. */
struct user_regs_struct thread_detour_registers(const struct user_regs_struct *saved, uint64_t code,
                                                uint64_t frame, const struct system_call *call);

/* Where a thread was when a signal came. */
struct signal_frame {
    size_t pc_index; /* of the word that holds `pc` */
    uint64_t pc, sp;
};

/* Finds the first signal frame in `words` from `*index` on, and moves `*index` beyond it. A frame
 * that has been left but not overwritten is found too. */
bool signal_frame_find(const uint64_t *words, size_t count, size_t *index,
                       struct signal_frame *out);

static inline void thread_set_pc(struct user_regs_struct *saved, uint64_t pc)
{
    saved->rip = pc;
}

/* The probes find a thread's block of counters through GS, which Linux programs leave unused. */
static inline uint64_t thread_block(const struct user_regs_struct *saved)
{
    return saved->gs_base;
}

static inline void thread_set_block(struct user_regs_struct *saved, uint64_t address)
{
    saved->gs_base = address;
}

/* Points the calling thread's GS at `block`. */
bool thread_set_own_block(const void *block);
