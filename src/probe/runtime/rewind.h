/* Takes a stopped thread back out of an entry probe that has changed nothing yet. */
#pragma once

#include "arch/arch.h"
#include "probe/runtime/runtime.h"

/* `runtime` is where its copy of the runtime starts. On success the registers are those with which
 * the stub began its call of the probe, and the thread's block must be told that none is running.
 */
bool runtime_rewind_entry(pid_t tid, uint64_t runtime, const struct runtime_routines *routines,
                          struct saved_registers *registers);
