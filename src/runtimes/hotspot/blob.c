#include "runtimes/hotspot/blob.h"

#include "base/text.h"

enum { WORD = 8, LARGEST_PART = 8 << 20, LARGEST_FRAME_WORDS = 1 << 17, LAST_OLD_VERSION = 21 };
enum { NOT_INSTALLED = 0xff /* the state of a method whose parts are being filled in */ };

struct range {
    uint64_t start, end;
};

/* Where the parts of a compiled method are. */
struct parts {
    struct range scopes, records, metadata, null_checks;
};

/* Reads the header of the block and of its blob at once, and leaves the blob's. */
static enum jvm_block_state read_header(const struct jvm *jvm, uint64_t address,
                                        struct jvm_object *header, struct jvm_blob_identity *out)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t skipped = layout->heap.block_size;
    *out = (struct jvm_blob_identity){0};
    if (!jvm_read_object(jvm, address - skipped, skipped + layout->nmethod.size, header) ||
        header->size <= skipped)
        return BLOCK_UNREADABLE;
    if (jvm_field(header, layout->heap.is_used, 1) != 1)
        return BLOCK_FREE;
    header->size -= skipped;
    memmove(header->bytes, header->bytes + skipped, header->size);
    *out = (struct jvm_blob_identity){
        jvm_field(header, layout->blob.name, WORD), jvm_field(header, layout->nmethod.method, WORD),
        jvm_field_u32(header, layout->blob.size), jvm_field_u32(header, layout->nmethod.id)};
    const uint64_t state = jvm_field(header, layout->nmethod.state, 1);
    return state == NOT_INSTALLED ? BLOCK_UNFINISHED : state ? BLOCK_RETIRED : BLOCK_IN_USE;
}

enum jvm_block_state jvm_blob_identify(const struct jvm *jvm, uint64_t address,
                                       struct jvm_blob_identity *out)
{
    struct jvm_object header;
    return read_header(jvm, address, &header, out);
}

static enum jvm_blob_kind kind_named(const char *name)
{
    static const struct {
        const char *start;
        enum jvm_blob_kind kind;
    } KINDS[] = {
        {"nmethod", BLOB_METHOD},          {"native nmethod", BLOB_NATIVE_METHOD},
        {"Interpreter", BLOB_INTERPRETER}, {"vtable chunks", BLOB_DISPATCH},
        {"StubRoutines", BLOB_ROUTINES},   {"upcall_stub", BLOB_UPCALL},
        {"UncommonTrapBlob", BLOB_TRAP},   {"DeoptimizationBlob", BLOB_DEOPT},
        {"SafepointBlob", BLOB_SAFEPOINT},
    };
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (text_starts_with(name, KINDS[i].start))
            return KINDS[i].kind;
    return BLOB_OTHER;
}

/* A field that holds an offset from the blob. */
static uint64_t relative(const struct jvm_object *header, const struct jvm_blob *blob,
                         uint64_t field)
{
    return blob->address + (uint64_t)(int32_t)jvm_field_u32(header, field);
}

/* One that held an address before it did so. */
static uint64_t place(const struct jvm *jvm, const struct jvm_object *header,
                      const struct jvm_blob *blob, uint64_t field)
{
    return jvm->layout.version > LAST_OLD_VERSION ? relative(header, blob, field)
                                                  : jvm_field(header, field, WORD);
}

static uint32_t code_offset(const struct jvm_blob *blob, uint64_t address)
{
    return (uint32_t)MIN(address - blob->code, UINT32_MAX);
}

static struct parts parts_inside(const struct jvm_layout *layout, const struct jvm_object *header,
                                 const struct jvm_blob *blob)
{
    const uint64_t scopes = jvm_field(header, layout->nmethod.scopes, WORD);
    const uint64_t records = relative(header, blob, layout->nmethod.records);
    return (struct parts){{scopes, records},
                          {records, relative(header, blob, layout->nmethod.records_end)},
                          {relative(header, blob, layout->nmethod.metadata), scopes},
                          {relative(header, blob, layout->nmethod.null_checks),
                           relative(header, blob, layout->nmethod.null_checks_end)}};
}

static struct parts parts_outside(const struct jvm_layout *layout, const struct jvm_object *header)
{
    const uint64_t constant = jvm_field(header, layout->nmethod.constant_data, WORD);
    const uint64_t mutable = jvm_field(header, layout->nmethod.mutable_data, WORD);
    const uint64_t scopes = constant + jvm_field_u32(header, layout->nmethod.scopes);
    return (struct parts){{scopes, constant + jvm_field_u32(header, layout->nmethod.constant_size)},
                          {constant + jvm_field_u32(header, layout->nmethod.records), scopes},
                          {mutable + jvm_field_u32(header, layout->nmethod.relocation_size),
                           mutable + jvm_field_u32(header, layout->nmethod.mutable_size)},
                          {constant + jvm_field_u16(header, layout->nmethod.null_checks),
                           constant + jvm_field_u16(header, layout->nmethod.null_checks_end)}};
}

#define read_part(jvm, range, vector) \
    ((range).end - (range).start <= LARGEST_PART && \
     (vector_resize(vector, (range).end - (range).start), \
      !(vector)->count || \
          runtime_read((jvm)->host, (range).start, (vector)->items, (vector)->count)))

