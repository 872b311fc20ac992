/* Restartable sequences (rseq) of a stopped thread. */
#pragma once

#include "arch/arch.h"

/* For a thread that is about to be sent elsewhere and back. The kernel would then no longer see
 * that it was interrupted in a sequence, so `registers` are moved to that sequence's abort handler.
 * Before Linux 5.13 the kernel does not tell of sequences. */
void sequence_abort(pid_t tid, struct saved_registers *registers);
