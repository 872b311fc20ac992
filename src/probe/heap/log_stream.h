/* Turns the records of one log into calls of the consumer. */
#pragma once

#include "base/map.h"
#include "probe/heap/heap_events.h"
#include "probe/heap/log_reader.h"

/* What all logs add to. */
struct stream_totals {
    uint64_t lost_allocations, lost_frees, unseen_results, discards, cut_stacks;
    bool saw_damage;
};

/* All zeroes but the first two is an empty one. */
struct log_stream {
    const struct heap_consumer *consumer;
    struct stream_totals *totals;
    struct map threads;                      /* by id */
    struct map stacks;                       /* hash -> the consumer's name */
    struct stream_thread *latest;            /* spares a look-up */
    VECTOR(struct stream_thread *) resizing; /* those in a realloc or mremap */
    allocator_set allocators;                /* that have given a block */
};

/* `process` is the consumer's. Records of other threads than these are ignored. */
void log_stream_add_thread(struct log_stream *stream, pid_t tid, void *process);
void log_stream_remove_thread(struct log_stream *stream, pid_t tid);
void log_stream_add(struct log_stream *stream, const struct log_record *record, uint64_t time_ns);
void log_stream_deinit(struct log_stream *stream);
