#include "fake_jvm.h"

#include "base/text.h"
#include "runtimes/hotspot/layout_names.h"

enum { WORD = 8, SEGMENT_SHIFT = 6, STACK_SIZE = 512, HEAP_SIZE = 2048, MOST_TYPES = 64 };

void fake_jvm_write(struct fake_jvm *jvm, uint64_t address, uint64_t value, size_t size)
{
    memcpy(jvm->bytes + (address - FAKE_JVM_START), &value, size);
}

static void put(struct fake_jvm *jvm, uint64_t address, uint64_t value)
{
    fake_jvm_write(jvm, address, value, WORD);
}

static void put_bytes(struct fake_jvm *jvm, uint64_t address, const void *bytes, size_t size)
{
    memcpy(jvm->bytes + (address - FAKE_JVM_START), bytes, size);
}

static uint64_t take(uint64_t *next, size_t size)
{
    const uint64_t address = *next;
    *next += (size + WORD - 1) / WORD * WORD;
    return address;
}

static uint64_t new_object(struct fake_jvm *jvm, size_t size)
{
    return take(&jvm->next_object, size);
}

static uint64_t new_word(struct fake_jvm *jvm, uint64_t value)
{
    const uint64_t address = new_object(jvm, WORD);
    put(jvm, address, value);
    return address;
}

static uint64_t new_text(struct fake_jvm *jvm, const char *text)
{
    const uint64_t address = take(&jvm->next_table, strlen(text) + 1);
    put_bytes(jvm, address, text, strlen(text));
    return address;
}

static void export(struct fake_jvm *jvm, const char *table, const char *suffix, uint64_t value)
{
    snprintf(jvm->exports[jvm->export_count].name, sizeof jvm->exports[0].name, "gHotSpotVM%s%s",
             table, suffix);
    jvm->exports[jvm->export_count++].address = new_word(jvm, value);
}

/* Each entry is four words: a type, a name, whether it is static, and a value. */
static uint64_t export_table(struct fake_jvm *jvm, const char *table, size_t entries)
{
    const uint64_t address = take(&jvm->next_table, (entries + 1) * 4 * WORD);
    const bool is_type = text_equal(table, "Type");
    export(jvm, table, "s", address);
    export(jvm, table, "EntryArrayStride", 32);
    if (text_equal(table, "Struct")) {
        export(jvm, table, "EntryTypeNameOffset", 0);
        export(jvm, table, "EntryFieldNameOffset", 8);
        export(jvm, table, "EntryIsStaticOffset", 16);
        export(jvm, table, "EntryOffsetOffset", 24);
        export(jvm, table, "EntryAddressOffset", 24);
    } else {
        export(jvm, table, is_type ? "EntryTypeNameOffset" : "EntryNameOffset", 8);
        export(jvm, table, is_type ? "EntrySizeOffset" : "EntryValueOffset", 24);
    }
    return address;
}

struct offsets {
    const char *types[MOST_TYPES];
    uint64_t taken[MOST_TYPES];
};

/* A class and its subclasses share one run of offsets. Some fields hold two words. */
static uint64_t next_offset(struct offsets *offsets, const char *type)
{
    const bool is_blob =
        strstr("CodeBlob CompiledMethod nmethod", type) && strcmp(type, "Method") != 0;
    const char *const family = is_blob                              ? "CodeBlob"
                               : text_equal(type, "InstanceKlass")  ? "Klass"
                               : text_equal(type, "JavaThread")     ? "Thread"
                               : text_starts_with(type, "Growable") ? "Growable"
                                                                    : type;
    size_t i = 0;
    while (offsets->types[i] && !text_equal(offsets->types[i], family))
        i++;
    offsets->types[i] = family;
    const bool is_wide = text_equal(family, "CodeHeap") || text_equal(family, "Thread");
    return offsets->taken[i] += is_wide ? 3 * WORD : WORD;
}

static uint64_t choose_value(struct fake_jvm *jvm, struct offsets *offsets,
                             const struct jvm_layout_name *name)
{
    switch (name->kind) {
    case JVM_FIELD:
        return next_offset(offsets, name->type);
    case JVM_TYPE:
        return text_equal(name->name, "nmethod")       ? 256
               : text_equal(name->name, "ConstMethod") ? 48
                                                       : 32;
    case JVM_VARIABLE:
    case JVM_OPTION:
        return new_word(jvm, 0);
    default:
        return 4;
    }
}

