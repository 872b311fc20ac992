/* The registers of a thread that a tracer holds, and those that signals have put on its stack. */
#pragma once

#include "arch/interface/stopped_call.h"
#include "arch/interface/stub_writer.h"

enum { SYSTEM_CALL_ARGUMENTS = 6 };

struct system_call {
    long number;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
};

/* What the thread would go on with if no signal came: an interrupted system call starts again. */
struct detour_frame thread_detour_frame(const struct saved_registers *saved, uint64_t signal_mask,
                                        uint64_t *resume);
/* The registers for running the detour at `code`, with its frame at `frame`. */
struct saved_registers thread_detour_registers(const struct saved_registers *saved, uint64_t code,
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

void thread_set_pc(struct saved_registers *saved, uint64_t pc);
void thread_set_sp(struct saved_registers *saved, uint64_t sp);

/* The probes find a thread's block of counters through a register that programs leave unused. */
uint64_t thread_block(const struct saved_registers *saved);
void thread_set_block(struct saved_registers *saved, uint64_t address);
/* The same for the calling thread. */
bool thread_set_own_block(const void *block);
