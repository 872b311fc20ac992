#include "runtimes/hotspot/methods.h"

#include "base/clock.h"
#include "runtimes/hotspot/changes.h"

enum { WORD = 8, LARGEST_BODY = 256 << 10, LONGEST_PART = RUNTIME_LONGEST_NAME / 2 };

/* How long a method is believed while no class is known to have gone. A debugger or an agent can
 * replace one without that, and without the count of classes only collections are noticed. */
static const uint64_t TRUST_NS = NS_PER_SECOND, TRUST_WITHOUT_COUNT_NS = 16 * NS_PER_MS;

static bool read_symbol(const struct jvm *jvm, uint64_t symbol, char *out, size_t size)
{
    const size_t length = jvm_number(jvm, symbol + jvm->layout.symbol.length, 2);
    if (!symbol || !length)
        return false;
    AUTO_FREE uint8_t *bytes = memory_zeroed(length, 1);
    return runtime_read(jvm->host, symbol + jvm->layout.symbol.body, bytes, length) &&
           jvm_decode_text(cursor_over(bytes, length), JVM_MODIFIED_UTF_8, out, size);
}

bool jvm_read_constant_text(const struct jvm *jvm, uint64_t pool, uint64_t index, char *out,
                            size_t size)
{
    return index &&
           read_symbol(jvm, jvm_word(jvm, pool + jvm->layout.pool.size + index * WORD), out, size);
}

/* The lines follow the bytecodes. */
static void read_body(const struct jvm *jvm, uint64_t end, bool has_lines,
                      struct jvm_method *method)
{
    const size_t size = MIN(end - method->code, LARGEST_BODY);
    AUTO_FREE uint8_t *bytes = memory_zeroed(size + 1, 1);
    struct cursor body =
        cursor_over(bytes, runtime_read_some(jvm->host, method->code, bytes, size));
    if (!cursor_bytes(&body, method->code_size))
        return;
    jvm_loops_find(bytes, method->code_size, &method->loops);
    if (has_lines)
        jvm_lines_decode(body, jvm->layout.version, &method->lines);
}

static uint32_t intern(const struct jvm *jvm, char *class, const char *name, const char *source,
                       uint32_t line)
{
    const char *const slash = strrchr(class, '/');
    AUTO_FREE char *file =
        string_format("%.*s%s", slash && *source ? (int)(slash + 1 - class) : 0, class, source);
    jvm_spell_class_name(class);
    AUTO_FREE char *whole = string_format("%s.%s", class, name);
    return runtime_intern_function(jvm->host, whole, file, line);
}

static bool read_method(const struct jvm *jvm, uint64_t address, struct jvm_method *out)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t constant = jvm_word(jvm, address + layout->method.constant);
    struct jvm_object method;
    struct jvm_object pool;
    if (!constant || constant % WORD ||
        !jvm_read_object(jvm, constant, layout->method.size, &method))
        return false;
    const uint64_t pool_at = jvm_field(&method, layout->method.pool, WORD);
    if (!pool_at || pool_at % WORD || !jvm_read_object(jvm, pool_at, layout->pool.size, &pool))
        return false;
    *out = (struct jvm_method){.code = constant + layout->method.size,
                               .code_size = jvm_field_u16(&method, layout->method.code_size)};
    const uint64_t size = (uint64_t)jvm_field_u32(&method, layout->method.words) * WORD;
    const uint64_t holder = jvm_field(&pool, layout->pool.holder, WORD);
    const uint64_t constants = jvm_field_u32(&pool, layout->pool.length);
    const uint64_t name_index = jvm_field_u16(&method, layout->method.name);
    const uint64_t source_index = jvm_field_u16(&pool, layout->pool.source);
    char class[LONGEST_PART];
    char name[LONGEST_PART];
    char source[LONGEST_PART];
    if (!holder || size < layout->method.size + out->code_size || constants > UINT16_MAX ||
        name_index >= constants || source_index >= constants ||
        !jvm_read_constant_text(jvm, pool_at, name_index, name, sizeof name) ||
        !read_symbol(jvm, jvm_word(jvm, holder + layout->class.name), class, sizeof class))
        return false;
    if (!jvm_read_constant_text(jvm, pool_at, source_index, source, sizeof source))
        *source = 0;
    read_body(jvm, constant + size,
              jvm_field_u16(&method, layout->method.flags) & layout->method.has_lines, out);
    out->function = intern(jvm, class, name, source, jvm_lines_find(&out->lines, 0));
    return true;
}

static void destroy(struct jvm_method *method)
{
    if (!method)
        return;
    vector_deinit(&method->lines.entries);
    vector_deinit(&method->loops.innermost);
    free(method);
}

void jvm_methods_deinit(struct jvm_methods *methods)
{
    map_for_each (entry, &methods->by_address)
        destroy(entry->pointer);
    map_deinit(&methods->by_address);
}

void jvm_methods_forget(struct jvm_methods *methods, uint64_t address)
{
    destroy(map_pointer(&methods->by_address, address));
    map_remove(&methods->by_address, address);
}

static struct jvm_method *read_again(struct jvm_methods *methods, struct jvm *jvm, uint64_t address,
                                     const struct jvm_method *known)
{
    struct jvm_method fresh;
    const bool is_read = read_method(jvm, address, &fresh);
    if (is_read) {
        const bool is_same =
            known && known->function == fresh.function && known->code == fresh.code;
        fresh.first_read_ns = is_same ? known->first_read_ns : clock_now_ns();
        fresh.alive_ns = jvm->sample_ns;
        if (!is_same && !jvm->is_still)
            jvm_count_changes(jvm);
    }
    jvm_methods_forget(methods, address);
    if (!is_read)
        return NULL;
    return map_insert(&methods->by_address, address)->pointer = memory_copy(&fresh, sizeof fresh);
}

const struct jvm_method *jvm_methods_find(struct jvm_methods *methods, struct jvm *jvm,
                                          uint64_t address)
{
    if (!address || address % WORD)
        return NULL;
    const struct jvm_method *method = map_pointer(&methods->by_address, address);
    const uint64_t trust_ns =
        jvm->counters[JVM_UNLOADED_CLASSES].address ? TRUST_NS : TRUST_WITHOUT_COUNT_NS;
    const bool is_due = method && (method->alive_ns < jvm_last_unloading_ns(jvm) ||
                                   method->alive_ns + trust_ns < jvm->sample_ns);
    /* The last samples of a process are read when it has gone. */
    if (!method || (is_due && jvm_u32(jvm, jvm->layout.at.version)))
        method = read_again(methods, jvm, address, method);
    const bool is_in_doubt = method && !jvm->is_still && method->first_read_ns > jvm->sample_ns &&
                             jvm_last_unloading_ns(jvm) > jvm->sample_ns;
    return is_in_doubt ? NULL : method;
}
