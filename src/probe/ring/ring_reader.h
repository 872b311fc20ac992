/* profkit's end of one ring. The target may have left anything in it: what comes out is a copy, and
 * is whole records of a possible size. */
#pragma once

#include "base/vector.h"
#include "probe/runtime/ring.h"

#include <stdbool.h>

/* Records, end to end. */
struct record_list {
    uint64_t *items;
    size_t count, capacity; /* in words */
};

void record_list_add(struct record_list *list, const struct ring_record *record);

/* `record` points at each in turn. */
#define record_list_for_each(record, list) \
    for (const struct ring_record *(record) = (const struct ring_record *)(list)->items; \
         (record) && (const uint64_t *)(record) < (list)->items + (list)->count; \
         (record) = \
             (const struct ring_record *)((const char *)(record) + ring_record_size(record)))

struct ring_reader {
    uint8_t *ring;     /* RING_SIZE bytes that start at a page */
    uint64_t room;     /* how far the writer may be ahead of `released` */
    uint64_t position; /* of the next record */
    uint64_t head;     /* as last seen */
    uint64_t dropped;  /* in all; those that no gap record tells of lie at `head` */
    uint64_t released,
        released_at_ns; /* up to where the writer has its room back, and since when */
    bool is_damaged;    /* something that was no record has been skipped */
};

/* For a ring of zeroes, which thereby gets its room: up to RING_CAPACITY, but always enough for the
 * largest record. The ring takes about that much memory at most. */
void ring_reader_init(struct ring_reader *reader, void *ring, uint64_t room);
/* Brings `head` and `dropped` up to date. */
void ring_reader_look(struct ring_reader *reader);
/* Appends the records before `head`, until the list has `enough` words. */
void ring_reader_take(struct ring_reader *reader, size_t enough, struct record_list *out);
/* Lets the writer use the room of the records that were taken. */
void ring_reader_release(struct ring_reader *reader);
