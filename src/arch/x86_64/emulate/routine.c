#include "arch/x86_64/emulate/routine.h"

#include "base/hash.h"

enum {
    LARGEST_FUNCTION = 256 * 1024, /* bytes; of a larger one, only windows are decoded */
    MOST_CACHED_OPERATIONS = 200000,
    MOST_WINDOWS = 32,
    WINDOW_BEFORE = 128,
    WINDOW_AFTER = 256,
    SMALLEST_PAGE = 4096,
};

static int by_target(const void *left, const void *right)
{
    const struct routine_jump *const a = left, *const b = right;
    return COMPARE(a->target, b->target) ?: COMPARE(a->from, b->from);
}

/* Compilers put rare paths after the `ret`, from where they jump back. Those are not loops. */
static void list_jumps(struct routine *routine)
{
    uint64_t last_return = 0;
    vector_for_each (operation, &routine->operations) {
        if (operation->opcode == OP_RETURN)
            last_return = operation->address;
        if (operation->opcode != OP_JUMP && operation->opcode != OP_JUMP_IF)
            continue;
        const uint64_t target =
            operation_is_direct(operation) ? operation->constant : COMPUTED_TARGET;
        vector_push(&routine->jumps, {target, (uint32_t)(operation - routine->operations.items),
                                      target <= operation->address && target > last_return});
    }
    vector_sort(&routine->jumps, by_target);
}

static struct routine *routine_create(const struct code_span *span)
{
    struct routine *const routine = memory_zeroed(1, sizeof *routine);
    routine->span = *span;
    for (size_t at = 0; at < span->size; at += vector_last(&routine->operations).length) {
        struct operation operation;
        if (!operation_decode(span->bytes + at, span->size - at, span->start + at, &operation))
            break;
        vector_push(&routine->operations, operation);
    }
    list_jumps(routine);
    return routine;
}

static void routine_destroy(struct routine *routine)
{
    vector_deinit(&routine->operations);
    vector_deinit(&routine->jumps);
    free(routine);
}

static int by_address(const void *key, const void *item)
{
    return COMPARE(*(const uint64_t *)key, ((const struct operation *)item)->address);
}

static struct code_place place_in(const struct routine *routine, uint64_t address)
{
    if (!routine || address - routine->span.start >= routine->span.size ||
        !routine->operations.count)
        return (struct code_place){0};
    const struct operation *const operation =
        bsearch(&address, routine->operations.items, routine->operations.count, sizeof *operation,
                by_address);
    return (struct code_place){operation ? routine : NULL, operation};
}

static const struct routine *function_at(struct routine_cache *cache,
                                         const struct code_source *source, uint64_t address)
{
    struct code_span span;
    if (!source->function_at(source->context, address, &span) || span.size > LARGEST_FUNCTION)
        return NULL;
    struct map_entry *const entry =
        map_insert(&cache->functions, hash_combine((uintptr_t)span.bytes, span.start) >> 1);
    struct routine *routine = entry->pointer;
    if (!routine) {
        entry->pointer = routine = routine_create(&span);
        cache->operation_count += routine->operations.count;
    }
    return routine->span.bytes == span.bytes ? routine : NULL;
}

static bool decodes_up_to(const uint8_t *bytes, size_t distance)
{
    struct operation operation;
    size_t at = 0;
    while (at < distance && operation_decode(bytes + at, distance - at, 0, &operation))
        at += operation.length;
    return at == distance;
}

/* Decoding from a wrong place falls into step within a few instructions, so the earliest start
 * that leads to `address` is taken. */
static const struct routine *window_at(struct routine_cache *cache,
                                       const struct code_source *source, uint64_t address)
{
    if (cache->windows.count == MOST_WINDOWS)
        return NULL;
    uint8_t bytes[WINDOW_BEFORE + WINDOW_AFTER];
    size_t before = WINDOW_BEFORE;
    size_t size = source->read(source->context, address - before, bytes, sizeof bytes);
    if (!size && address % SMALLEST_PAGE < before) {
        before = address % SMALLEST_PAGE;
        size = source->read(source->context, address - before, bytes, sizeof bytes);
    }
    if (size <= before)
        return NULL;
    size_t skipped = 0;
    while (!decodes_up_to(bytes + skipped, before - skipped))
        skipped++;
    struct routine *const routine = routine_create(
        &(struct code_span){address - before + skipped, bytes + skipped, size - skipped});
    routine->span.bytes = NULL;
    vector_push(&cache->windows, routine);
    return routine;
}

struct code_place routine_cache_find(struct routine_cache *cache, const struct code_source *source,
                                     const struct routine *near, uint64_t address)
{
    struct code_place place = place_in(near, address);
    if (!place.operation)
        place = place_in(function_at(cache, source, address), address);
    for (size_t i = 0; !place.operation && i < cache->windows.count; i++)
        place = place_in(cache->windows.items[i], address);
    return place.operation ? place : place_in(window_at(cache, source, address), address);
}

static void drop_functions(struct routine_cache *cache)
{
    map_for_each (entry, &cache->functions)
        routine_destroy(entry->pointer);
    map_deinit(&cache->functions);
    cache->functions = (struct map){0};
    cache->operation_count = 0;
}

void routine_cache_trim(struct routine_cache *cache)
{
    vector_for_each (window, &cache->windows)
        routine_destroy(*window);
    cache->windows.count = 0;
    if (cache->operation_count > MOST_CACHED_OPERATIONS)
        drop_functions(cache);
}

void routine_cache_deinit(struct routine_cache *cache)
{
    routine_cache_trim(cache);
    drop_functions(cache);
    vector_deinit(&cache->windows);
}

size_t routine_jumps_to(const struct routine *routine, uint64_t address,
                        const struct routine_jump **out)
{
    size_t first = 0, end = routine->jumps.count;
    while (first < end) {
        const size_t middle = first + (end - first) / 2;
        if (routine->jumps.items[middle].target < address)
            first = middle + 1;
        else
            end = middle;
    }
    while (end < routine->jumps.count && routine->jumps.items[end].target == address)
        end++;
    *out = end > first ? &routine->jumps.items[first] : NULL;
    return end - first;
}

static bool runs_on(const struct operation *operation)
{
    return operation->opcode != OP_JUMP && operation->opcode != OP_RETURN &&
           operation->opcode != OP_TRAP;
}

const struct operation *routine_previous(const struct routine *routine,
                                         const struct operation *operation)
{
    /* Padding after a jump is never run, so it runs into nothing. */
    for (const struct operation *at = operation; at > routine->operations.items && runs_on(at - 1);
         at--) {
        const struct routine_jump *jumps = NULL;
        if (at[-1].opcode != OP_NOP || at - 1 == routine->operations.items ||
            routine_jumps_to(routine, at[-1].address, &jumps))
            return operation - 1;
    }
    return NULL;
}
