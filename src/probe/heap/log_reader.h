/* profkit's end of a heap log. The target may have left anything in it: what comes out is a copy,
 * and has the size that its label says. */
#pragma once

#include "base/vector.h"
#include "probe/runtime/heap_log.h"

#include <stdbool.h>

struct log_record {
    union heap_label label;
    uint64_t ticks;
    const uint64_t *words; /* after those two */
    size_t count;
};

struct log_reader {
    struct heap_log *log;
    uint64_t capacity; /* in words; a power of two */
    uint64_t position, released;
    uint64_t released_at_ns;
    bool is_lent[HEAP_COLD_PLACE]; /* of each warm place */
    bool ignores_claims;
    bool is_damaged; /* something that was no record has been skipped */
    VECTOR(uint64_t) copy;
};

/* How far records have been begun. */
uint64_t log_reader_head(const struct log_reader *reader);
/* The next record, if one starts before `end`; it lasts until the next call. One that its thread is
 * still writing makes this fail for now, and one whose thread has gone is skipped. */
bool log_reader_next(struct log_reader *reader, uint64_t end, struct log_record *out);
