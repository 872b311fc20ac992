/* Undoes what a ptrace stop does to the system call that it interrupts, for any tracer.
 *
 * Some waits (epoll_wait, sigtimedwait, sockets with time-outs) fail with EINTR after a stop, and
 * a large blocking transfer returns early. Both also happen when a traced thread is woken by a
 * signal that it ignores. */
#pragma once

#include "arch/arch.h"
#include "target/ptrace/repair/call_repair.h"

/* For a stopped thread on its way out of the kernel. `saved` holds its registers, and gets the
 * changes that are also written to the thread. */
enum call_repair interrupted_call_repair(pid_t tid, struct saved_registers *saved);
