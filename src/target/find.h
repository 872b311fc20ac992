/* Finds the process that a user means, and says why it cannot be profiled. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* By part of its executable's name, in any case; an exact name wins. With no match the error's
 * `errnum` is ESRCH. */
MUST_USE struct error *find_process_by_name(const char *name, pid_t *out);

/* Checks that `id` is a live, native process whose memory map may be read. A thread's id stands
 * for its process. */
MUST_USE struct error *find_process_by_id(pid_t id, pid_t *out);

#define YAMA_SCOPE_PATH "/proc/sys/kernel/yama/ptrace_scope"

/* Whether a seccomp filter denies profkit the ptrace call itself. */
bool ptrace_is_filtered(void);
/* The errno with which tracing `pid` would be refused, or 0. It does not touch the process. */
int ptrace_refusal(pid_t pid);
/* Why a process of this user could not be traced, and the remedy. */
MUST_USE struct error *ptrace_refusal_cause(pid_t pid, int errnum);
/* The error for a refused ptrace attach, with its cause and remedy. */
MUST_USE struct error *explain_ptrace_refusal(pid_t pid, int errnum);
