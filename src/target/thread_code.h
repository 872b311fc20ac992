/* A thread's code and memory, for the emulator. */
#pragma once

#include "arch/arch.h"
#include "target/process_tree.h"

/* Functions come from the files that the tree keeps open; everything else from the live process. */
struct code_source thread_code_source(struct thread *thread);
/* Reads the memory of `context`, a thread, and returns how many bytes it got. */
size_t thread_code_read(void *context, uint64_t address, void *buffer, size_t size);
