/* Feeds any bytes to the heap probes' readers, for a unit test and a fuzzer. */
#pragma once

#include "probe/heap/log_stream.h"
#include "probe/runtime/heap.h"

#include <sys/mman.h>

enum { CHECKED_LOG_WORDS = 16 * HEAP_PART_WORDS, CHECKED_TID = 1 };
static const size_t CHECKED_LOG_SIZE = HEAP_LOG_WORDS_OFFSET + CHECKED_LOG_WORDS * sizeof(uint64_t);

static inline struct log_reader checked_log_open(void)
{
    return (struct log_reader){mmap(NULL, CHECKED_LOG_SIZE, PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                               CHECKED_LOG_WORDS};
}

static inline void checked_log_close(struct log_reader *reader)
{
    munmap(reader->log, CHECKED_LOG_SIZE);
    vector_deinit(&reader->copy);
}

static inline void checked_log_append(struct heap_log *log, uint64_t word)
{
    heap_log_part(log, log->head, CHECKED_LOG_WORDS - 1)[log->head % HEAP_PART_WORDS] = word;
    log->head++;
}

/* `events` has a letter for each of the first blocks and frees. */
struct heap_tally {
    uint32_t stacks;
    char events[64];
    size_t event_count;
    bool is_wrong;
};

static inline void tally_event(struct heap_tally *tally, char event)
{
    if (tally->event_count + 1 < sizeof tally->events)
        tally->events[tally->event_count++] = event;
}

static inline uint32_t tally_stack(void *context, void *process, const struct heap_stack *stack)
{
    (void)process;
    struct heap_tally *const tally = context;
    tally->is_wrong |=
        !stack->count || stack->returns[stack->count - 1] != stack->registers.value[REGISTER_PC];
    if (stack->rest_size)
        (void)*(const volatile uint8_t *)&stack->rest[stack->rest_size - 1];
    return ++tally->stacks;
}

static inline void tally_block(void *context, void *process, const struct heap_block *block)
{
    (void)process;
    struct heap_tally *const tally = context;
    tally->is_wrong |= !block->stack || block->stack > tally->stacks ||
                       block->address + block->size < block->address;
    tally_event(tally, 'a');
}

static inline void tally_free(void *context, void *process, uint64_t address, uint64_t time_ns)
{
    (void)process, (void)time_ns;
    ((struct heap_tally *)context)->is_wrong |= address == MAP_NO_KEY;
    tally_event(context, 'f');
}

static inline bool tally_unmap(void *context, void *process, uint64_t address, uint64_t size,
                               uint64_t time_ns)
{
    (void)process, (void)time_ns;
    ((struct heap_tally *)context)->is_wrong |= address + size < address;
    return true;
}

/* As the records of two threads. False if the consumer was told something impossible. */
static inline bool heap_log_check(const uint8_t *bytes, size_t size, struct heap_tally *tally)
{
    struct log_reader reader = checked_log_open();
    for (uint64_t word; size >= sizeof word; bytes += sizeof word, size -= sizeof word)
        checked_log_append(reader.log, *(uint64_t *)memcpy(&word, bytes, sizeof word));
    const struct heap_consumer consumer = {tally,
                                           .name_stack = tally_stack,
                                           .allocated = tally_block,
                                           .freed = tally_free,
                                           .mapped = tally_block,
                                           .unmapped = tally_unmap};
    struct stream_totals totals = {0};
    struct log_stream stream = {&consumer, &totals};
    log_stream_add_thread(&stream, CHECKED_TID, NULL);
    log_stream_add_thread(&stream, CHECKED_TID + 1, NULL);
    const uint64_t end = log_reader_head(&reader);
    for (struct log_record record; log_reader_next(&reader, end, &record);)
        log_stream_add(&stream, &record, 0);
    tally->is_wrong |= reader.position < end;
    log_stream_deinit(&stream);
    checked_log_close(&reader);
    return !tally->is_wrong;
}

/* Takes the bytes for an index and the records that it leads to. It must not fault. */
static inline void heap_rules_check(const uint8_t *bytes, size_t size)
{
    static struct heap_tables tables = {.head.module_count = 1};
    const uint64_t base = (uintptr_t)bytes;
    tables.modules[0] = (struct heap_module){1, base, base, size / 64, {base, 1 << 16}};
    for (uint64_t offset = 1; offset < 1 << 16; offset *= 7)
        runtime_heap_find_rule(&tables, base + offset);
}