static void describe_itself(struct fake_jvm *jvm, unsigned version, const char *left_out)
{
    const unsigned bit = version == 17 ? JVM_17 : version == 21 ? JVM_21 : JVM_25;
    uint64_t next[] = {[JVM_FIELD] = export_table(jvm, "Struct", JVM_LAYOUT_NAME_COUNT),
                       [JVM_TYPE] = export_table(jvm, "Type", 16),
                       [JVM_INTEGER] = export_table(jvm, "IntConstant", 16),
                       [JVM_LONG] = export_table(jvm, "LongConstant", 16),
                       [JVM_OPTION] = take(&jvm->next_table, 512)};
    const uint64_t options = next[JVM_OPTION];
    struct offsets offsets = {0};
    for (const struct jvm_layout_name *name = JVM_LAYOUT_NAMES;
         name < JVM_LAYOUT_NAMES + JVM_LAYOUT_NAME_COUNT; name++) {
        if (!(name->versions & bit))
            continue;
        const uint64_t value = choose_value(jvm, &offsets, name);
        memcpy((char *)&jvm->layout + name->member, &value, sizeof value);
        if (left_out && text_equal(left_out, name->name))
            continue;
        const uint64_t entry[] = {new_text(jvm, name->type), new_text(jvm, name->name),
                                  name->kind == JVM_OPTION ? value : name->kind == JVM_VARIABLE,
                                  value};
        put_bytes(jvm,
                  take(&next[name->kind == JVM_VARIABLE ? JVM_FIELD : name->kind], sizeof entry),
                  entry, sizeof entry);
    }
    jvm->layout.version = version;
    put(jvm, jvm->layout.at.version, version);
    put(jvm, jvm->layout.at.flags, options);
    put(jvm, jvm->layout.at.flag_count, (next[JVM_OPTION] - options) / 32);
}

static uint64_t new_symbol(struct fake_jvm *jvm, const char *text)
{
    const uint64_t symbol = new_object(jvm, jvm->layout.symbol.body + strlen(text));
    put(jvm, symbol + jvm->layout.symbol.length, strlen(text));
    put_bytes(jvm, symbol + jvm->layout.symbol.body, text, strlen(text));
    return symbol;
}

/* Small numbers, as this version writes them. */
static void put_numbers(struct fake_jvm *jvm, uint64_t address, const uint8_t *numbers,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        fake_jvm_write(jvm, address + i, numbers[i] + (jvm->layout.version > 17 ? 1U : 0U), 1);
}

enum { TEXT_FILE = 1, TEXT_MAIN, TEXT_TOTAL, TEXT_PRICE, TEXT_NAME, TEXT_VALUE, TEXT_CODER, TEXTS };

/* The one class also stands for Thread and String: its fields are at 32, 40 and 48. */
static uint64_t new_class(struct fake_jvm *jvm, uint64_t *pool)
{
    static const char *const TEXT[] = {"",      "Cart.java", "main",  "total",
                                       "price", "name",      "value", "coder"};
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t class = new_object(jvm, 32);
    const uint64_t fields = new_object(jvm, 64);
    *pool = new_object(jvm, layout->pool.size + (size_t)TEXTS * WORD);
    put(jvm, *pool + layout->pool.holder, class);
    put(jvm, *pool + layout->pool.length, TEXTS);
    put(jvm, *pool + layout->pool.source, TEXT_FILE);
    for (size_t i = 1; i < TEXTS; i++)
        put(jvm, *pool + layout->pool.size + i * WORD, new_symbol(jvm, TEXT[i]));
    const uint64_t name = new_symbol(jvm, "shop/Cart");
    jvm->class_name = name + layout->symbol.body;
    put(jvm, class + layout->class.name, name);
    put(jvm, class + layout->class.pool, *pool);
    put(jvm, class + layout->class.fields, fields);
    put(jvm, fields, 18);
    for (uint8_t i = 0; i < 3; i++) {
        const uint8_t offset = (uint8_t)(32 + i * WORD);
        const uint16_t old[] = {0, TEXT_NAME + i, 0, 0, (uint16_t)(offset << 2 | 1), 0};
        const uint8_t new[] = {TEXT_NAME + i, 0, offset, 0, 0};
        if (layout->version == 17)
            put_bytes(jvm, fields + layout->list.of_bytes + i * sizeof old, old, sizeof old);
        else
            put_numbers(jvm, fields + layout->list.of_bytes + 2 + i * sizeof new, new, sizeof new);
    }
    if (layout->version > 17)
        put_numbers(jvm, fields + layout->list.of_bytes, (uint8_t[]){3, 0}, 2);
    return class;
}

