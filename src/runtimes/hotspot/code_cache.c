/* A code heap is cut into segments, and its map has a byte for each: 0 where a block begins, 255
 * where none is, and otherwise how many segments to go back. */
#include "runtimes/hotspot/code_cache.h"

#include "base/clock.h"
#include "runtimes/hotspot/changes.h"

enum {
    WORD = 8,
    MOST_HEAPS = 8,
    FREE_SEGMENT = 255,
    MOST_MAP_READS = 256,
    SMALLEST_SEGMENT_SHIFT = 5,
    LARGEST_SEGMENT_SHIFT = 12,
    MOST_BYTES = 48 << 20,
    MOST_OWNERS = 1 << 18,
};

/* A method in use is not retired, freed and replaced within this time, unless a count says so. */
static const uint64_t SHORTEST_REPLACEMENT_NS = 4 * NS_PER_MS;
static const uint64_t JUST_RUN_NS = 100 * NS_PER_MS;

static void forget_blobs(struct jvm_code_cache *cache)
{
    map_for_each (entry, &cache->blobs)
        jvm_blob_destroy(entry->pointer);
    map_deinit(&cache->blobs);
    map_deinit(&cache->owners);
    cache->bytes = 0;
}

/* With an allowance for what is worked out later. */
static size_t bytes_of(const struct jvm_blob *blob)
{
    return sizeof *blob + 3 * blob->instructions.count + blob->scopes.count + blob->metadata.count +
           blob->null_checks.count + blob->records.count * sizeof *blob->records.items;
}

void jvm_code_cache_tidy(struct jvm_code_cache *cache)
{
    vector_for_each (blob, &cache->dropped) {
        cache->bytes -= bytes_of(*blob);
        jvm_blob_destroy(*blob);
    }
    cache->dropped.count = 0;
    if (cache->bytes > MOST_BYTES || cache->owners.count > MOST_OWNERS)
        forget_blobs(cache);
}

void jvm_code_cache_deinit(struct jvm_code_cache *cache)
{
    jvm_code_cache_tidy(cache);
    forget_blobs(cache);
    vector_deinit(&cache->dropped);
    vector_deinit(&cache->heaps);
}

bool jvm_code_cache_locate(struct jvm_code_cache *cache, const struct jvm *jvm)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t list = jvm_word(jvm, layout->at.heaps);
    const uint64_t count = jvm_u32(jvm, list + layout->list.length);
    const uint64_t items = jvm_word(jvm, list + layout->list.items);
    cache->heaps.count = 0;
    for (size_t i = 0; i < MIN(count, MOST_HEAPS); i++) {
        const uint64_t at = jvm_word(jvm, items + i * WORD);
        const struct jvm_code_heap heap = {
            jvm_word(jvm, at + layout->heap.memory + layout->heap.low),
            jvm_word(jvm, at + layout->heap.memory + layout->heap.high),
            jvm_word(jvm, at + layout->heap.segment_map + layout->heap.low),
            jvm_u32(jvm, at + layout->heap.segment_shift)};
        if (heap.start < heap.end && heap.segment_shift >= SMALLEST_SEGMENT_SHIFT &&
            heap.segment_shift <= LARGEST_SEGMENT_SHIFT)
            vector_push(&cache->heaps, heap);
    }
    return cache->heaps.count;
}

static const struct jvm_code_heap *heap_of(const struct jvm_code_cache *cache, uint64_t address)
{
    vector_for_each (heap, &cache->heaps)
        if (heap->start <= address && address < heap->end)
            return heap;
    return NULL;
}

bool jvm_code_cache_holds(const struct jvm_code_cache *cache, uint64_t address)
{
    return heap_of(cache, address);
}

/* The address of the blob in the block that holds `address`, or 0. */
static uint64_t search_map(const struct jvm *jvm, const struct jvm_code_heap *heap,
                           uint64_t address)
{
    uint64_t segment = (address - heap->start) >> heap->segment_shift;
    uint8_t map[1024];
    for (size_t reads = 0; reads < MOST_MAP_READS; reads++) {
        const uint64_t first = segment - MIN(segment, sizeof map - 1);
        if (!runtime_read(jvm->host, heap->segment_map + first, map, segment - first + 1))
            return 0;
        while (segment >= first) {
            const uint8_t back = map[segment - first];
            if (!back)
                return heap->start + (segment << heap->segment_shift) + jvm->layout.heap.block_size;
            if (back == FREE_SEGMENT || back > segment)
                return 0;
            segment -= back;
        }
    }
    return 0;
}

