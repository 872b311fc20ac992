#include "runtimes/v8/script.h"

#include "base/hash.h"
#include "base/text.h"
#include "runtimes/v8/strings.h"

#include <ctype.h>

enum {
    LONGEST_SOURCE = 64 << 20,
    MOST_LINES = 4 << 20,
    PIECE = 32768,
    TELLING_START = 256, /* of a source, since each worker numbers its scripts from one */
};

/* ES modules are named by URL. */
static void url_to_path(char *name)
{
    static const char scheme[] = "file://";
    if (!text_starts_with(name, scheme))
        return;
    char *to = name;
    for (const char *at = name + strlen(scheme); *at && *at != '?' && *at != '#'; at++) {
        const bool is_escape = *at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]);
        const long byte = is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : 0;
        *to++ = (char)(byte ?: *at);
        at += byte ? 2 : 0;
    }
    *to = '\0';
}

static bool count_lines(struct v8_heap *heap, const struct v8_object *source,
                        struct v8_script *script)
{
    AUTO_VECTOR(uint32_t) starts = {0};
    AUTO_FREE uint16_t *units = memory_resize(NULL, PIECE, sizeof *units);
    vector_push(&starts, 0);
    uint32_t after_return = 0; /* the position that follows the latest \r */
    for (uint32_t at = 0; at < script->length; at += PIECE) {
        const uint32_t count = MIN(PIECE, script->length - at);
        if (!v8_string_read(heap, source, at, count, units))
            return false;
        for (uint32_t i = 0; i < count; i++) {
            const uint16_t unit = units[i];
            if (unit != '\n' && unit != '\r' && (unit | 1) != 0x2029)
                continue;
            if (unit == '\n' && after_return && after_return == at + i)
                starts.count--;
            after_return = unit == '\r' ? at + i + 1 : 0;
            vector_push(&starts, at + i + 1);
        }
        if (starts.count > MOST_LINES)
            return true;
    }
    const size_t size = starts.count * sizeof *starts.items;
    script->line_starts = memcpy(v8_heap_keep(heap, size), starts.items, size);
    script->line_count = (uint32_t)starts.count;
    return true;
}

const struct v8_script *v8_script_find(struct v8_heap *heap, const struct v8_object *script)
{
    const __typeof__(heap->layout.script) *const layout = &heap->layout.script;
    char name[RUNTIME_LONGEST_NAME];
    struct v8_object source;
    v8_read_object(heap, v8_field(script, layout->source), &source);
    if (source.own_type < 0 || !v8_string_text(heap, v8_field(script, layout->name), name))
        return NULL;
    url_to_path(name);
    struct v8_script found = {
        .length = source.type == V8_STRING ? v8_string_length(heap, &source) : 0,
        .line_offset = v8_integer(v8_field(script, V8_SCRIPT_LINE_OFFSET)),
    };
    uint16_t start[TELLING_START] = {0};
    const bool has_text = found.length && found.length <= LONGEST_SOURCE &&
                          v8_string_read(heap, &source, 0, MIN(found.length, TELLING_START), start);
    uint64_t key = hash_combine(hash_bytes(name, strlen(name)), hash_bytes(start, sizeof start));
    key = hash_combine(key, v8_field(script, V8_SCRIPT_ID) | found.length) >> 1;
    const struct v8_script *const known = map_pointer(&heap->scripts, key);
    if (known)
        return known;
    if (has_text && !count_lines(heap, &source, &found))
        return NULL;
    /* Had the name or the text moved meanwhile, something else may have been read. */
    struct v8_proof unmoved = {0};
    v8_proof_add_field(&unmoved, script, layout->source);
    v8_proof_add_field(&unmoved, script, layout->name);
    if (!v8_proof_holds(heap, &unmoved))
        return NULL;
    found.file = memcpy(v8_heap_keep(heap, strlen(name) + 1), name, strlen(name) + 1);
    struct v8_script *const kept = v8_heap_keep(heap, sizeof *kept);
    *kept = found;
    map_insert(&heap->scripts, key)->pointer = kept;
    return kept;
}

uint32_t v8_script_line(const struct v8_script *script, int64_t position)
{
    if (!script->line_count || position < 0 || position > script->length)
        return 0;
    uint32_t low = 0;
    for (uint32_t high = script->line_count; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        if (script->line_starts[middle] <= position)
            low = middle;
        else
            high = middle;
    }
    const int64_t line = (int64_t)low + 1 + script->line_offset;
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