/* Its first four bytecodes are on `line`, and the other four on the next. */
static uint64_t new_method(struct fake_jvm *jvm, uint64_t pool, unsigned name, uint8_t line,
                           uint64_t *code)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t method = new_object(jvm, 16);
    const uint64_t constant = new_object(jvm, layout->method.size + 16);
    *code = constant + layout->method.size;
    put(jvm, method + layout->method.constant, constant);
    put(jvm, constant + layout->method.words, layout->method.size / WORD + 2);
    put(jvm, constant + layout->method.pool, pool);
    put(jvm, constant + layout->method.flags, layout->method.has_lines);
    put(jvm, constant + layout->method.code_size, 8);
    put(jvm, constant + layout->method.name, name);
    put_bytes(jvm, *code + 8, (uint8_t[]){0xff, 0, 0, 4 << 3 | 1}, 4);
    put_numbers(jvm, *code + 9, (uint8_t[]){0, (uint8_t)(2 * line)}, 2);
    return method;
}

/* A field that is an address in old versions, and an offset from the blob in new ones. */
static void put_place(struct fake_jvm *jvm, uint64_t blob, uint64_t field, uint64_t address)
{
    put(jvm, blob + field, jvm->layout.version < 25 ? address : address - blob);
}

enum { BLOCK_SIZE = 640, BLOB_CODE = 256, BLOB_CODE_END = 384 };

static uint64_t new_blob(struct fake_jvm *jvm, uint64_t heap, uint64_t map, size_t index,
                         const char *name)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t block = heap + index * BLOCK_SIZE;
    const uint64_t blob = block + layout->heap.block_size;
    for (size_t i = 0; i < BLOCK_SIZE >> SEGMENT_SHIFT; i++)
        fake_jvm_write(jvm, map + ((block - heap) >> SEGMENT_SHIFT) + i, i, 1);
    put(jvm, block + layout->heap.is_used, 1);
    put(jvm, blob + layout->blob.name, new_text(jvm, name));
    put(jvm, blob + layout->blob.size, BLOCK_SIZE - layout->heap.block_size);
    put_place(jvm, blob, layout->blob.code, blob + BLOB_CODE);
    put_place(jvm, blob, layout->blob.code_end, blob + BLOB_CODE_END);
    return blob;
}

/* Its frame has four words. It is kept as data, and never run. */
__asm__(".pushsection .rodata\n"
        "fake_total_code:\n"
        "   push %rbp\n"
        "   sub $16, %rsp\n"
        "   call fake_total_code\n"
        "   add $16, %rsp\n"
        "   pop %rbp\n"
        "   ret\n"
        ".popsection");
extern const uint8_t fake_total_code[FAKE_TOTAL_DEOPT];

