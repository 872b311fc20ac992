/* The drain works in passes. Each notes how far every ring is filled, and then merges them up to
 * there, so a busy thread cannot keep the others waiting for more than one ring's worth. */
#include "probe/ring/ring_drain.h"

#include "base/clock.h"
#include "base/worker.h"

#include <sys/mman.h>

enum {
    WORD = sizeof(uint64_t),
    BATCH_WORDS = 4096,
    /* Rings take the target's memory, so the Nth that is open gets only FULL_RINGS / N of the room.
     */
    FULL_RINGS = 32,
    /* The copies from ended threads may be as large as this many rings, or as the most room that
     * was open at once. So the end of a whole process loses nothing. */
    FEWEST_RINGS_KEPT = 8,
    RING_OVERHEAD = 512,      /* about the bytes that any ring costs, with its owner */
    BUSY_PASS_BYTES = 1 << 19 /* after a smaller pass, the drain pauses */
};

static const uint64_t SHORTEST_PAUSE_NS = NS_PER_MS, LONGEST_PAUSE_NS = 8 * NS_PER_MS;

struct drained_ring {
    void *owner;
    /* Under the lock: */
    struct ring_reader reader; /* its `ring` is NULL once it is unmapped */
    struct record_list copied; /* at its closing; they follow those in the ring */
    size_t cost;               /* its part of the drain's `kept_bytes` */
    bool is_closed, is_adopted;
    /* Only for the drain's thread: */
    struct record_list batch;
    size_t next;             /* in the batch */
    uint64_t due_bytes;      /* in this pass */
    uint64_t dropped_at_end; /* of those bytes */
    uint64_t dropped_told;
    bool is_last_pass;
};

struct ring_list {
    struct drained_ring **items;
    size_t count, capacity;
};

struct ring_drain {
    struct ring_consumer consumer;
    pthread_t thread;
    bool has_finished;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    /* Under the lock: */
    struct ring_list opened; /* and not yet adopted by the drain's thread */
    size_t open_count, open_room, most_room, kept_bytes;
    uint64_t ownerless_drops;
    bool is_ending, saw_damage;
    /* Only for the drain's thread: */
    struct ring_list adopted;
    struct ring_list queue; /* a heap, by the ticks of their next records */
};

struct drained_ring *ring_drain_open(struct ring_drain *drain, int fd, off_t block, void *owner)
{
    void *const mapping =
        mmap(NULL, SPARE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, block + BLOCK_RING);
    if (mapping == MAP_FAILED)
        return NULL;
    struct drained_ring *const ring = memory_zeroed(1, sizeof *ring);
    ring->owner = owner;
    pthread_mutex_lock(&drain->lock);
    drain->open_count++;
    ring_reader_init(&ring->reader, mapping,
                     (uint64_t)RING_CAPACITY * FULL_RINGS / drain->open_count);
    vector_push(&drain->opened, ring);
    drain->open_room += ring->reader.room + RING_OVERHEAD;
    drain->most_room = MAX(drain->most_room, drain->open_room);
    pthread_mutex_unlock(&drain->lock);
    return ring;
}

static void free_ring(struct drained_ring *ring)
{
    if (ring->reader.ring) {
        madvise(ring->reader.ring, SPARE_SIZE, MADV_REMOVE);
        munmap(ring->reader.ring, SPARE_SIZE);
    }
    vector_deinit(&ring->copied);
    vector_deinit(&ring->batch);
    free(ring->owner);
    free(ring);
}

static uint64_t weight_of(const struct ring_drain *drain, const struct record_list *records)
{
    uint64_t weight = 0;
    record_list_for_each (record, records)
        weight += ring_record_kind(record) == RING_GAP ? 0 : drain->consumer.weigh(record);
    return weight;
}

static void drop_unread(const struct ring_drain *drain, struct ring_reader *reader)
{
    AUTO_FREE struct record_list batch = {0};
    for (; reader->position < reader->head; batch.count = 0) {
        ring_reader_take(reader, BATCH_WORDS, &batch);
        reader->dropped += weight_of(drain, &batch);
    }
}

static void forget_unadopted(struct ring_drain *drain, struct drained_ring *ring)
{
    struct drained_ring **at = &vector_last(&drain->opened);
    while (*at != ring)
        at--;
    *at = drain->opened.items[--drain->opened.count];
    drain->ownerless_drops += ring->reader.dropped;
    drain->kept_bytes -= ring->cost;
    free_ring(ring);
}

