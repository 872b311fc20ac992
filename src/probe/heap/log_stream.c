#include "probe/heap/log_stream.h"

#include "probe/runtime/heap.h"

enum { WORD = sizeof(uint64_t) };

struct stream_thread {
    pid_t tid;
    void *process;
    uint64_t stack_hash; /* of its latest stack */
    uint32_t stack;
    struct heap_range releasing; /* while it is in `resizing`; the size is 0 for a block */
    bool had_mapping;            /* the consumer knew of what its latest mremap gave up */
};

void log_stream_add_thread(struct log_stream *stream, pid_t tid, void *process)
{
    log_stream_remove_thread(stream, tid);
    struct stream_thread *const thread = memory_zeroed(1, sizeof *thread);
    *thread = (struct stream_thread){tid, process};
    map_insert(&stream->threads, (uint64_t)tid)->pointer = thread;
}

/* Returns whether it was resizing. */
static bool stop_resizing(struct log_stream *stream, const struct stream_thread *thread)
{
    vector_for_each (other, &stream->resizing) {
        if (*other == thread) {
            *other = stream->resizing.items[--stream->resizing.count];
            return true;
        }
    }
    return false;
}

void log_stream_remove_thread(struct log_stream *stream, pid_t tid)
{
    struct stream_thread *const thread = map_pointer(&stream->threads, (uint64_t)tid);
    if (!thread)
        return;
    stop_resizing(stream, thread);
    map_remove(&stream->threads, (uint64_t)tid);
    stream->latest = NULL;
    free(thread);
}

static void finish_release(struct log_stream *stream, struct stream_thread *thread,
                           uint64_t time_ns)
{
    const struct heap_consumer *const consumer = stream->consumer;
    const struct heap_range range = thread->releasing;
    if (!stop_resizing(stream, thread))
        return;
    if (range.size)
        thread->had_mapping = consumer->unmapped(consumer->context, thread->process, range.start,
                                                 range.size, time_ns);
    else
        consumer->freed(consumer->context, thread->process, range.start, time_ns);
}

/* Whoever is given an address shows that the realloc or mremap which had it has succeeded. */
static void finish_releases_of(struct log_stream *stream, const void *process,
                               struct heap_range taken, uint64_t time_ns)
{
    for (size_t i = stream->resizing.count; i--;) {
        struct stream_thread *const thread = stream->resizing.items[i];
        const struct heap_range range = thread->releasing;
        const bool is_met =
            taken.size && range.size
                ? taken.start - range.start < range.size || range.start - taken.start < taken.size
                : !taken.size && !range.size && taken.start == range.start;
        if (is_met && thread->process == process)
            finish_release(stream, thread, time_ns);
    }
}

static bool add_stack(struct log_stream *stream, struct stream_thread *thread,
                      const struct log_record *record)
{
    const size_t fields = sizeof(struct heap_stack_record) / WORD;
    const struct heap_stack_record *const sent = (const struct heap_stack_record *)record->words;
    if (record->count < fields || !sent->shape.count || sent->shape.count > record->count - fields)
        return false;
    const size_t count = sent->shape.count;
    const uint64_t key = sent->hash >> 1;
    const struct map_entry *const known = map_find(&stream->stacks, key);
    struct heap_stack stack = {sent->returns, count, sent->shape.is_whole,
                               .rest = (const uint8_t *)(sent->returns + count),
                               .rest_size = (record->count - fields - count) * WORD};
    registers_set(&stack.registers, REGISTER_PC, sent->returns[count - 1]);
    registers_set(&stack.registers, REGISTER_SP, sent->sp);
    registers_set(&stack.registers, REGISTER_FP, sent->fp);
    thread->stack_hash = sent->hash;
    thread->stack =
        known ? (uint32_t)known->value
              : stream->consumer->name_stack(stream->consumer->context, thread->process, &stack);
    if (sent->shape.is_remembered)
        map_insert(&stream->stacks, key)->value = thread->stack;
    stream->allocators |= UINT64_C(1) << sent->shape.allocator % MOST_ALLOCATORS;
    return true;
}

