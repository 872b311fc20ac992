/* What profkit does to a traced thread's block at its start and at its end. */
#pragma once

#include "probe/counters/counters.h"
#include "probe/ring/ring_reader.h"

/* For the probes that trace only the calls of at least that many ticks. */
void trace_block_set_shortest(const struct counter_file *file, uint32_t block, int64_t ticks);
/* Appends the records that end the open calls of a held or dead thread at the tick `now`, after the
 * starts of those that have only now proved slow. `shortest` is 0 if every call is traced. */
void trace_block_end_calls(const struct counter_file *file, uint32_t block, uint64_t now,
                           int64_t shortest, struct record_list *out);
