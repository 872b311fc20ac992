#include "runtimes/hotspot/routines.h"

#include "base/text.h"

enum { WORD = 8, MOST_ROUTINES = 4096, LARGEST_OUTLINED = 2 << 20 };

/* An entry of the JVM's list of stubs, which its tables do not describe. */
struct stub_entry {
    uint64_t next, group, name, start, end;
};

static uint32_t intern_stub(const struct jvm *jvm, const char *name)
{
    AUTO_FREE char *text = string_format("%s [stub]", name);
    return runtime_intern_function(jvm->host, text, "", 0);
}

static bool place_routine(const struct jvm_blob *blob, uint64_t start, uint64_t end,
                          struct jvm_routine *out)
{
    *out = (struct jvm_routine){(uint32_t)(start - blob->code), (uint32_t)(end - blob->code)};
    return blob->code <= start && start < end && end - blob->code <= blob->code_size;
}

static void list_codelets(const struct jvm *jvm, struct jvm_blob *blob)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t queue = jvm_word(jvm, layout->at.interpreter);
    const uint64_t alignment =
        jvm_u32(jvm, layout->option.entry_alignment) ?: HOTSPOT_CODE_ALIGNMENT;
    uint64_t at = jvm_word(jvm, queue + layout->interpreter.buffer);
    const uint64_t end = at + jvm_u32(jvm, queue + layout->interpreter.end);
    for (size_t i = 0; i < MOST_ROUTINES && at < end; i++) {
        struct jvm_object header;
        jvm_read_object(jvm, at, layout->interpreter.codelet_size, &header);
        const uint64_t size = jvm_field_u32(&header, layout->interpreter.size);
        const uint64_t start =
            (at + layout->interpreter.codelet_size + alignment - 1) / alignment * alignment;
        if (!size)
            return;
        at += size;
        struct jvm_routine codelet;
        if (!place_routine(blob, start, at, &codelet))
            continue;
        char what[BLOB_NAME_SIZE];
        jvm_read_text(jvm, jvm_field(&header, layout->interpreter.description, WORD), what,
                      sizeof what);
        codelet.enters_method = strstr(what, "method entry point");
        codelet.resumes_deoptimised = text_starts_with(what, "deoptimization entry");
        if (text_starts_with(what, "slow signature") || text_starts_with(what, "result handlers"))
            codelet.function = intern_stub(jvm, what);
        vector_push(&blob->routines, codelet);
    }
}

static int compare_routines(const void *a, const void *b)
{
    return COMPARE(((const struct jvm_routine *)a)->start, ((const struct jvm_routine *)b)->start);
}

static void list_stubs(const struct jvm *jvm, struct jvm_blob *blob)
{
    struct stub_entry entry = {jvm_word(jvm, jvm_find_variable(jvm, "_ZN12StubCodeDesc5_listE"))};
    for (size_t i = 0; i < MOST_ROUTINES && entry.next &&
                       runtime_read(jvm->host, entry.next, &entry, sizeof entry);
         i++) {
        struct jvm_routine stub;
        char name[BLOB_NAME_SIZE];
        if (!place_routine(blob, entry.start, entry.end, &stub) ||
            !runtime_file_holds(jvm->host, entry.name))
            continue;
        jvm_read_text(jvm, entry.name, name, sizeof name);
        stub.function = intern_stub(jvm, name);
        stub.switches_continuation =
            text_starts_with(name, "Cont ") || text_starts_with(name, "cont_");
        vector_push(&blob->routines, stub);
    }
    vector_sort(&blob->routines, compare_routines);
}

struct jvm_routine *jvm_routine_find(const struct jvm *jvm, struct jvm_blob *blob, uint32_t offset)
{
    if (!blob->has_routines) {
        blob->has_routines = true;
        if (blob->kind == BLOB_INTERPRETER)
            list_codelets(jvm, blob);
        else if (!jvm_blob_is_method(blob))
            blob->whole.function =
                intern_stub(jvm, blob->kind == BLOB_DISPATCH ? "vtable or itable" : blob->name);
        if (blob->kind == BLOB_ROUTINES)
            list_stubs(jvm, blob);
    }
    size_t low = 0;
    for (size_t high = blob->routines.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (blob->routines.items[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low && offset < blob->routines.items[low - 1].end ? &blob->routines.items[low - 1]
                                                             : &blob->whole;
}

static void outline_method(const struct jvm_blob *blob, struct code_outline *out)
{
    const struct caller_places frame = hotspot_sized_frame(blob->frame_size);
    /* The last two are for a retired method, whose entry has been overwritten by a jump. */
    const struct outline_span entries[] = {
        {blob->osr_entry, HOTSPOT_JUST_CALLED},
        {blob->verified_entry, HOTSPOT_JUST_CALLED},
        {0, HOTSPOT_JUST_CALLED},
        {blob->verified_entry + HOTSPOT_ENTRY_NOP_SIZE, HOTSPOT_JUST_CALLED},
        {blob->frame_complete, frame}};
    code_outline_build(&(struct outline_request){blob->instructions.items,
                                                 (uint32_t)blob->instructions.count, blob->code,
                                                 entries, COUNT_OF(entries), frame},
                       out);
}

static void outline_stub(const struct jvm *jvm, const struct jvm_blob *blob,
                         struct jvm_routine *routine)
{
    const uint32_t size = MIN(routine->end - routine->start, LARGEST_OUTLINED);
    const uint64_t address = blob->code + routine->start;
    AUTO_FREE uint8_t *bytes = memory_zeroed(size, 1);
    const struct caller_places usual =
        routine->function ? HOTSPOT_JUST_CALLED : HOTSPOT_INTERPRETED_FRAME;
    const struct outline_span entry = {0, routine->enters_method ? HOTSPOT_ENTERING_INTERPRETER
                                                                 : usual};
    if (runtime_read(jvm->host, address, bytes, size))
        code_outline_build(&(struct outline_request){bytes, size, address, &entry, 1, usual},
                           &routine->outline);
}

const struct code_outline *jvm_routine_outline(const struct jvm *jvm, const struct jvm_blob *blob,
                                               struct jvm_routine *routine)
{
    if (routine->is_outlined)
        return &routine->outline;
    routine->is_outlined = true;
    if (jvm_blob_is_method(blob))
        outline_method(blob, &routine->outline);
    else
        outline_stub(jvm, blob, routine);
    return &routine->outline;
}

const struct code_transfer *jvm_call_before(const struct code_outline *outline, uint32_t offset)
{
    const size_t index = code_outline_next_transfer(outline, offset - 1);
    if (index == outline->transfers.count)
        return NULL;
    const struct code_transfer *const call = &outline->transfers.items[index];
    return call->kind == TRANSFER_CALL && call->start + call->length == offset ? call : NULL;
}
