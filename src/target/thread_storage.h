/* Finds a running thread's thread-local data without stopping it. */
#pragma once

#include "image/thread_block.h"
#include "target/process_tree.h"

/* 0 if only a stop can tell, as with C libraries other than glibc. */
uint64_t thread_storage_pointer(pid_t tid);

/* Where this thread has `block`, of an image loaded with `bias`; 0 if it has none yet. */
uint64_t thread_storage_block(const struct thread *thread, uint64_t thread_pointer,
                              const struct thread_block *block, uint64_t bias);
