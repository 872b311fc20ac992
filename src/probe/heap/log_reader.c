#include "probe/heap/log_reader.h"

#include <sys/mman.h>

enum { WORD = sizeof(uint64_t), PART_WORDS = (1 << 20) / WORD };

static uint64_t load(const uint64_t *shared)
{
    return __atomic_load_n(shared, __ATOMIC_ACQUIRE);
}

static uint64_t *word_at(const struct log_reader *reader, uint64_t position)
{
    return (uint64_t *)((char *)reader->log + HEAP_LOG_WORDS_OFFSET) +
           (position & (reader->capacity - 1));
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

/* Freeing the pages also makes them zero for the next round. */
static void release(struct log_reader *reader)
{
    void *const part = word_at(reader, reader->released);
    if (madvise(part, (size_t)PART_WORDS * WORD, MADV_REMOVE) != 0)
        memset(part, 0, (size_t)PART_WORDS * WORD);
    reader->released += PART_WORDS;
    __atomic_store_n(&reader->log->granted, reader->released + reader->capacity, __ATOMIC_RELEASE);
}

static void copy_out(struct log_reader *reader, union heap_label label, struct log_record *out)
{
    const size_t count = label.words - (size_t)HEAP_RECORD_HEAD_WORDS;
    vector_reserve(&reader->copy, count);
    for (size_t i = 0; i < count; i++)
        reader->copy.items[i] =
            load(word_at(reader, reader->position + HEAP_RECORD_HEAD_WORDS + i));
    *out = (struct log_record){label, load(word_at(reader, reader->position + 1)),
                               reader->copy.items, count};
}

bool log_reader_next(struct log_reader *reader, uint64_t end, struct log_record *out)
{
    enum { LONGEST_GAP = 4 * HEAP_LARGEST_RECORD_WORDS }; /* of records that have no label yet */
    for (uint64_t gap = 0; reader->position < end;) {
        if (reader->position - reader->released >= PART_WORDS)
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
