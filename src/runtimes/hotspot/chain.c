#include "runtimes/hotspot/chain.h"

#include "runtimes/hotspot/marks.h"

enum { WORD = 8, LOWEST_BYTECODE = -8 };

/* A scope is three numbers: its caller's scope, its method's place among the metadata, and one more
 * than its bytecode. */
bool jvm_chain_decode(const struct jvm *jvm, const struct jvm_blob *blob, uint32_t scope,
                      struct jvm_chain *out)
{
    const uint64_t version = jvm->layout.version;
    out->count = 0;
    if (!scope)
        out->links[out->count++] = (struct jvm_link){blob->identity.method, JVM_UNKNOWN_BYTECODE};
    while (scope) {
        struct cursor bytes = cursor_over(blob->scopes.items, blob->scopes.count);
        struct cursor metadata = cursor_over(blob->metadata.items, blob->metadata.count);
        cursor_bytes(&bytes, scope);
        scope = jvm_decode_number(&bytes, version);
        cursor_bytes(&metadata, (uint64_t)(jvm_decode_number(&bytes, version) - 1) * WORD);
        const struct jvm_link link = {cursor_u64(&metadata),
                                      (int32_t)(jvm_decode_number(&bytes, version) - 1)};
        if (bytes.failed || metadata.failed || link.bytecode < LOWEST_BYTECODE ||
            out->count == JVM_DEEPEST_INLINING)
            return false;
        memmove(out->links + 1, out->links, out->count++ * sizeof link);
        out->links[0] = link;
    }
    return out->links[0].method == blob->identity.method;
}

/* The loops of the source that lie between two marks. */
struct loop_search {
    size_t count;
    const struct jvm_chain *chain; /* that of the first, down to `level` */
    size_t level;
    uint32_t start;
    bool spans_methods;
};

/* Adds the loops of one link's method that end in (from, to]. The range may wrap around. */
static void add_loops(struct jvm_code *code, const struct jvm_chain *chain, size_t level,
                      int64_t from, int64_t to, struct loop_search *search)
{
    const struct jvm_method *const method =
        jvm_methods_find(&code->methods, code->jvm, chain->links[level].method);
    if (!method)
        return;
    const int64_t call = level + 1 < chain->count ? chain->links[level].bytecode : -1;
    vector_for_each (loop, &method->loops.innermost) {
        const bool is_between =
            from <= to ? from < loop->end && loop->end <= to : from < loop->end || loop->end <= to;
        const bool holds_both = loop->start <= MIN(from, to) && MAX(from, to) <= loop->end;
        if (!(is_between || holds_both) || (loop->start <= call && call <= loop->end))
            continue;
        if (!search->count)
            *search = (struct loop_search){0, chain, level, loop->start};
        search->spans_methods |= search->chain != chain || search->level != level;
        search->count++;
    }
}

/* Without safepoints, as under the serial and parallel collectors, a counted loop may have no mark
 * in it. It is known all the same if the source has just one loop on the way between the two. */
static bool find_loop(struct jvm_code *code, const struct jvm_chain *before,
                      const struct jvm_chain *after, size_t shared, struct jvm_chain *out)
{
    struct loop_search search = {0};
    for (size_t level = shared + 1; level < before->count; level++)
        add_loops(code, before, level, before->links[level].bytecode, INT32_MAX, &search);
    const int32_t end = after->links[shared].bytecode;
    add_loops(code, before, shared, before->links[shared].bytecode,
              end == JVM_UNKNOWN_BYTECODE ? INT32_MAX : end, &search);
    for (size_t level = shared + 1; level < after->count; level++)
        add_loops(code, after, level, JVM_UNKNOWN_BYTECODE, after->links[level].bytecode, &search);
    if (!search.count || search.spans_methods)
        return false;
    *out = *search.chain;
    out->count = search.level + 1;
    out->links[search.level].bytecode =
        search.count == 1 ? (int32_t)search.start : JVM_UNKNOWN_BYTECODE;
    return true;
}

bool jvm_chain_estimate(struct jvm_code *code, struct jvm_blob *blob, uint32_t offset,
                        struct jvm_chain *out)
{
    const struct jvm_bracket bracket = jvm_marks_around(&code->cache, code->jvm, blob, offset);
    struct jvm_chain before;
    struct jvm_chain after;
    if (!jvm_chain_decode(code->jvm, blob, bracket.before, &before) ||
        !jvm_chain_decode(code->jvm, blob, bracket.after, &after))
        return false;
    size_t last = 0;
    while (last + 1 < MIN(before.count, after.count) &&
           before.links[last].bytecode == after.links[last].bytecode &&
           before.links[last + 1].method == after.links[last + 1].method)
        last++;
    if (bracket.is_in_bare_loop && find_loop(code, &before, &after, last, out))
        return true;
    *out = bracket.after ? after : before;
    out->count = last + 1;
    if (bracket.is_in_bare_loop && before.links[last].bytecode != after.links[last].bytecode)
        out->links[last].bytecode = JVM_UNKNOWN_BYTECODE;
    return true;
}
