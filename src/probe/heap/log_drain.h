/* Reads the logs of all programs on a thread of its own, while the target runs. The tracer adds
 * notes of what it sees, each of which takes its place among the records. It never waits for the
 * consumer. */
#pragma once

#include "probe/heap/heap_area.h"
#include "probe/heap/log_stream.h"

struct log_drain;
struct drained_log;

/* The drain frees it after its NOTE_ENDED. */
struct drained_process {
    struct drained_log *log;
    void *consumers; /* only for the drain's thread */
};

enum note_kind { NOTE_STARTED, NOTE_CODE, NOTE_THREAD_STARTED, NOTE_THREAD_ENDED, NOTE_ENDED };

struct log_note {
    enum note_kind kind;
    struct drained_process *process;
    pid_t id;                             /* of what has started or ended */
    const struct drained_process *parent; /* of a fork */
    char *text;                           /* a name, or the memory map; the drain frees it */
    allocator_set allocators;             /* that were probed in a process that has ended */
};

MUST_USE struct error *log_drain_create(const struct heap_consumer *consumer,
                                        struct log_drain **out);
/* The drain takes the area over, and destroys it when the last of its processes has ended. */
struct drained_log *log_drain_open(struct log_drain *drain, const struct heap_area *area);
void log_drain_note(struct log_drain *drain, struct log_note note);
/* Every process must have had its NOTE_ENDED. Waits until all is handed over, and frees the drain.
 */
void log_drain_finish(struct log_drain *drain, struct stream_totals *out);
