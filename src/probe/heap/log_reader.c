#include "probe/heap/log_reader.h"

#include "base/clock.h"

#include <sys/mman.h>

/* A log that takes longer than this to fill a part can afford to fault its pages in. */
static const uint64_t SLOW_PART_NS = 100 * NS_PER_MS;

static uint64_t load(const uint64_t *shared)
{
    return __atomic_load_n(shared, __ATOMIC_ACQUIRE);
}

static uint64_t *word_at(const struct log_reader *reader, uint64_t position)
{
    return heap_log_part(reader->log, position, reader->capacity - 1) + position % HEAP_PART_WORDS;
}

uint64_t log_reader_head(const struct log_reader *reader)
{
    return load(&reader->log->head);
}

static bool is_claimed(const struct log_reader *reader)
{
    for (size_t i = 0; i < MIN(load(&reader->log->claim_count), (uint64_t)HEAP_LOG_CLAIMS); i++) {
        const uint64_t *const positions = reader->log->claims[i].positions;
        if (load(&positions[0]) == reader->position + 1 ||
            load(&positions[1]) == reader->position + 1)
            return true;
    }
    return false;
}

static uint8_t *place_of(const struct log_reader *reader, uint64_t position)
{
    return &reader->log->places[heap_log_part_of(position, reader->capacity - 1)];
}

/* To the first parts that no writer has reached. */
static void lend_warm_places(struct log_reader *reader)
{
    uint64_t position = MAX(log_reader_head(reader), reader->position);
    for (unsigned place = 1; place < HEAP_COLD_PLACE; place++)
        for (; !reader->is_lent[place] && position - reader->released < reader->capacity;
             position += HEAP_PART_WORDS)
            reader->is_lent[place] =
                __sync_bool_compare_and_swap(place_of(reader, position), 0, (uint8_t)place);
}

/* Freeing a part's pages also makes them zero. */
static void release(struct log_reader *reader)
{
    void *const part = word_at(reader, reader->released);
    const uint8_t place =
        __atomic_exchange_n(place_of(reader, reader->released), 0, __ATOMIC_SEQ_CST);
    const uint64_t now_ns = clock_now_ns();
    const bool is_warm = place < HEAP_COLD_PLACE,
               is_fast = now_ns - reader->released_at_ns < SLOW_PART_NS;
    if ((is_warm && is_fast) || madvise(part, HEAP_PART_SIZE, MADV_REMOVE) != 0)
        memset(part, 0, HEAP_PART_SIZE);
    if (is_warm)
        reader->is_lent[place] = false;
    reader->released += HEAP_PART_WORDS;
    reader->released_at_ns = now_ns;
    __atomic_store_n(&reader->log->granted, reader->released + reader->capacity, __ATOMIC_RELEASE);
    if (is_fast)
        lend_warm_places(reader);
}

static void copy_out(struct log_reader *reader, union heap_label label, struct log_record *out)
{
    const size_t count = label.words;
    vector_reserve(&reader->copy, count);
    uint64_t *const copy = reader->copy.items;
    const uint64_t *from = word_at(reader, reader->position);
    for (size_t i = 1; i < count; i++) {
        from = (reader->position + i) % HEAP_PART_WORDS ? from + 1
                                                        : word_at(reader, reader->position + i);
        copy[i] = load(from);
    }
    *out = (struct log_record){label, copy[1], copy + HEAP_RECORD_HEAD_WORDS,
                               count - HEAP_RECORD_HEAD_WORDS};
}

bool log_reader_next(struct log_reader *reader, uint64_t end, struct log_record *out)
{
    enum { LONGEST_GAP = 4 * HEAP_LARGEST_RECORD_WORDS }; /* of records that have no label yet */
    for (uint64_t gap = 0; reader->position < end;) {
        if (reader->position - reader->released >= HEAP_PART_WORDS)
            release(reader);
        union heap_label label = {.bits = load(word_at(reader, reader->position))};
        if (!label.is_whole) {
            if (!reader->ignores_claims && !reader->is_damaged && is_claimed(reader))
                return false;
            label.bits = load(word_at(reader, reader->position));
        }
        if (label.mark != HEAP_LABEL_MARK || label.words < HEAP_RECORD_HEAD_WORDS) {
            reader->is_damaged |= label.bits || ++gap > LONGEST_GAP;
            reader->position++;
            continue;
        }
        if (label.is_whole)
            copy_out(reader, label, out);
        reader->position += label.words;
        if (label.is_whole)
            return true;
    }
    return false;
}
