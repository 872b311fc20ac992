#include "events/perf/ring.h"

#include "events/perf/record.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

struct error *perf_ring_map(int fd, size_t size, struct perf_ring *out)
{
    const size_t page = (size_t)getpagesize();
    size = size < page ? page : size; /* as the kernel rounds it */
    uint8_t *const base = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED)
        return error_remedy(error_errno(errno, "cannot map a perf ring of %zu KiB", size / 1024),
                            "Raise the locked-memory limit with 'ulimit -l'.");
    *out = (struct perf_ring){.control = (void *)base, .data = base + page, .size = size};
    return NULL;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    if (ring->control)
        munmap(ring->control, (size_t)getpagesize() + ring->size);
    free(ring->joined);
    *ring = (struct perf_ring){0};
}

/* The oldest unread record, or NULL. Headers are 8-byte aligned, so they never wrap. */
static const struct perf_event_header *peek(struct perf_ring *ring)
{
    if (ring->tail == ring->head)
        return NULL;
    const size_t at = ring->tail & (ring->size - 1);
    const struct perf_event_header *const record = (const void *)(ring->data + at);
    if (record->size < sizeof *record || record->size > ring->head - ring->tail) {
        ring->tail = ring->head;
        return NULL;
    }
    const size_t before_end = ring->size - at;
    if (record->size <= before_end)
        return record;
    if (!ring->joined)
        ring->joined = memory_resize(NULL, UINT16_MAX, 1);
    memcpy(ring->joined, record, before_end);
    memcpy(ring->joined + before_end, ring->data, record->size - before_end);
    return (const void *)ring->joined;
}

struct candidate {
    uint64_t time_ns;
    const struct perf_event_header *record;
    size_t ring;
};

static bool next_candidate(struct perf_ring *ring, uint64_t until_ns, struct candidate *candidate)
{
    candidate->record = peek(ring);
    if (!candidate->record)
        return false;
    candidate->time_ns = perf_record_origin(candidate->record).time_ns;
    return candidate->time_ns <= until_ns;
}

static void sift_down(struct candidate *heap, size_t count, size_t at)
{
    for (size_t child; (child = at * 2 + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].time_ns < heap[child].time_ns;
        if (heap[at].time_ns <= heap[child].time_ns)
            return;
        const struct candidate parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

size_t perf_rings_drain(struct perf_ring *rings, size_t count, uint64_t until_ns,
                        perf_record_handler *handler, void *context)
{
    struct candidate heap[MAX(count, 1)];
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        rings[i].head = __atomic_load_n(&rings[i].control->data_head, __ATOMIC_ACQUIRE);
        heap[waiting].ring = i;
        waiting += next_candidate(&rings[i], until_ns, &heap[waiting]);
    }
    for (size_t i = waiting / 2; i-- > 0;)
        sift_down(heap, waiting, i);

    size_t handled = 0;
    for (; waiting; handled++) {
        struct perf_ring *const ring = &rings[heap[0].ring];
        handler(context, heap[0].ring, heap[0].record);
        ring->tail += heap[0].record->size;
        __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
        if (!next_candidate(ring, until_ns, &heap[0]))
            heap[0] = heap[--waiting];
        sift_down(heap, waiting, 0);
    }
    return handled;
}
