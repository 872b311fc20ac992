/* The kernel withholds a set-uid program's privileges if it starts while an ordinary user traces
 * it, however briefly. */
#pragma once

#include "arch/arch.h"

#include <sys/types.h>

/* Whether running the file gives privileges that profkit does not have. */
bool program_is_privileged(const char *path);

/* For a thread in an interrupt stop. If it has just started such a program, sends it to start the
 * program again and returns true; the caller must then detach. */
bool privileged_exec_repeat(pid_t tid, const struct saved_registers *saved);
