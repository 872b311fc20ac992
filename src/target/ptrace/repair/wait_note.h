/* Tells the next tracer when a restarted wait began. Without that, runs that follow each other
 * could each begin the wait afresh, and it would never time out.
 *
 * The note lies in the unused part of the thread's stack, where it may outlast the wait. So it
 * counts only for the same call, and only if the thread has slept nowhere else since. */
#pragma once

#include "arch/arch.h"

/* `wait` holds the registers in the call. The thread must be stopped, or unable to leave the call
 * without a stop. */
void wait_note_leave(pid_t tid, const struct saved_registers *wait, uint64_t began_ns);
/* For a thread whose wait has just been interrupted. Returns when that began, or 0. */
uint64_t wait_note_find(pid_t tid, const struct saved_registers *wait);