/* The drops at the very end come before the last records. */
static void copy_last(struct drained_ring *ring, const struct record_list *last)
{
    const struct ring_gap gap = {{ring_label(sizeof gap, RING_GAP, 0)}, ring->reader.dropped};
    record_list_add(&ring->copied, &gap.record);
    record_list_for_each (record, last)
        record_list_add(&ring->copied, record);
}

void ring_drain_close(struct ring_drain *drain, struct drained_ring *ring, bool is_kept,
                      const struct record_list *last)
{
    struct ring_reader *const reader = &ring->reader;
    pthread_mutex_lock(&drain->lock);
    ring_reader_look(reader);
    const size_t size = (is_kept ? 0 : reader->head - reader->position) + sizeof(struct ring_gap) +
                        last->count * WORD;
    const size_t most = MAX(drain->most_room + RING_SIZE, (size_t)FEWEST_RINGS_KEPT * RING_SIZE);
    /* The consumer may have had a call's start from an adopted ring, so it must get the end. Those
     * rings were all open at once, which bounds what they add. */
    const bool fits = is_kept || ring->is_adopted || drain->kept_bytes + size <= most;
    if (fits) {
        vector_reserve(&ring->copied, size / WORD);
        ring_reader_take(reader, is_kept ? 0 : SIZE_MAX, &ring->copied);
        copy_last(ring, last);
    } else {
        drop_unread(drain, reader);
        reader->dropped += weight_of(drain, last);
    }
    if (!is_kept)
        munmap(TAKE(reader->ring), SPARE_SIZE);
    ring->is_closed = true;
    ring->cost = RING_OVERHEAD + ring->copied.count * WORD;
    drain->kept_bytes += ring->cost;
    drain->open_count--;
    drain->open_room -= reader->room + RING_OVERHEAD;
    drain->saw_damage |= reader->is_damaged;
    if (!fits)
        forget_unadopted(drain, ring);
    pthread_mutex_unlock(&drain->lock);
}

static void tell_of_drops(const struct ring_drain *drain, struct drained_ring *ring, uint64_t total)
{
    if (total <= ring->dropped_told)
        return;
    drain->consumer.dropped(drain->consumer.context, ring->owner, total - ring->dropped_told);
    ring->dropped_told = total;
}

static void refill(struct ring_drain *drain, struct drained_ring *ring)
{
    ring->batch.count = ring->next = 0;
    pthread_mutex_lock(&drain->lock);
    ring_reader_take(&ring->reader, BATCH_WORDS, &ring->batch);
    if (!ring->is_closed) {
        ring_reader_release(&ring->reader);
    } else if (!ring->batch.count) {
        vector_deinit(&ring->batch);
        ring->batch = ring->copied;
        ring->copied = (struct record_list){0};
    }
    drain->saw_damage |= ring->reader.is_damaged;
    pthread_mutex_unlock(&drain->lock);
}

/* Whether the ring has another record in this pass. If not, it tells of the drops that follow. */
static bool has_next(struct ring_drain *drain, struct drained_ring *ring)
{
    if (ring->due_bytes && ring->next == ring->batch.count)
        refill(drain, ring);
    if (ring->due_bytes && ring->next < ring->batch.count)
        return true;
    tell_of_drops(drain, ring, ring->dropped_at_end);
    return false;
}

static const struct ring_record *next_of(const struct drained_ring *ring)
{
    return (const struct ring_record *)(ring->batch.items + ring->next);
}

static size_t hand_over_next(const struct ring_drain *drain, struct drained_ring *ring)
{
    const struct ring_record *const record = next_of(ring);
    const size_t size = ring_record_size(record);
    if (ring_record_kind(record) != RING_GAP)
        drain->consumer.record(drain->consumer.context, ring->owner, record);
    else if (size == sizeof(struct ring_gap))
        tell_of_drops(drain, ring, ((const struct ring_gap *)record)->dropped);
    ring->next += size / WORD;
    ring->due_bytes -= MIN(size, ring->due_bytes);
    return size;
}

static void sift_down(const struct ring_list *queue, size_t at)
{
    struct drained_ring **const rings = queue->items;
    for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
        child += child + 1 < queue->count &&
                 next_of(rings[child + 1])->ticks < next_of(rings[child])->ticks;
        if (next_of(rings[at])->ticks <= next_of(rings[child])->ticks)
            return;
        struct drained_ring *const later = rings[at];
        rings[at] = rings[child];
        rings[child] = later;
    }
}