static bool is_unchanged(const struct jvm *jvm, struct jvm_blob *blob)
{
    const uint64_t now_ns = clock_now_ns();
    struct jvm_blob_identity found;
    const enum jvm_block_state state = jvm_blob_identify(jvm, blob->address, &found);
    const bool is_method = jvm_blob_is_method(blob);
    /* The last samples of a process are read when it has gone. */
    if (state != BLOCK_UNREADABLE &&
        (found.name != blob->identity.name || found.size != blob->identity.size ||
         (is_method && found.compilation != blob->identity.compilation)))
        return false;
    blob->checked_ns = now_ns;
    blob->was_in_use = !is_method || state == BLOCK_IN_USE;
    return true;
}

static bool needs_check(const struct jvm *jvm, const struct jvm_blob *blob)
{
    if (blob->checked_ns >= jvm->sample_ns || blob->kind == BLOB_INTERPRETER ||
        blob->kind == BLOB_ROUTINES)
        return false;
    return !blob->was_in_use || jvm->sample_ns - blob->checked_ns > SHORTEST_REPLACEMENT_NS ||
           jvm_last_freeing_ns(jvm) > blob->checked_ns;
}

static struct jvm_blob *known_blob(struct jvm_code_cache *cache, const struct jvm *jvm,
                                   uint64_t address)
{
    struct jvm_blob *const blob = map_pointer(&cache->blobs, address);
    if (!blob || !needs_check(jvm, blob) || is_unchanged(jvm, blob))
        return blob;
    if (blob->checked_ns + JUST_RUN_NS > jvm->sample_ns)
        cache->reused_ns = clock_now_ns();
    map_remove(&cache->blobs, address);
    vector_push(&cache->dropped, blob);
    return NULL;
}

static struct jvm_blob *new_blob(struct jvm_code_cache *cache, struct jvm *jvm, uint64_t address)
{
    struct jvm_blob *const blob =
        cache->bytes > 2 * (size_t)MOST_BYTES ? NULL : jvm_blob_read(jvm, address);
    if (!blob)
        return NULL;
    if (!is_unchanged(jvm, blob)) { /* while it was being read */
        jvm_blob_destroy(blob);
        return NULL;
    }
    blob->first_read_ns = blob->checked_ns;
    if (jvm_blob_is_method(blob) && !jvm->is_still)
        jvm_count_changes(jvm);
    cache->bytes += bytes_of(blob);
    return map_insert(&cache->blobs, address)->pointer = blob;
}

struct jvm_blob *jvm_code_cache_find(struct jvm_code_cache *cache, struct jvm *jvm,
                                     uint64_t address)
{
    const struct jvm_code_heap *const heap = heap_of(cache, address);
    if (!heap)
        return NULL;
    const uint64_t piece = address >> SMALLEST_SEGMENT_SHIFT;
    const struct map_entry *const owner = map_find(&cache->owners, piece);
    struct jvm_blob *blob = owner ? known_blob(cache, jvm, owner->value) : NULL;
    if (blob && address - blob->code < blob->code_size)
        return blob;
    const uint64_t start = search_map(jvm, heap, address);
    if (!start || start == MAP_NO_KEY)
        return NULL;
    blob = known_blob(cache, jvm, start) ?: new_blob(cache, jvm, start);
    if (!blob || address - blob->code >= blob->code_size)
        return NULL;
    map_insert(&cache->owners, piece)->value = start;
    return blob;
}

bool jvm_code_cache_doubts(const struct jvm_code_cache *cache, const struct jvm *jvm,
                           const struct jvm_blob *blob)
{
    if (jvm->is_still || blob->first_read_ns <= jvm->sample_ns)
        return false;
    if (jvm_last_freeing_ns(jvm) > jvm->sample_ns)
        return true;
    return !jvm_counts_freeing(jvm) && (cache->reused_ns > jvm->sample_ns ||
                                        blob->first_read_ns > jvm->sample_ns + JUST_RUN_NS);
}
