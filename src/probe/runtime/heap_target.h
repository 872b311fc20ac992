/* What the heap probes' files in the target share. */
#pragma once

#include "probe/runtime/heap.h"
#include "probe/runtime/heap_log.h"
#include "probe/runtime/in_target.h"

#include <asm/errno.h>
#include <asm/unistd.h>
#include <linux/futex.h>

#define HEAP IN_BLOCK(struct heap_thread, BLOCK_HEAP)
#define LOCAL static __attribute__((section("profkit_runtime")))

enum { WORD = sizeof(uint64_t), PAGE = 4096, FETCH_AHEAD = 1024 };

/* Read once for each probe, as the block may be wiped under it. */
struct heap_area {
    struct heap_tables *tables;
    struct heap_log *log;
    uint64_t mask;
};

INLINE bool heap_area_open(struct heap_area *area)
{
    const uint64_t address = HEAP->area;
    area->tables = (struct heap_tables *)address;
    area->log = (struct heap_log *)(address + HEAP_TABLES_SIZE);
    area->mask = HEAP->log_mask;
    return address && area->mask &&
           __atomic_load_n(&area->log->tracer, __ATOMIC_RELAXED) & FUTEX_TID_MASK;
}

INLINE uint64_t shared_load(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

#define shared_store(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
#define shared_count(word) __atomic_fetch_add(word, 1, __ATOMIC_RELAXED)

INLINE uint64_t page_of(uint64_t address)
{
    return address & -(uint64_t)PAGE;
}

/* The kernel reads the set of signals before it finds that nothing is asked of it. */
INLINE bool is_page_readable(uint64_t page)
{
    register uint64_t set_size __asm__("r10") = WORD;
    int64_t result = __NR_rt_sigprocmask;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(-1L), "S"(page), "d"(0L), "r"(set_size)
                     : "rcx", "r11", "memory");
    return result == -EINVAL;
}

/* `checked` is the latest page that was found readable, or 1. */
INLINE bool is_readable(uint64_t address, uint64_t *checked)
{
    if (page_of(address) != *checked && !is_page_readable(page_of(address)))
        return false;
    *checked = page_of(address);
    return true;
}

/* A record that is being written. */
struct log_writer {
    uint64_t *words, *next_part;
    uint64_t before_next_part; /* words */
    uint64_t *claim;
    union heap_label label;
    bool is_outermost;
};

INLINE uint64_t log_room(const struct heap_area *area)
{
    const uint64_t granted = shared_load(&area->log->granted), head = shared_load(&area->log->head);
    return granted > head ? granted - head : 0;
}

INLINE void log_store(const struct log_writer *writer, uint64_t index, uint64_t value)
{
    shared_store(__builtin_expect(index < writer->before_next_part, 1)
                     ? writer->words + index
                     : writer->next_part + (index - writer->before_next_part),
                 value);
}

INLINE void log_put(const struct log_writer *writer, uint64_t index, uint64_t value)
{
    log_store(writer, HEAP_RECORD_HEAD_WORDS + index, value);
}

INLINE void log_let_go(const struct log_writer *writer)
{
    shared_store(writer->claim, 0);
    if (writer->is_outermost)
        HEAP->writer = 0;
}

/* Takes the room for a record with `count` words after its head. */
INLINE bool log_begin(const struct heap_area *area, enum heap_record_kind kind, uint64_t count,
                      struct log_writer *out)
{
    struct heap_log *const log = area->log;
    const uint64_t words = HEAP_RECORD_HEAD_WORDS + count, ticks = runtime_ticks();
    const uint64_t claim = HEAP->claim;
    uint64_t here;
    __asm__("mov %%rsp, %0" : "=r"(here));
    /* A writer that is not above this one has been left by a longjmp. */
    out->is_outermost = HEAP->writer <= here;
    if (out->is_outermost)
        HEAP->writer = here;
    out->claim = &log->claims[claim < HEAP_LOG_CLAIMS ? claim : 0].positions[!out->is_outermost];
    uint64_t position = shared_load(&log->head);
    do {
        if (position + words > shared_load(&log->granted)) {
            log_let_go(out);
            return false;
        }
        shared_store(out->claim, position + 1);
    } while (!__atomic_compare_exchange_n(&log->head, &position, position + words, false,
                                          __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
    out->words = heap_log_part(log, position, area->mask) + position % HEAP_PART_WORDS;
    out->before_next_part = HEAP_PART_WORDS - position % HEAP_PART_WORDS;
    out->next_part =
        words > out->before_next_part ? heap_log_part(log, position + words, area->mask) : NULL;
    /* The reader has had these lines in its cache, so they take long to get back. */
    __asm__("prefetchw %c1(%0)" : : "r"(out->words), "i"(FETCH_AHEAD));
    out->label = (union heap_label){{words & HEAP_LARGEST_RECORD_WORDS, kind & 0x7f, false,
                                     HEAP->tid & 0xffffff, HEAP_LABEL_MARK}};
    shared_store(out->words, out->label.bits);
    log_store(out, 1, ticks);
    return true;
}

INLINE void log_end(struct log_writer *writer)
{
    writer->label.is_whole = true;
    shared_store(writer->words, writer->label.bits);
    log_let_go(writer);
}

/* Makes sure that profkit knows the stack whose innermost return address is at `slot`. Returns its
 * hash, or 0 if there was no room. */
IN_RUNTIME uint64_t runtime_heap_send_stack(const struct heap_area *area, const uint64_t *slot,
                                            uint64_t fp, unsigned allocator);
/* The word at any address, or 0 if it cannot be read. `here` is on the stack in use. */
IN_RUNTIME uint64_t runtime_heap_read_word(uint64_t address, uint64_t here);
