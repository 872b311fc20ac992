/* The ring buffer of a perf event, and several of them read as one in order of time. */
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct perf_ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;         /* of `data`; a power of two */
    uint64_t head, tail; /* as last read from the kernel, and as consumed here */
    uint8_t *joined;     /* a record that wraps round the end is put together here */
};

/* Maps `size` bytes, a power of two, or a page if that is more. The locked-memory limit shows as
 * EPERM or ENOMEM. */
MUST_USE struct error *perf_ring_map(int fd, size_t size, struct perf_ring *out);
void perf_ring_unmap(struct perf_ring *ring);

/* `ring` is an index into the array; the record is valid during the call. */
typedef void perf_record_handler(void *context, size_t ring,
                                 const struct perf_event_header *record);

/* Hands over the waiting records with times up to `until_ns`, oldest first, and frees their space.
 * The events must have been set up by `perf_record_attributes`. Returns their number. */
size_t perf_rings_drain(struct perf_ring *rings, size_t count, uint64_t until_ns,
                        perf_record_handler *handler, void *context);
