/* The system call of a thread in a ptrace stop, as its saved registers show it. */
#pragma once

#include "arch/interface/code_source.h"
#include "arch/interface/registers.h"

#include <stddef.h>
#include <sys/types.h>

/* The kernel's own results, which never reach a program: each asks for the call to start again. */
enum {
    RESULT_FIRST_RESTART = -512,
    RESULT_RESTART_UNLESS_HANDLED = -514, /* if a signal handler runs, it becomes EINTR */
    RESULT_LAST_RESTART = -516,
};

/* Each is false if the thread has been killed. */
bool saved_registers_read(pid_t tid, struct saved_registers *out);
bool saved_registers_write(pid_t tid, const struct saved_registers *saved);
uint64_t stopped_pc(const struct saved_registers *saved);
uint64_t stopped_sp(const struct saved_registers *saved);

/* -1 if the thread did not come from a system call, or runs 32-bit code, which numbers them
 * differently. */
int64_t stopped_call_number(const struct saved_registers *saved);
/* Whether it was stopped on its way back from a system call or a fault, not from an interrupt. */
bool stopped_in_kernel(const struct saved_registers *saved);
bool stopped_in_32_bit_code(const struct saved_registers *saved);
int64_t stopped_call_result(const struct saved_registers *saved);
void stopped_call_set_result(struct saved_registers *saved, int64_t result);
/* From now on the thread seems not to have come from a call. It keeps the result. */
void stopped_call_forget(struct saved_registers *saved);
uint64_t stopped_call_argument(const struct saved_registers *saved, unsigned index);
void stopped_call_set_argument(struct saved_registers *saved, unsigned index, uint64_t value);

/* Where STOPS_HIDE_CALLS, the kernel tells of a call only at its edges. At any other stop it is
 * inferred from the code. A restart is then the tracer's own doing, which a signal handler does not
 * turn into EINTR. */
bool stopped_call_is_inferred(const struct saved_registers *saved);

/* Whether the result has replaced the first argument, which cannot be had. */
bool stopped_call_lacks_argument(const struct saved_registers *saved);
/* A thread that seems to be returning from a call may be returning from a signal handler. This
 * looks for a frame with its very registers at the `top` of a stack. It returns the address of a
 * word there that can be changed without effect, or 0. */
uint64_t stopped_call_find_signal_frame(const struct saved_registers *saved, uint64_t top,
                                        memory_reader *read, void *context);

/* The registers that /proc/TID/syscall gives away. `arguments` is NULL outside a system call. */
void registers_from_sleeper(uint64_t sp, uint64_t pc, const uint64_t *arguments,
                            struct registers *out);
/* Of the system call that a thread with these registers is in, from 0. */
uint64_t registers_argument(const struct registers *registers, unsigned index);
/* Whether a thread that is in the kernel with these registers is in a system call. */
bool registers_are_of_call(const struct registers *registers, memory_reader *read, void *context);
/* Whether a thread with these registers is known to have just had a fault. */
bool registers_are_of_fault(const struct registers *registers);

/* The transfer stub makes one system call, adds the result of the interrupted one to its own and
 * goes back to the interrupted code. It finds a struct transfer_frame at its stack pointer. */
extern const uint8_t transfer_stub_start[], transfer_stub_end[];

/* Whether the stub can go back to `pc` without changing a register that the code there needs. */
bool transfer_stub_can_return(uint64_t pc, memory_reader *read, void *context);
void transfer_frame_save(const struct saved_registers *saved, struct transfer_frame *out);
/* Gives `registers` the place that the stub will go back to. */
void transfer_frame_unwind(const struct transfer_frame *frame, struct registers *registers);
/* Sends the thread to the stub at `stub`, to make call `number` with the frame at `frame`. */
void transfer_stub_enter(struct saved_registers *saved, int64_t number, uint64_t stub,
                         uint64_t frame);
/* At the entry of a call: makes call `number` in its place, which must never return more than 0.
 * With `out` written at `frame`, the stub then has the thread make its own call again. */
void transfer_stub_replace_call(struct saved_registers *saved, int64_t number, uint64_t stub,
                                uint64_t frame, struct transfer_frame *out);
/* Does what the stub would, for a thread that has got `more` bytes further in call `number`. */
void transfer_frame_restore(const struct transfer_frame *frame, int64_t number, uint64_t more,
                            struct saved_registers *saved);
