/* Reads the stack of a thread that is holding still, and without perf checks that its modules are
 * still mapped. A thread mostly needs what it needed last time, so one system call does both. */
#pragma once

#include "target/process_tree.h"
#include "unwind/unwind.h"

struct still_reader;

struct still_reader *still_reader_create(void);
void still_reader_destroy(struct still_reader *reader);

/* Starts on a thread. The memory is the reader's, and serves until the next call. */
struct unwind_memory *still_reader_open(struct still_reader *reader, const struct thread *thread,
                                        uint64_t sp);
/* After a walk whose frames are tagged with modules: whether each of those is still mapped. Nothing
 * else tells a polled address space of an exec, or of a library that has taken another's place. */
bool still_reader_confirm(struct still_reader *reader, const struct unwind_frame *frames,
                          size_t count);
