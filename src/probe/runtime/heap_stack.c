/* Follows the thread's own frames, and sends each distinct stack once. A copy of the stack for each
 * block would come faster than profkit can unwind it. */
#include "probe/runtime/heap_target.h"

#define RETURNS IN_BLOCK(uint64_t, BLOCK_HEAP_RETURNS)

enum {
    LARGEST_GROWTH = 8 << 20, /* of the stack between two samples; more is another stack */
    TOP_DOUBT = 512,          /* by which the top that profkit gave may lie above the stack */
    LARGEST_REST = 256 << 10,
    LARGEST_FOREIGN_REST = 32 << 10, /* of a stack whose end is not known */
    REST_AT_BASE = 2 * WORD,
    /* A rest may differ each time, so these bound what is hashed and what profkit keeps. */
    LARGEST_REMEMBERED_REST = 16 << 10,
    MOST_REMEMBERED_RESTS = 1 << 16,
};

_Static_assert(HEAP_MOST_RETURNS + LARGEST_REST / WORD + 16 < HEAP_LARGEST_RECORD_WORDS,
               "any stack fits in a record");

struct walk {
    uint64_t sp, fp; /* on return to the latest frame */
    uint64_t count, hash;
    enum heap_rule_kind end;
};

INLINE uint64_t mix(uint64_t hash, uint64_t word)
{
    const __uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15;
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) + 1;
}

/* A stack pointer is on the thread's own stack if every page between the two is mapped. */
LOCAL __attribute__((noinline)) void extend_own_stack(uint64_t sp)
{
    const uint64_t low = HEAP->stack_low, top = HEAP->stack_top;
    if (sp >= low || sp < HEAP->stack_floor || low - sp > LARGEST_GROWTH)
        return;
    uint64_t page = page_of(sp) + PAGE;
    while (page < low && is_page_readable(page))
        page += PAGE;
    if (page < low && (low != top || top - page > TOP_DOUBT)) {
        HEAP->stack_floor = page;
        return;
    }
    if (page < low)
        HEAP->stack_top = page;
    HEAP->stack_low = page_of(sp);
}

IN_RUNTIME uint64_t runtime_heap_read_word(uint64_t address, uint64_t here)
{
    uint64_t checked = page_of(here);
    if (page_of(address) != checked && here < HEAP->stack_low)
        extend_own_stack(here);
    const uint64_t last = address + WORD - 1;
    const bool is_own =
        here >= HEAP->stack_low && address >= here && last >= here && last < HEAP->stack_top;
    return is_own || (is_readable(address, &checked) && is_readable(last, &checked))
               ? *(const volatile uint64_t *)address
               : 0;
}

/* An entry is one word, so that threads need no lock: the rule, below those bits of the address
 * that its place does not tell. */
INLINE union heap_rule rule_for(struct heap_tables *tables, uint64_t return_address)
{
    const uint64_t tag = return_address >> HEAP_RULE_BITS;
    uint64_t *const pair = tables->rules[(return_address ^ tag) % (1 << HEAP_RULE_BITS)];
    const uint64_t first = shared_load(&pair[0]);
    if (__builtin_expect(first >> 32 == tag, 1))
        return (union heap_rule){.bits = (uint32_t)first};
    const uint64_t second = shared_load(&pair[1]);
    if (second >> 32 == tag)
        return (union heap_rule){.bits = (uint32_t)second};
    const union heap_rule rule = runtime_heap_find_rule(tables, return_address);
    if (rule.kind != RULE_NO_MODULE && !(tag >> 32)) {
        shared_store(&pair[1], first);
        shared_store(&pair[0], tag << 32 | rule.bits);
    }
    return rule;
}

INLINE struct walk walk_stack(struct heap_tables *tables, const uint64_t *slot, uint64_t fp)
{
    struct walk walk = {(uintptr_t)(slot + 1), fp, 0, shared_load(&tables->head.salt)};
    if (walk.sp < HEAP->stack_low)
        extend_own_stack(walk.sp);
    const uint64_t own_end = walk.sp >= HEAP->stack_low ? HEAP->stack_top : 0;
    uint64_t checked = page_of((uintptr_t)slot);
    for (uint64_t return_address = *slot;;) {
        RETURNS[walk.count++] = return_address;
        walk.hash = mix(walk.hash, return_address);
        const union heap_rule rule = rule_for(tables, return_address);
        walk.end = rule.kind;
        const uint64_t end =
            (rule.kind == RULE_FROM_FP ? walk.fp : walk.sp) + (uint64_t)rule.words * WORD;
        const uint64_t lowest = end - (uint64_t)(rule.saved_fp ?: 1) * WORD;
        if ((rule.kind != RULE_FROM_SP && rule.kind != RULE_FROM_FP) || lowest < walk.sp ||
            lowest >= end || end % WORD || walk.count == HEAP_MOST_RETURNS ||
            (end > own_end && !(is_readable(lowest, &checked) && is_readable(end - 1, &checked))))
            return walk;
        return_address = *(const volatile uint64_t *)(end - WORD);
        if (!return_address)
            return walk;
        if (rule.saved_fp)
            walk.fp = *(const volatile uint64_t *)lowest;
        walk.sp = end;
    }
}

