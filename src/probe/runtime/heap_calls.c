/* What the heap probes do beyond their fast paths.
 *
 * Where one allocator function calls or jumps to another, only the outer one counts, since it may
 * ask for more than it hands out. C++'s `new` is the exception: it may leave by a throw, and so
 * gives way to the inner call. The budget has no memory, so drawing on it twice adds no bias. */
#include "probe/runtime/heap_samples.h"

#include <linux/mman.h>

enum { DEEPEST_NESTING = 256 << 10 }; /* bytes of stack that an allocator may use */

/* As heap_probes.S leaves it. */
struct heap_call {
    uint64_t result, arguments[6], scratch[2], fp;
    uint64_t stub;
    union heap_function function; /* only on entry */
};

IN_RUNTIME void runtime_heap_on_entry(const struct heap_call *call);
IN_RUNTIME void runtime_heap_on_exit(const struct heap_call *call, uint64_t result);
IN_RUNTIME void runtime_heap_on_free(const struct heap_call *call);

INLINE uint64_t height_of(const struct heap_call *call)
{
    return (uintptr_t)&call->stub + HEAP_TO_RETURN_ADDRESS;
}

INLINE const uint64_t *return_slot(const struct heap_call *call)
{
    return (const uint64_t *)height_of(call);
}

INLINE uint64_t whole_pages(uint64_t size)
{
    return page_of(size + PAGE - 1);
}

/* For the records that end something. `count` says how many of the two words they have. */
INLINE bool send_release(const struct heap_area *area, enum heap_record_kind kind, uint64_t count,
                         uint64_t address, uint64_t size)
{
    struct log_writer writer;
    if (!log_begin(area, kind, count, &writer)) {
        shared_count(&area->log->lost_frees);
        return false;
    }
    if (count > 0)
        log_put(&writer, 0, address);
    if (count > 1)
        log_put(&writer, 1, size);
    log_end(&writer);
    return true;
}

/* The last eighth of the log is kept for frees, since a lost one would look like a leak. */
LOCAL bool send_block(const struct heap_area *area, const struct heap_call *call,
                      union heap_function function, uint64_t address, uint64_t size)
{
    const enum heap_record_kind kind = function.role == HEAP_MAPS     ? HEAP_RECORD_MAPPED
                                       : function.role == HEAP_REMAPS ? HEAP_RECORD_REMAPPED
                                                                      : HEAP_RECORD_ALLOCATED;
    const uint64_t stack =
        log_room(area) > area->mask / 8
            ? runtime_heap_send_stack(area, return_slot(call), call->fp, function.allocator)
            : 0;
    struct log_writer writer;
    if (!stack || !log_begin(area, kind, 3, &writer)) {
        shared_count(&area->log->lost_allocations);
        return false;
    }
    log_put(&writer, 0, address);
    log_put(&writer, 1, size);
    log_put(&writer, 2, stack);
    log_end(&writer);
    return true;
}

INLINE bool draw_on_budget(uint64_t size)
{
    const uint64_t budget = HEAP->budget;
    if (size < budget) {
        HEAP->budget = budget - size;
        return false;
    }
    uint64_t random = HEAP->random;
    HEAP->budget = heap_draw_budget(HEAP->every, &random);
    HEAP->random = random;
    return true;
}

INLINE bool is_nested(const struct heap_call *call, bool is_mapping)
{
    const uint64_t open = HEAP->open, open_return = HEAP->open_return, here = height_of(call);
    if (!open_return || open - here > DEEPEST_NESTING)
        return false;
    if (open_return <= HEAP_GIVES_WAY_PENDING)
        return is_mapping && open != here;
    return runtime_heap_read_word(open, here) == open_return;
}

LOCAL bool is_allocators_own(const struct heap_tables_head *head, uint64_t return_address)
{
    for (uint64_t i = 0; i < head->own_count && i < HEAP_MOST_OWN_RANGES; i++)
        if (return_address - head->own[i].start < head->own[i].size)
            return true;
    return false;
}

/* These two return whether the call's result is wanted. */
INLINE bool begin_allocation(const struct heap_area *area, const struct heap_call *call)
{
    const union heap_function function = call->function;
    const uint64_t *const arguments = call->arguments + function.takes_heap, first = arguments[0];
    uint64_t size = function.size_argument ? arguments[function.size_argument - 1] : 0;
    if (function.count_argument &&
        __builtin_mul_overflow(size, arguments[function.count_argument - 1], &size))
        size = UINT64_MAX;
    const bool is_sampled = function.result == HEAP_RETURNS_STRING || draw_on_budget(size);
    const bool is_releasing = function.resizes && samples_take(area->tables, first) &&
                              send_release(area, HEAP_RECORD_RELEASING, 2, first, 0);
    HEAP->first_argument = first;
    HEAP->size = size;
    HEAP->is_sampled = is_sampled;
    HEAP->is_releasing = is_releasing;
    return is_sampled || is_releasing;
}

