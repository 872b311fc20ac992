#include "runtimes/hotspot/sites.h"

#include "runtimes/hotspot/marks.h"
#include "runtimes/hotspot/routines.h"

enum { WORD = 8, UNKNOWN_BYTECODE = INT32_MIN, LOWEST_BYTECODE = -8 };

/* Outermost first. */
struct chain {
    size_t count;
    struct link {
        uint64_t method;
        int32_t bytecode; /* negative while a synchronised method takes or drops its lock */
    } links[JVM_DEEPEST_INLINING];
};

/* A scope is three numbers: its caller's scope, its method's place among the metadata, and one more
 * than its bytecode. A scope of 0 gives the compiled method alone. */
static bool decode_chain(const struct jvm *jvm, const struct jvm_blob *blob, uint32_t scope,
                         struct chain *out)
{
    const uint64_t version = jvm->layout.version;
    out->count = 0;
    if (!scope)
        out->links[out->count++] = (struct link){blob->identity.method, UNKNOWN_BYTECODE};
    while (scope) {
        struct cursor bytes = cursor_over(blob->scopes.items, blob->scopes.count);
        struct cursor metadata = cursor_over(blob->metadata.items, blob->metadata.count);
        cursor_bytes(&bytes, scope);
        scope = jvm_decode_number(&bytes, version);
        cursor_bytes(&metadata, (uint64_t)(jvm_decode_number(&bytes, version) - 1) * WORD);
        const struct link link = {cursor_u64(&metadata),
                                  (int32_t)(jvm_decode_number(&bytes, version) - 1)};
        if (bytes.failed || metadata.failed || link.bytecode < LOWEST_BYTECODE ||
            out->count == JVM_DEEPEST_INLINING)
            return false;
        memmove(out->links + 1, out->links, out->count++ * sizeof link);
        out->links[0] = link;
    }
    return out->links[0].method == blob->identity.method;
}

static bool estimate_chain(struct jvm_code *code, struct jvm_blob *blob, uint32_t offset,
                           struct chain *out)
{
    const struct jvm_bracket bracket = jvm_marks_around(&code->cache, code->jvm, blob, offset);
    struct chain before;
    if (!decode_chain(code->jvm, blob, bracket.before, &before) ||
        !decode_chain(code->jvm, blob, bracket.after, out))
        return false;
    size_t last = 0;
    while (last + 1 < MIN(before.count, out->count) &&
           before.links[last].bytecode == out->links[last].bytecode &&
           before.links[last + 1].method == out->links[last + 1].method)
        last++;
    out->count = last + 1;
    if (bracket.is_in_bare_loop && before.links[last].bytecode != out->links[last].bytecode)
        out->links[last].bytecode = UNKNOWN_BYTECODE;
    else if (!bracket.after)
        out->links[last] = before.links[last];
    return true;
}

static uint32_t line_of(const struct jvm_method *method, int32_t bytecode)
{
    if (bytecode == UNKNOWN_BYTECODE) {
        vector_for_each (entry, &method->lines.entries)
            if (entry->line != method->lines.entries.items[0].line)
                return 0;
    }
    return jvm_lines_find(&method->lines, (uint32_t)MAX(bytecode, 0));
}

static void name_chain(struct jvm_code *code, struct jvm_blob *blob, const struct chain *chain,
                       struct jvm_site *site)
{
    site->first_frame = (uint32_t)blob->frames.count;
    for (size_t i = chain->count; i-- > 0;) {
        const struct link *const link = &chain->links[i];
        const struct jvm_method *const method =
            jvm_methods_find(&code->methods, code->jvm, link->method);
        if (!method || link->bytecode > (int32_t)method->code_size) {
            blob->frames.count = site->first_frame;
            return;
        }
        vector_push(&blob->frames,
                    (struct jvm_frame){method->function, line_of(method, link->bytecode)});
    }
    site->frame_count = (uint32_t)chain->count;
}

bool jvm_site_follows_call(struct jvm_code *code, struct jvm_blob *blob, uint32_t offset)
{
    return jvm_blob_scope_at(blob, offset) || offset == blob->deopt_handlers[0] ||
           offset == blob->deopt_handlers[1] ||
           jvm_call_before(jvm_routine_outline(code->jvm, blob, &blob->whole), offset);
}

/* Of an instruction that has no record of its own. */
static bool find_chain(struct jvm_code *code, struct jvm_blob *blob, uint32_t offset,
                       struct jvm_site *site, struct chain *out)
{
    const bool has_frame = site->places.sp.offset >= blob->frame_size;
    if (blob->kind == BLOB_NATIVE_METHOD || (offset < blob->frame_complete && !has_frame)) {
        out->count = 1;
        out->links[0] = (struct link){blob->identity.method, 0};
        return true;
    }
    /* Then a record stands for all the code since the one before it. */
    const size_t next = jvm_blob_next_record(blob, offset + 1);
    if (code->has_all_positions && has_frame && next < blob->records.count)
        return decode_chain(code->jvm, blob, blob->records.items[next].scope, out);
    site->is_estimate = !code->has_all_positions;
    if (!estimate_chain(code, blob, offset, out))
        return false;
    out->count = has_frame ? out->count : 1;
    return true;
}

static bool work_out(struct jvm_code *code, struct jvm_blob *blob, uint32_t offset, bool is_return,
                     struct jvm_site *out)
{
    const uint32_t scope = is_return ? jvm_blob_scope_at(blob, offset) : 0;
    *out = (struct jvm_site){hotspot_sized_frame(blob->frame_size)};
    if (!scope) {
        const struct code_outline *const outline =
            jvm_routine_outline(code->jvm, blob, &blob->whole);
        const struct caller_places *const places = code_outline_places(outline, offset - is_return);
        const bool is_native = blob->kind == BLOB_NATIVE_METHOD;
        if (!places || (is_return && !is_native && !jvm_call_before(outline, offset)))
            return false;
        out->places = *places;
    }
    struct chain chain;
    if (scope ? decode_chain(code->jvm, blob, scope, &chain)
              : find_chain(code, blob, offset - is_return, out, &chain))
        name_chain(code, blob, &chain, out);
    return true;
}

bool jvm_site_find(struct jvm_code *code, struct jvm_blob *blob, uint32_t offset, bool is_return,
                   struct jvm_site *out)
{
    const uint64_t key = (uint64_t)offset << 1 | is_return;
    const struct map_entry *const known = map_find(&blob->site_index, key);
    if (known) {
        *out = blob->sites.items[known->value];
        return true;
    }
    if (!work_out(code, blob, offset, is_return, out))
        return false;
    if (out->frame_count) { /* else it may do better with a later sample */
        map_insert(&blob->site_index, key)->value = blob->sites.count;
        vector_push(&blob->sites, *out);
    }
    return true;
}
