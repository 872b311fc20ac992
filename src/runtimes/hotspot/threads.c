#include "runtimes/hotspot/threads.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtimes/hotspot/methods.h"

enum {
    WORD = 8,
    MOST_THREADS = 1 << 16,
    MOST_FIELD_BYTES = 4096,
    LONGEST_NAME_BYTES = 256,
    /* Of a field's flags in the stream: each of these adds a number. */
    FIELD_HAS_VALUE = 1,
    FIELD_IS_INJECTED = 2,
    FIELD_IS_GENERIC = 4,
    FIELD_IS_CONTENDED = 16,
};

static const uint64_t SCAN_PAUSE_NS = 100 * NS_PER_MS;

void jvm_threads_deinit(struct jvm_threads *threads)
{
    map_deinit(&threads->by_id);
}

static uint32_t id_of(const struct jvm *jvm, uint64_t thread)
{
    const uint64_t system = jvm_word(jvm, thread + jvm->layout.thread.system);
    return system ? jvm_u32(jvm, system + jvm->layout.thread.id) : 0;
}

uint64_t jvm_threads_find(struct jvm_threads *threads, const struct jvm *jvm, pid_t inner_tid)
{
    const struct map_entry *const known = map_find(&threads->by_id, (uint32_t)inner_tid);
    if (known && id_of(jvm, known->value) == (uint32_t)inner_tid)
        return known->value;
    /* The JVM makes a new list for each change. */
    const uint64_t list = jvm_word(jvm, jvm->layout.at.threads);
    if (list == threads->scanned_list && jvm->sample_ns < threads->scanned_ns + SCAN_PAUSE_NS)
        return 0;
    const size_t count = MIN(jvm_u32(jvm, list + jvm->layout.thread.count), MOST_THREADS);
    AUTO_FREE uint64_t *items = memory_zeroed(count + 1, WORD);
    if (!runtime_read(jvm->host, jvm_word(jvm, list + jvm->layout.thread.items), items,
                      count * WORD))
        return 0;
    if (threads->by_id.count > 2 * count)
        map_deinit(&threads->by_id);
    for (size_t i = count; i-- > 0;) { /* the newest is last */
        const uint32_t id = id_of(jvm, items[i]);
        map_insert(&threads->by_id, id)->value = items[i];
        if (id == (uint32_t)inner_tid)
            return items[i];
    }
    threads->scanned_list = list;
    threads->scanned_ns = jvm->sample_ns;
    return 0;
}

uint64_t jvm_threads_last_frame(const struct jvm *jvm, uint64_t thread, uint64_t sp)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t anchor = thread + layout->thread.anchor;
    return thread && jvm_word(jvm, anchor + layout->thread.anchor_sp) == sp
               ? jvm_word(jvm, anchor + layout->thread.anchor_fp)
               : 0;
}

struct field {
    uint32_t name, offset; /* `name` is an index in the class's constant pool, or 0 */
};

/* Access, name, type, value, and the offset above two bits of tag. */
static struct field next_old_field(struct cursor *fields)
{
    enum { IS_INTERNAL = 0x400 };
    const uint16_t access = cursor_u16(fields);
    const uint16_t name = cursor_u16(fields);
    cursor_u32(fields);
    return (struct field){access & IS_INTERNAL ? 0 : name, cursor_u32(fields) >> 2};
}

/* Name, type, offset, access and flags. */
static struct field next_field(struct cursor *fields, uint64_t version)
{
    uint32_t numbers[5];
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = jvm_decode_number(fields, version);
    const uint32_t flags = numbers[4];
    for (uint32_t more = flags & (FIELD_HAS_VALUE | FIELD_IS_GENERIC | FIELD_IS_CONTENDED); more;
         more &= more - 1)
        jvm_decode_number(fields, version);
    return (struct field){flags & FIELD_IS_INJECTED ? 0 : numbers[0], numbers[2]};
}

/* The offset of a field in the objects of a class, or 0. */
static uint32_t find_field(const struct jvm *jvm, uint64_t class, const char *wanted)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const bool is_old = layout->version == 17;
    const uint64_t pool = jvm_word(jvm, class + layout->class.pool);
    const uint64_t array = jvm_word(jvm, class + layout->class.fields);
    uint8_t bytes[MOST_FIELD_BYTES];
    const size_t size = MIN((size_t)jvm_u32(jvm, array) * (is_old ? 2 : 1), sizeof bytes);
    struct cursor fields = cursor_over(
        bytes, runtime_read_some(jvm->host, array + layout->list.of_bytes, bytes, size));
    for (size_t counts = is_old ? 0 : 2; counts; counts--)
        jvm_decode_number(&fields, layout->version);
    for (;;) {
        const struct field field =
            is_old ? next_old_field(&fields) : next_field(&fields, layout->version);
        char name[16];
        if (fields.failed)
            return 0;
        if (jvm_read_constant_text(jvm, pool, field.name, name, sizeof name) &&
            text_equal(name, wanted))
            return field.offset;
    }
}