static void fill_total(struct fake_jvm *jvm, uint64_t blob, uint64_t total, uint64_t price)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const bool is_old = layout->version < 25;
    const uint64_t code = blob + BLOB_CODE;
    const uint64_t metadata = blob + BLOB_CODE_END;
    const uint64_t scopes = metadata + (is_old ? 16 : 48);
    const uint64_t records = metadata + (is_old ? 32 : 16);
    jvm->total_blob = blob;
    jvm->total_code = code;
    put_bytes(jvm, code, fake_total_code, sizeof fake_total_code);
    put(jvm, metadata, total);
    put(jvm, metadata + WORD, price);
    /* At 1: `total` at bytecode 4. At 4: `price` at bytecode 0, called from there. */
    put_numbers(jvm, scopes + 1, (uint8_t[]){0, 1, 5, 1, 2, 1}, 6);
    put(jvm, records + layout->record.offset, FAKE_TOTAL_RETURNED);
    put(jvm, records + layout->record.scope, 4);
    put(jvm, blob + layout->blob.frame_size, 4);
    put(jvm, blob + layout->blob.frame_complete, FAKE_TOTAL_CALL);
    put(jvm, blob + layout->nmethod.method, total);
    put(jvm, blob + layout->nmethod.id, 1);
    put(jvm, blob + layout->nmethod.stubs, BLOB_CODE + FAKE_TOTAL_DEOPT);
    put(jvm, blob + layout->nmethod.verified_entry, is_old ? code : 0);
    put_place(jvm, blob, layout->nmethod.deopt, code + FAKE_TOTAL_DEOPT);
    put(jvm, blob + layout->nmethod.original_pc, WORD);
    put(jvm, blob + layout->nmethod.records, records - blob);
    put_place(jvm, blob, layout->nmethod.scopes, scopes);
    if (is_old) {
        put(jvm, blob + layout->nmethod.metadata, metadata - blob);
        put(jvm, blob + layout->nmethod.records_end, records + layout->record.size - blob);
        return;
    }
    put(jvm, blob + layout->nmethod.constant_data, blob);
    put(jvm, blob + layout->nmethod.constant_size, scopes + 16 - blob);
    put(jvm, blob + layout->nmethod.mutable_data, metadata);
    put(jvm, blob + layout->nmethod.mutable_size, 16);
}

/* Returns the address to which compiled code returns. */
static uint64_t fill_interpreter(struct fake_jvm *jvm, uint64_t blob)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t queue = new_object(jvm, 32);
    const uint64_t first = blob + BLOB_CODE;
    put(jvm, layout->at.interpreter, queue);
    put(jvm, queue + layout->interpreter.buffer, first);
    put(jvm, queue + layout->interpreter.end, 128);
    for (uint64_t codelet = first; codelet < first + 128; codelet += 64) {
        put(jvm, codelet + layout->interpreter.size, 64);
        put(jvm, codelet + layout->interpreter.description,
            new_text(jvm, codelet == first ? "invoke return entry points" : "method entry point"));
        put_bytes(jvm, codelet + 32, fake_total_code, sizeof fake_total_code);
    }
    return first + 32;
}

static uint64_t new_code_heap(struct fake_jvm *jvm, uint64_t heap)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t map = new_object(jvm, HEAP_SIZE >> SEGMENT_SHIFT);
    const uint64_t record = new_object(jvm, 96);
    const uint64_t list = new_object(jvm, 24);
    put(jvm, layout->at.heaps, list);
    put(jvm, list + layout->list.length, 1);
    put(jvm, list + layout->list.items, new_word(jvm, record));
    put(jvm, record + layout->heap.memory + layout->heap.low, heap);
    put(jvm, record + layout->heap.memory + layout->heap.high, heap + HEAP_SIZE);
    put(jvm, record + layout->heap.segment_map + layout->heap.low, map);
    put(jvm, record + layout->heap.segment_shift, SEGMENT_SHIFT);
    return map;
}

static void add_thread(struct fake_jvm *jvm, uint64_t class)
{
    static const char NAME[] = "caf\xe9 worker with a long name";
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t list = new_object(jvm, 24);
    const uint64_t system = new_object(jvm, 16);
    const uint64_t object = new_object(jvm, 56); /* both the Thread and its String */
    const uint64_t array = new_object(jvm, 64);
    jvm->thread = new_object(jvm, 96);
    put(jvm, layout->at.threads, list);
    put(jvm, layout->at.thread_class, class);
    put(jvm, layout->at.string_class, class);
    put(jvm, list + layout->thread.count, 1);
    put(jvm, list + layout->thread.items, new_word(jvm, jvm->thread));
    put(jvm, jvm->thread + layout->thread.system, system);
    put(jvm, system + layout->thread.id, FAKE_JVM_TID);
    put(jvm, jvm->thread + layout->thread.object, new_word(jvm, object));
    put(jvm, jvm->thread + layout->thread.anchor + layout->thread.anchor_sp, jvm->main_sp);
    put(jvm, jvm->thread + layout->thread.anchor + layout->thread.anchor_fp, jvm->main_fp);
    put(jvm, object + layout->object.class, class);
    put(jvm, object + 32, object);
    put(jvm, object + 40, array);
    put(jvm, array + 16, strlen(NAME));
    put_bytes(jvm, array + (layout->version < 25 ? 24 : 20), NAME, strlen(NAME));
}

