/* Where the C library keeps a thread's own data, in relation to the thread pointer. */
#pragma once

#include "arch/interface/code_source.h"

/* From the thread pointer to the program's own block, whose PT_TLS segment is described. */
int64_t thread_layout_program_block(uint64_t address, uint64_t size, uint64_t alignment);

/* The thread pointer of a glibc thread whose list of robust futexes is at `head`, or 0. Without
 * probes, any address will do that `thread_layout_has_handle` takes for it. */
uint64_t thread_layout_find_pointer(uint64_t head, memory_reader *read, void *context);

/* Whether `handle` is the pthread_t of the thread with that pointer, in glibc or musl. */
bool thread_layout_has_handle(uint64_t thread_pointer, uint64_t handle);