/* How many words profkit is to be given from the place where the walk has ended. */
LOCAL uint64_t measure_rest(const struct walk *walk)
{
    const uint64_t sp = walk->sp, top = HEAP->stack_top;
    const bool is_own = sp >= HEAP->stack_low && sp <= top;
    const uint64_t size = walk->end == RULE_NO_CALLER ? REST_AT_BASE
                          : !is_own                   ? LARGEST_FOREIGN_REST
                          : top - sp < LARGEST_REST   ? top - sp
                                                      : LARGEST_REST;
    uint64_t end = page_of(sp - 1) + PAGE;
    while (end < sp + size && is_page_readable(end))
        end += PAGE;
    return (end < sp + size ? end - sp : size) / WORD;
}

/* The frame pointer is often just a variable, and matters only if it points into the rest. */
LOCAL uint64_t hash_rest(const struct walk *walk, uint64_t words)
{
    const volatile uint64_t *const rest = (const volatile uint64_t *)walk->sp;
    uint64_t hash = mix(mix(walk->hash, words), walk->fp - walk->sp < words * WORD ? walk->fp : 0);
    for (uint64_t i = 0; i < words; i++)
        hash = mix(hash, rest[i]);
    return hash;
}

INLINE uint64_t *sent_place(const struct heap_area *area, uint64_t hash)
{
    return &area->tables->sent[hash >> (64 - HEAP_SENT_BITS)];
}

LOCAL uint64_t send(const struct heap_area *area, const struct walk *walk, uint64_t rest_words,
                    union heap_stack_shape shape)
{
    enum { FIELDS = sizeof(struct heap_stack_record) / WORD };
    struct log_writer writer;
    if (!log_begin(area, HEAP_RECORD_STACK, FIELDS + walk->count + rest_words, &writer))
        return 0;
    log_put(&writer, offsetof(struct heap_stack_record, hash) / WORD, walk->hash);
    log_put(&writer, offsetof(struct heap_stack_record, shape) / WORD, shape.bits);
    log_put(&writer, offsetof(struct heap_stack_record, sp) / WORD, walk->sp);
    log_put(&writer, offsetof(struct heap_stack_record, fp) / WORD, walk->fp);
    for (uint64_t i = 0; i < walk->count; i++)
        log_put(&writer, FIELDS + i, RETURNS[i]);
    for (uint64_t i = 0; i < rest_words; i++)
        log_put(&writer, FIELDS + walk->count + i, ((const volatile uint64_t *)walk->sp)[i]);
    log_end(&writer);
    if (shape.is_remembered)
        shared_store(sent_place(area, walk->hash), walk->hash);
    return walk->hash;
}

/* Once a quarter of the log is unread, its room is kept for the blocks themselves. */
LOCAL __attribute__((noinline)) uint64_t
send_with_rest(const struct heap_area *area, struct walk *walk, union heap_stack_shape shape)
{
    const uint64_t words = measure_rest(walk), frames_hash = walk->hash;
    const bool is_small = words * WORD <= LARGEST_REMEMBERED_REST;
    walk->hash = is_small ? hash_rest(walk, words) : mix(frames_hash, words);
    if (is_small && shared_load(sent_place(area, walk->hash)) == walk->hash)
        return walk->hash;
    if (log_room(area) > area->mask / 4 * 3) {
        shape.is_remembered =
            is_small && shared_count(&area->log->remembered_rests) < MOST_REMEMBERED_RESTS;
        return send(area, walk, words, shape);
    }
    shared_count(&area->log->cut_stacks);
    walk->hash = frames_hash;
    return shared_load(sent_place(area, frames_hash)) == frames_hash ? frames_hash
                                                                     : send(area, walk, 0, shape);
}

IN_RUNTIME uint64_t runtime_heap_send_stack(const struct heap_area *area, const uint64_t *slot,
                                            uint64_t fp, unsigned allocator)
{
    struct walk walk = walk_stack(area->tables, slot, fp);
    const union heap_stack_shape shape = {
        {(uint16_t)walk.count, (uint8_t)allocator, walk.end == RULE_OUTERMOST, true}};
    if (!shape.is_whole && walk.count < HEAP_MOST_RETURNS)
        return send_with_rest(area, &walk, shape);
    return shared_load(sent_place(area, walk.hash)) == walk.hash ? walk.hash
                                                                 : send(area, &walk, 0, shape);
}