/* Returns the bytes that it has handed over. */
static size_t merge(struct ring_drain *drain)
{
    struct ring_list *const queue = &drain->queue;
    vector_for_each (ring, &drain->adopted)
        if (has_next(drain, *ring))
            vector_push(queue, *ring);
    for (size_t i = queue->count / 2; i--;)
        sift_down(queue, i);
    size_t bytes = 0;
    while (queue->count) {
        bytes += hand_over_next(drain, queue->items[0]);
        if (!has_next(drain, queue->items[0]))
            queue->items[0] = queue->items[--queue->count];
        sift_down(queue, 0);
    }
    return bytes;
}

/* Returns whether this is the last pass. */
static bool begin_pass(struct ring_drain *drain)
{
    pthread_mutex_lock(&drain->lock);
    vector_for_each (ring, &drain->opened)
        vector_push(&drain->adopted, *ring);
    drain->opened.count = 0;
    const bool is_last = drain->is_ending;
    vector_for_each (adopted, &drain->adopted) {
        struct drained_ring *const ring = *adopted;
        if (!ring->is_closed)
            ring_reader_look(&ring->reader);
        ring->is_adopted = true;
        ring->is_last_pass = ring->is_closed || is_last;
        ring->dropped_at_end = ring->reader.dropped;
        ring->due_bytes = ring->reader.head - ring->reader.position +
                          (ring->batch.count - ring->next + ring->copied.count) * WORD;
    }
    const uint64_t ownerless_drops = drain->ownerless_drops;
    drain->ownerless_drops = 0;
    pthread_mutex_unlock(&drain->lock);
    if (ownerless_drops)
        drain->consumer.dropped(drain->consumer.context, NULL, ownerless_drops);
    return is_last;
}

static void end_pass(struct ring_drain *drain)
{
    size_t kept = 0, freed_bytes = 0;
    vector_for_each (adopted, &drain->adopted) {
        struct drained_ring *const ring = *adopted;
        if (ring->is_last_pass) {
            drain->consumer.ended(drain->consumer.context, ring->owner);
            freed_bytes += ring->cost;
            free_ring(ring);
            continue;
        }
        if (ring->next == ring->batch.count) {
            vector_deinit(&ring->batch);
            ring->next = 0;
        }
        drain->adopted.items[kept++] = ring;
    }
    drain->adopted.count = kept;
    pthread_mutex_lock(&drain->lock);
    drain->kept_bytes -= freed_bytes;
    pthread_mutex_unlock(&drain->lock);
}

static void pause_unless_ending(struct ring_drain *drain, uint64_t length_ns)
{
    const struct timespec until = clock_timespec(clock_now_ns() + length_ns);
    pthread_mutex_lock(&drain->lock);
    if (!drain->is_ending)
        pthread_cond_clockwait(&drain->wake, &drain->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&drain->lock);
}

static void *run(void *context)
{
    struct ring_drain *const drain = context;
    uint64_t pause_ns = SHORTEST_PAUSE_NS;
    for (bool is_last = false, has_begun = false; !is_last;) {
        is_last = begin_pass(drain);
        has_begun |= drain->adopted.count > 0;
        const size_t bytes = merge(drain);
        end_pass(drain);
        if (has_begun)
            drain->consumer.caught_up(drain->consumer.context);
        pause_ns = bytes ? SHORTEST_PAUSE_NS : MIN(2 * pause_ns, LONGEST_PAUSE_NS);
        if (bytes < BUSY_PASS_BYTES)
            pause_unless_ending(drain, pause_ns);
    }
    return NULL;
}

struct error *ring_drain_create(const struct ring_consumer *consumer, struct ring_drain **out)
{
    AUTO_FREE struct ring_drain *drain = memory_zeroed(1, sizeof *drain);
    *drain = (struct ring_drain){*consumer, .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .wake = PTHREAD_COND_INITIALIZER};
    TRY(worker_start(run, drain, &drain->thread));
    *out = TAKE(drain);
    return NULL;
}

bool ring_drain_finish(struct ring_drain *drain, uint64_t patience_ns)
{
    pthread_mutex_lock(&drain->lock);
    drain->is_ending = true;
    pthread_cond_signal(&drain->wake);
    pthread_mutex_unlock(&drain->lock);
    drain->has_finished = drain->has_finished || worker_join(drain->thread, patience_ns);
    return drain->has_finished;
}

bool ring_drain_saw_damage(const struct ring_drain *drain)
{
    return drain->saw_damage;
}

void ring_drain_destroy(struct ring_drain *drain)
{
    if (!drain)
        return;
    ring_drain_finish(drain, UINT64_MAX);
    vector_deinit(&drain->opened);
    vector_deinit(&drain->adopted);
    vector_deinit(&drain->queue);
    free(drain);
}