LOCAL bool begin_mapping(const struct heap_area *area, const struct heap_call *call)
{
    const uint64_t *const arguments = call->arguments, flags = arguments[3];
    const bool is_remap = call->function.role == HEAP_REMAPS;
    if (is_allocators_own(&area->tables->head, *return_slot(call)))
        return false;
    HEAP->size = whole_pages(arguments[is_remap ? 2 : 1]);
    HEAP->is_sampled = is_remap || (flags & MAP_ANONYMOUS && (int)arguments[2] != PROT_NONE);
    HEAP->is_releasing =
        is_remap && arguments[1] && !(flags & MREMAP_DONTUNMAP) &&
        send_release(area, HEAP_RECORD_RELEASING, 2, arguments[0], whole_pages(arguments[1]));
    return is_remap ? HEAP->is_releasing : HEAP->is_sampled || flags & MAP_FIXED;
}

IN_RUNTIME void runtime_heap_on_entry(const struct heap_call *call)
{
    const union heap_function function = call->function;
    struct heap_area area;
    if (!heap_area_open(&area)) {
        HEAP->budget = UINT64_MAX;
        return;
    }
    if (function.role == HEAP_DISCARDS) {
        shared_count(&area.log->discards);
        return;
    }
    if (function.role == HEAP_UNMAPS) {
        if (call->arguments[0] % PAGE == 0)
            send_release(&area, HEAP_RECORD_UNMAPPED, 2, call->arguments[0],
                         whole_pages(call->arguments[1]));
        return;
    }
    const bool is_mapping = function.role == HEAP_MAPS || function.role == HEAP_REMAPS;
    if (is_nested(call, is_mapping))
        return;
    if (HEAP->pending_at && HEAP->open_return != HEAP_GIVES_WAY_PENDING)
        shared_count(&area.log->unseen_results);
    HEAP->pending_at = 0;
    HEAP->open = height_of(call);
    HEAP->open_return = *return_slot(call);
    const bool is_wanted = is_mapping ? begin_mapping(&area, call) : begin_allocation(&area, call);
    if (function.role == HEAP_MAY_THROW)
        HEAP->open_return = is_wanted ? HEAP_GIVES_WAY_PENDING : HEAP_GIVES_WAY;
    HEAP->function = function.bits;
    HEAP->pending_at = is_wanted ? height_of(call) : 0;
}

/* 0 if the call has failed. The argument may be a stale one, after a longjmp or a signal. */
INLINE uint64_t block_of(const struct heap_call *call, union heap_function function,
                         uint64_t result)
{
    const uint64_t first = HEAP->first_argument;
    if (function.result == HEAP_STORES_BLOCK)
        return (int)result ? 0 : runtime_heap_read_word(first, height_of(call));
    if (function.result == HEAP_RETURNS_SIZE)
        return result >= HEAP->size ? first : 0;
    return result;
}

INLINE void end_allocation(const struct heap_area *area, const struct heap_call *call,
                           union heap_function function, uint64_t result)
{
    const uint64_t block = block_of(call, function, result);
    uint64_t size = HEAP->size;
    if (HEAP->is_releasing) {
        const bool is_released = block || !size || function.frees_on_failure;
        send_release(area, is_released ? HEAP_RECORD_RELEASED : HEAP_RECORD_KEPT, 0, 0, 0);
        if (!is_released)
            samples_add(area->tables, HEAP->first_argument);
    }
    if (!block || !HEAP->is_sampled)
        return;
    if (function.result == HEAP_RETURNS_STRING) {
        for (size = 0; ((const volatile char *)block)[size++];)
            continue;
        if (!draw_on_budget(size))
            return;
    }
    if (send_block(area, call, function, block, size))
        samples_add(area->tables, block);
}

LOCAL void end_mapping(const struct heap_area *area, const struct heap_call *call,
                       union heap_function function, uint64_t result)
{
    const bool has_failed = result % PAGE != 0;
    if (HEAP->is_releasing)
        send_release(area, has_failed ? HEAP_RECORD_KEPT : HEAP_RECORD_RELEASED, 0, 0, 0);
    if (has_failed)
        return;
    if (HEAP->is_sampled)
        send_block(area, call, function, result, HEAP->size);
    else
        send_release(area, HEAP_RECORD_UNMAPPED, 2, result, HEAP->size);
}

/* The call stays open to the end, so that a signal's handler leaves all this alone. */
IN_RUNTIME void runtime_heap_on_exit(const struct heap_call *call, uint64_t result)
{
    const union heap_function function = {.bits = (uint32_t)HEAP->function};
    struct heap_area area;
    if (HEAP->pending_at != height_of(call))
        return;
    HEAP->open = height_of(call);
    HEAP->open_return = *return_slot(call);
    if (heap_area_open(&area)) {
        if (function.role == HEAP_MAPS || function.role == HEAP_REMAPS)
            end_mapping(&area, call, function, result);
        else
            end_allocation(&area, call, function, result);
    }
    HEAP->pending_at = 0;
    HEAP->open_return = 0;
}

IN_RUNTIME void runtime_heap_on_free(const struct heap_call *call)
{
    struct heap_area area;
    if (heap_area_open(&area) && samples_take(area.tables, call->arguments[0]))
        send_release(&area, HEAP_RECORD_FREED, 1, call->arguments[0], 0);
}
