#include "runtimes/hotspot/sites.h"

#include "runtimes/hotspot/routines.h"

static uint32_t line_of(const struct jvm_method *method, int32_t bytecode)
{
    if (bytecode == JVM_UNKNOWN_BYTECODE) {
        vector_for_each (entry, &method->lines.entries)
            if (entry->line != method->lines.entries.items[0].line)
                return 0;
    }
    return jvm_lines_find(&method->lines, (uint32_t)MAX(bytecode, 0));
}

static void name_chain(struct jvm_code *code, struct jvm_blob *blob, const struct jvm_chain *chain,
                       struct jvm_site *site)
{
    site->first_frame = (uint32_t)blob->frames.count;
    for (size_t i = chain->count; i-- > 0;) {
        const struct jvm_link *const link = &chain->links[i];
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
                       struct jvm_site *site, struct jvm_chain *out)
{
    const bool has_frame = site->places.sp.offset >= blob->frame_size;
    if (blob->kind == BLOB_NATIVE_METHOD || (offset < blob->frame_complete && !has_frame)) {
        out->count = 1;
        out->links[0] = (struct jvm_link){blob->identity.method, 0};
        return true;
    }
    /* Then a record stands for all the code since the one before it. */
    const size_t next = jvm_blob_next_record(blob, offset + 1);
    if (code->has_all_positions && has_frame && next < blob->records.count)
        return jvm_chain_decode(code->jvm, blob, blob->records.items[next].scope, out);
    site->is_estimate = !code->has_all_positions;
    if (!jvm_chain_estimate(code, blob, offset, out))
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
    struct jvm_chain chain;
    if (scope ? jvm_chain_decode(code->jvm, blob, scope, &chain)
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