/* Returns the address of its value. */
static uint64_t put_counter(struct fake_jvm *jvm, uint64_t entry, uint64_t length, const char *name)
{
    put(jvm, entry + jvm->layout.counter.length, length);
    put(jvm, entry + jvm->layout.counter.value, 80);
    put(jvm, entry + jvm->layout.counter.name, 48);
    put_bytes(jvm, entry + 48, name, strlen(name));
    return entry + 80;
}

static void add_counters(struct fake_jvm *jvm)
{
    enum { HEADER = 24, ENTRY = 88, USED = HEADER + 2 * ENTRY };
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t start = new_object(jvm, USED);
    const uint64_t heap = new_object(jvm, 16);
    put(jvm, layout->at.counters, start);
    put(jvm, layout->at.java_heap, heap);
    put(jvm, start + layout->counter.first, HEADER);
    put(jvm, start + layout->counter.used, USED);
    jvm->collections = heap + layout->object.collections;
    jvm->unloaded_classes = put_counter(jvm, start + HEADER, ENTRY, "java.cls.unloadedClasses");
    jvm->full_collections =
        put_counter(jvm, start + HEADER + ENTRY, 0, "sun.gc.collector.1.invocations");
}

static void fill_stack(struct fake_jvm *jvm, uint64_t stack, uint64_t main, uint64_t bytecode,
                       uint64_t call_stub)
{
    const uint64_t stub_fp = stack + 256;
    jvm->total_sp = stack + 64;
    jvm->main_sp = jvm->total_sp + 32;
    jvm->main_fp = jvm->main_sp + 96;
    put(jvm, jvm->total_sp + WORD, jvm->total_code + FAKE_TOTAL_RETURNED);
    put(jvm, jvm->main_sp - 16, jvm->main_fp);
    put(jvm, jvm->main_sp - 8, jvm->main_return);
    put(jvm, jvm->main_fp - 64, bytecode);
    put(jvm, jvm->main_fp - 24, main);
    put(jvm, jvm->main_fp - 8, jvm->main_fp + 16);
    put(jvm, jvm->main_fp, stub_fp);
    put(jvm, jvm->main_fp + 8, call_stub);
    put(jvm, stub_fp + 8, 0x1234);
    put(jvm, jvm->layout.at.call_stub_return, call_stub);
}

void fake_jvm_build(struct fake_jvm *jvm, unsigned version, const char *left_out)
{
    memset(jvm, 0, sizeof *jvm);
    jvm->next_object = FAKE_JVM_START;
    jvm->next_table = FAKE_JVM_START + FAKE_JVM_OBJECT_BYTES;
    const uint64_t stack = new_object(jvm, STACK_SIZE);
    const uint64_t heap = new_object(jvm, HEAP_SIZE);
    describe_itself(jvm, version, left_out);
    const uint64_t map = new_code_heap(jvm, heap);
    uint64_t pool = 0;
    uint64_t code = 0;
    const uint64_t class = new_class(jvm, &pool);
    const uint64_t total = new_method(jvm, pool, TEXT_TOTAL, 20, &code);
    const uint64_t price = new_method(jvm, pool, TEXT_PRICE, 30, &code);
    const uint64_t main = new_method(jvm, pool, TEXT_MAIN, 10, &code);
    fill_total(jvm, new_blob(jvm, heap, map, 0, "nmethod"), total, price);
    jvm->main_return = fill_interpreter(jvm, new_blob(jvm, heap, map, 1, "Interpreter"));
    const uint64_t stubs = new_blob(jvm, heap, map, 2, "StubRoutines (1)") + BLOB_CODE;
    put_bytes(jvm, stubs, fake_total_code, sizeof fake_total_code);
    fill_stack(jvm, stack, main, code + 5, stubs + FAKE_TOTAL_RETURNED);
    add_thread(jvm, class);
    add_counters(jvm);
}
