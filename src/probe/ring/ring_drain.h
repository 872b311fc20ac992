/* Empties the rings of all threads while the target runs, on a thread of its own, and hands their
 * records to a consumer in the order of their ticks.
 *
 * The consumer may block for as long as it likes. The tracer never waits for it, since it opens and
 * closes rings under a lock that is held only for copying. The rings just fill up and drop. */
#pragma once

#include "base/error.h"
#include "probe/ring/ring_reader.h"

#include <sys/types.h>

/* `owner` is what the ring was opened with. All but `weigh` are called on the drain's thread. */
struct ring_consumer {
    void *context;
    /* Any kind but RING_GAP. Only its size can be trusted, and it lasts until the call returns. */
    void (*record)(void *context, void *owner, const struct ring_record *record);
    /* At the place of the loss. `owner` is NULL for threads that ended with no room to be kept. */
    void (*dropped)(void *context, void *owner, uint64_t count);
    /* The last call for a ring. One of which the consumer has heard nothing may go without. */
    void (*ended)(void *context, void *owner);
    /* All that was there has been handed over. It comes only once a ring has been opened. */
    void (*caught_up)(void *context);
    /* What the loss of a record adds to the count of dropped ones. */
    unsigned (*weigh)(const struct ring_record *record);
};

struct ring_drain;
struct drained_ring;

MUST_USE struct error *ring_drain_create(const struct ring_consumer *consumer,
                                         struct ring_drain **out);
/* For the fresh block at `block` in the file. The drain frees `owner` in the end. NULL, with errno
 * set, if the ring cannot be mapped; it then has no room, and `owner` is still the caller's. */
struct drained_ring *ring_drain_open(struct ring_drain *drain, int fd, off_t block, void *owner);
/* For a thread that is held or gone. `last` are records to follow its own. What is unread is copied
 * out, unless the block `is_kept`: the drain then frees the block's spare part when it is done. */
void ring_drain_close(struct ring_drain *drain, struct drained_ring *ring, bool is_kept,
                      const struct record_list *last);
/* Has the drain end once all is handed over, and waits for that. False if the time ran out first;
 * UINT64_MAX sets none. */
bool ring_drain_finish(struct ring_drain *drain, uint64_t patience_ns);
/* Whether the target has overwritten a ring. Call it once the drain has finished. */
bool ring_drain_saw_damage(const struct ring_drain *drain);
void ring_drain_destroy(struct ring_drain *drain);