static bool is_on(const struct jvm *jvm, uint64_t option)
{
    return jvm_number(jvm, option, 1);
}

/* ZGC keeps its colours below the address, in a number of bits that its lowest one tells. */
static uint64_t without_colours(const struct jvm_threads *threads, uint64_t pointer)
{
    enum { FIRST_REMAP_BIT = 12, REMAP_BITS = 0xf };
    const unsigned remapped = pointer >> FIRST_REMAP_BIT & REMAP_BITS;
    if (!threads->has_colours)
        return pointer;
    return remapped ? pointer >> (FIRST_REMAP_BIT + 1 + __builtin_ctz(remapped)) : 0;
}

static uint64_t read_reference(const struct jvm_threads *threads, const struct jvm *jvm,
                               uint64_t address)
{
    if (!threads->has_narrow_references)
        return without_colours(threads, jvm_word(jvm, address));
    const uint64_t narrow = jvm_u32(jvm, address);
    return narrow ? threads->reference_base + (narrow << threads->reference_shift) : 0;
}

/* `*header_size` is where the length of an array is. */
static uint64_t class_of(const struct jvm *jvm, uint64_t object, uint64_t *header_size)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const bool is_compact = is_on(jvm, layout->option.compact_headers);
    const bool is_narrow = is_on(jvm, layout->option.narrow_classes);
    *header_size = is_compact ? WORD : layout->object.class + (is_narrow ? 4 : WORD);
    if (!is_narrow)
        return jvm_word(jvm, object + layout->object.class);
    const uint64_t narrow = is_compact ? jvm_word(jvm, object) >> layout->object.class_shift % 64
                                       : jvm_u32(jvm, object + layout->object.class);
    return jvm_word(jvm, layout->at.class_base) +
           (narrow << jvm_u32(jvm, layout->at.class_shift) % 64);
}

static bool read_string(const struct jvm_threads *threads, const struct jvm *jvm, uint64_t string,
                        char *out, size_t size)
{
    uint64_t header_size = 0;
    if (!string ||
        class_of(jvm, string, &header_size) != jvm_word(jvm, jvm->layout.at.string_class))
        return false;
    const uint64_t array = read_reference(threads, jvm, string + threads->value_field);
    const uint64_t coder = jvm_number(jvm, string + threads->coder_field, 1);
    /* The bytes follow the length; before version 25 they began at a whole word. */
    const uint64_t start =
        jvm->layout.version < 25 ? (header_size + 4 + WORD - 1) / WORD * WORD : header_size + 4;
    uint8_t bytes[LONGEST_NAME_BYTES];
    const size_t length = MIN(jvm_u32(jvm, array + header_size), sizeof bytes);
    return array && length && coder <= 1 && runtime_read(jvm->host, array + start, bytes, length) &&
           jvm_decode_text(cursor_over(bytes, length), coder ? JVM_UTF_16 : JVM_LATIN_1, out, size);
}

static bool learn_objects(struct jvm_threads *threads, const struct jvm *jvm)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t string_class = jvm_word(jvm, layout->at.string_class);
    threads->value_field = find_field(jvm, string_class, "value");
    threads->coder_field = find_field(jvm, string_class, "coder");
    if (threads->value_field && threads->coder_field)
        threads->name_field = find_field(jvm, jvm_word(jvm, layout->at.thread_class), "name");
    threads->has_colours = is_on(jvm, layout->option.zgc) &&
                           (layout->version >= 25 || is_on(jvm, layout->option.generational_zgc));
    threads->has_narrow_references = is_on(jvm, layout->option.narrow_oops);
    threads->reference_base = jvm_word(jvm, layout->at.oop_base);
    threads->reference_shift = jvm_u32(jvm, layout->at.oop_shift) % 64;
    return threads->name_field;
}

uint64_t jvm_threads_find_name(struct jvm_threads *threads, const struct jvm *jvm, uint64_t thread)
{
    const uint64_t object = jvm_word(jvm, jvm_word(jvm, thread + jvm->layout.thread.object));
    if (!object || (!threads->name_field && !learn_objects(threads, jvm)))
        return 0;
    return read_reference(threads, jvm, without_colours(threads, object) + threads->name_field);
}

bool jvm_threads_read_name(struct jvm_threads *threads, const struct jvm *jvm, uint64_t thread,
                           uint64_t string, char *out, size_t size)
{
    const uint32_t collections = jvm_u32(jvm, jvm->counters[JVM_COLLECTIONS].address);
    return read_string(threads, jvm, string, out, size) &&
           jvm_threads_find_name(threads, jvm, thread) == string &&
           jvm_u32(jvm, jvm->counters[JVM_COLLECTIONS].address) == collections;
}
