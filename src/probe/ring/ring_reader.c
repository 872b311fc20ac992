#include "probe/ring/ring_reader.h"

#include "base/clock.h"

#include <sys/mman.h>

/* Room is given back in whole parts, so that a full ring drops in long runs and not here and there.
 */
enum { PART_SIZE = RING_CAPACITY / 32, WORD = sizeof(uint64_t) };
enum { SMALLEST_ROOM = PART_SIZE + RING_LARGEST_RECORD + sizeof(struct ring_gap) };
/* A thread that takes longer than this to fill a part can afford to fault its pages in. */
static const uint64_t SLOW_PART_NS = 50 * NS_PER_MS;

void record_list_add(struct record_list *list, const struct ring_record *record)
{
    const size_t words = ring_record_size(record) / WORD;
    vector_reserve(list, list->count + words);
    memcpy(list->items + list->count, record, words * WORD);
    list->count += words;
}

static struct ring_control *control_of(const struct ring_reader *reader)
{
    return (struct ring_control *)(reader->ring + RING_CONTROL);
}

static uint64_t load(const uint64_t *shared)
{
    return __atomic_load_n(shared, __ATOMIC_ACQUIRE);
}

static void grant(const struct ring_reader *reader)
{
    __atomic_store_n(&control_of(reader)->granted, reader->released + reader->room,
                     __ATOMIC_RELEASE);
}

void ring_reader_init(struct ring_reader *reader, void *ring, uint64_t room)
{
    room = MAX(MIN(room, (uint64_t)RING_CAPACITY), (uint64_t)SMALLEST_ROOM);
    *reader = (struct ring_reader){ring, room, .released_at_ns = clock_now_ns()};
    grant(reader);
}

void ring_reader_look(struct ring_reader *reader)
{
    const struct ring_control *const control = control_of(reader);
    const uint64_t head = load(&control->head), dropped = load(&control->dropped);
    if (head < reader->head || head > reader->released + reader->room || head % WORD) {
        reader->is_damaged = true;
        return;
    }
    reader->head = head;
    /* Otherwise they may lie after a later record, and a gap record will tell of them. */
    if (load(&control->head) == head)
        reader->dropped = dropped;
}

void ring_reader_take(struct ring_reader *reader, size_t enough, struct record_list *out)
{
    while (reader->position < reader->head && out->count < enough) {
        const uint64_t *const from =
            (const uint64_t *)(reader->ring + RING_RECORDS + reader->position % RING_CAPACITY);
        const struct ring_record record = {load(from)};
        const size_t size = ring_record_size(&record);
        if (size < sizeof record || size > RING_LARGEST_RECORD ||
            size > reader->head - reader->position) {
            reader->is_damaged = true;
            reader->position = reader->head;
            return;
        }
        vector_reserve(out, out->count + size / WORD);
        uint64_t *const to = out->items + out->count;
        to[0] = record.label;
        for (size_t i = 1; i < size / WORD; i++)
            to[i] = __atomic_load_n(from + i, __ATOMIC_RELAXED);
        out->count += size / WORD;
        reader->position += size;
    }
}

/* The pages of a slow thread's ring are freed, or a long run would fill the rings of all threads.
 * So are those of a ring with less than all its room, which still goes round the whole. */
void ring_reader_release(struct ring_reader *reader)
{
    if (reader->position - reader->released < PART_SIZE)
        return;
    const uint64_t now_ns = clock_now_ns();
    const bool is_slow = now_ns - reader->released_at_ns > SLOW_PART_NS &&
                         reader->head - reader->position < PART_SIZE;
    for (; reader->position - reader->released >= PART_SIZE; reader->released += PART_SIZE)
        if (is_slow || reader->room < RING_CAPACITY)
            madvise(reader->ring + RING_RECORDS + reader->released % RING_CAPACITY, PART_SIZE,
                    MADV_REMOVE);
    reader->released_at_ns = now_ns;
    grant(reader);
}
