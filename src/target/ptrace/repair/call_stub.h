/* Puts the transfer stub into a stopped thread's process. It lives in the unused end of
 * the vDSO's last page, so the target need make no system call for it. */
#pragma once

#include "arch/arch.h"

#include <sys/types.h>

/* Its address, or 0 if there is no room. */
uint64_t call_stub_install(pid_t tid);
/* Where `size` bytes can go on the thread's stack. */
uint64_t call_stub_frame_place(const struct saved_registers *saved, size_t size);
/* Whether `pc`, if it is in the vDSO and beyond its code, is at the stub's system call. */
bool call_stub_could_be_at(uint64_t pc);