/* The first and the last are sentinels, and others may have no scope. */
static bool read_records(const struct jvm *jvm, struct range range, struct jvm_blob *blob)
{
    const struct jvm_layout *const layout = &jvm->layout;
    AUTO_VECTOR(uint8_t) bytes = {0};
    struct jvm_object entry = {layout->record.size};
    if (entry.size < sizeof(struct jvm_record) || entry.size > sizeof entry.bytes ||
        !read_part(jvm, range, &bytes))
        return false;
    for (size_t at = 0; at + entry.size <= bytes.count; at += entry.size) {
        memcpy(entry.bytes, bytes.items + at, entry.size);
        const struct jvm_record record = {jvm_field_u32(&entry, layout->record.offset),
                                          jvm_field_u32(&entry, layout->record.scope)};
        if (!record.scope || record.offset > blob->code_size)
            continue;
        if (blob->records.count && record.offset < vector_last(&blob->records).offset)
            return false;
        vector_push(&blob->records, record);
    }
    return true;
}

static bool read_method_parts(const struct jvm *jvm, const struct jvm_object *header,
                              struct jvm_blob *blob)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const bool is_new = layout->version > LAST_OLD_VERSION;
    blob->stubs = code_offset(blob, relative(header, blob, layout->nmethod.stubs));
    blob->verified_entry =
        is_new ? jvm_field_u16(header, layout->nmethod.verified_entry)
               : code_offset(blob, jvm_field(header, layout->nmethod.verified_entry, WORD));
    blob->osr_entry = code_offset(blob, jvm_field(header, layout->nmethod.osr_entry, WORD));
    blob->frame_complete = (uint32_t)jvm_field(header, layout->blob.frame_complete, is_new ? 2 : 4);
    blob->deopt_handlers[0] = code_offset(blob, place(jvm, header, blob, layout->nmethod.deopt));
    blob->deopt_handlers[1] =
        code_offset(blob, place(jvm, header, blob, layout->nmethod.deopt_handle));
    blob->original_pc = (int32_t)jvm_field_u32(header, layout->nmethod.original_pc);
    blob->stubs = blob->stubs ? MIN(blob->stubs, blob->code_size) : blob->code_size;
    const struct range instructions = {blob->code, blob->code + blob->stubs};
    if (!read_part(jvm, instructions, &blob->instructions))
        return false;
    if (blob->kind == BLOB_NATIVE_METHOD)
        return true;
    const struct parts parts =
        is_new ? parts_outside(layout, header) : parts_inside(layout, header, blob);
    return read_records(jvm, parts.records, blob) && read_part(jvm, parts.scopes, &blob->scopes) &&
           read_part(jvm, parts.metadata, &blob->metadata) &&
           read_part(jvm, parts.null_checks, &blob->null_checks);
}

static bool read_blob(const struct jvm *jvm, struct jvm_blob *blob)
{
    const struct jvm_layout *const layout = &jvm->layout;
    struct jvm_object header;
    const enum jvm_block_state state = read_header(jvm, blob->address, &header, &blob->identity);
    if (state <= BLOCK_FREE)
        return false;
    jvm_read_text(jvm, blob->identity.name, blob->name, sizeof blob->name);
    blob->kind = kind_named(blob->name);
    blob->code = place(jvm, &header, blob, layout->blob.code);
    const uint64_t start = blob->code - blob->address;
    const uint64_t end = place(jvm, &header, blob, layout->blob.code_end) - blob->address;
    const uint64_t frame_words = jvm_field_u32(&header, layout->blob.frame_size);
    if (!*blob->name || start >= end || end > blob->identity.size || end - start > LARGEST_PART)
        return false;
    blob->code_size = blob->whole.end = (uint32_t)(end - start);
    blob->frame_size = frame_words <= LARGEST_FRAME_WORDS ? (int32_t)frame_words * WORD : 0;
    return !jvm_blob_is_method(blob) ||
           (state != BLOCK_UNFINISHED && read_method_parts(jvm, &header, blob));
}

struct jvm_blob *jvm_blob_read(const struct jvm *jvm, uint64_t address)
{
    struct jvm_blob *const blob = memory_zeroed(1, sizeof *blob);
    blob->address = address;
    if (read_blob(jvm, blob))
        return blob;
    jvm_blob_destroy(blob);
    return NULL;
}

void jvm_blob_destroy(struct jvm_blob *blob)
{
    vector_for_each (routine, &blob->routines)
        code_outline_deinit(&routine->outline);
    code_outline_deinit(&blob->whole.outline);
    vector_deinit(&blob->instructions);
    vector_deinit(&blob->scopes);
    vector_deinit(&blob->metadata);
    vector_deinit(&blob->null_checks);
    vector_deinit(&blob->records);
    vector_deinit(&blob->routines);
    vector_deinit(&blob->marks);
    vector_deinit(&blob->sites);
    vector_deinit(&blob->frames);
    map_deinit(&blob->site_index);
    free(blob);
}

size_t jvm_blob_next_record(const struct jvm_blob *blob, uint32_t offset)
{
    size_t low = 0;
    for (size_t high = blob->records.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (blob->records.items[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t jvm_blob_scope_at(const struct jvm_blob *blob, uint32_t offset)
{
    const size_t index = jvm_blob_next_record(blob, offset);
    return index < blob->records.count && blob->records.items[index].offset == offset
               ? blob->records.items[index].scope
               : 0;
}