static bool find_stack(const struct log_stream *stream, struct stream_thread *thread, uint64_t hash)
{
    if (hash == thread->stack_hash)
        return hash != 0;
    const struct map_entry *const known = map_find(&stream->stacks, hash >> 1);
    if (known) {
        thread->stack_hash = hash;
        thread->stack = (uint32_t)known->value;
    }
    return known;
}

static bool is_range(uint64_t address, uint64_t size)
{
    return address < INT64_MAX && size < INT64_MAX - address;
}

static bool add_block(struct log_stream *stream, struct stream_thread *thread,
                      const struct log_record *record, uint64_t time_ns)
{
    const struct heap_consumer *const consumer = stream->consumer;
    const uint64_t *const words = record->words;
    if (record->count != 3 || !is_range(words[0], words[1]) ||
        !find_stack(stream, thread, words[2]))
        return false;
    const struct heap_block block = {words[0], words[1], thread->stack, thread->tid, time_ns};
    const bool is_mapping = record->label.kind != HEAP_RECORD_ALLOCATED;
    finish_releases_of(stream, thread->process,
                       (struct heap_range){block.address, is_mapping ? block.size : 0}, time_ns);
    if (!is_mapping) {
        consumer->allocated(consumer->context, thread->process, &block);
        return true;
    }
    consumer->unmapped(consumer->context, thread->process, block.address, block.size, time_ns);
    if (record->label.kind == HEAP_RECORD_MAPPED || thread->had_mapping)
        consumer->mapped(consumer->context, thread->process, &block);
    return true;
}

/* The program may pass anything to free or munmap, so an impossible address is no damage. */
static bool add_release(struct log_stream *stream, struct stream_thread *thread,
                        const struct log_record *record, uint64_t time_ns)
{
    const struct heap_consumer *const consumer = stream->consumer;
    const enum heap_record_kind kind = record->label.kind;
    if (record->count != (kind == HEAP_RECORD_FREED ? 1 : 2))
        return false;
    const struct heap_range range = {record->words[0], record->count > 1 ? record->words[1] : 0};
    if (!is_range(range.start, range.size))
        return true;
    if (kind == HEAP_RECORD_FREED) {
        consumer->freed(consumer->context, thread->process, range.start, time_ns);
    } else if (kind == HEAP_RECORD_RELEASING) {
        stop_resizing(stream, thread);
        thread->releasing = range;
        thread->had_mapping = false;
        vector_push(&stream->resizing, thread);
    } else if (range.size) {
        consumer->unmapped(consumer->context, thread->process, range.start, range.size, time_ns);
    }
    return true;
}

static bool add(struct log_stream *stream, struct stream_thread *thread,
                const struct log_record *record, uint64_t time_ns)
{
    switch ((enum heap_record_kind)record->label.kind) {
    case HEAP_RECORD_STACK:
        return add_stack(stream, thread, record);
    case HEAP_RECORD_ALLOCATED:
    case HEAP_RECORD_MAPPED:
    case HEAP_RECORD_REMAPPED:
        return add_block(stream, thread, record, time_ns);
    case HEAP_RECORD_FREED:
    case HEAP_RECORD_UNMAPPED:
    case HEAP_RECORD_RELEASING:
        return add_release(stream, thread, record, time_ns);
    case HEAP_RECORD_RELEASED:
        finish_release(stream, thread, time_ns);
        return true;
    case HEAP_RECORD_KEPT:
        stop_resizing(stream, thread);
        return true;
    }
    return false;
}

void log_stream_add(struct log_stream *stream, const struct log_record *record, uint64_t time_ns)
{
    if (!stream->latest || stream->latest->tid != (pid_t)record->label.tid)
        stream->latest = map_pointer(&stream->threads, record->label.tid);
    if (stream->latest && !add(stream, stream->latest, record, time_ns))
        stream->totals->saw_damage = true;
}

void log_stream_deinit(struct log_stream *stream)
{
    map_for_each (entry, &stream->threads)
        free(entry->pointer);
    map_deinit(&stream->threads);
    map_deinit(&stream->stacks);
    vector_deinit(&stream->resizing);
}
