#include "runtimes/v8/function.h"

#include "base/text.h"
#include "runtimes/v8/strings.h"

/* A function's ScopeInfo is a row of words:
 *
 *     flags, parameters, locals, [start, end], the locals' names, their details,
 *     own name, its slot, inferred name, [start, end]
 *
 * The range of source is in the first place from V8 13 on, and in the second before. From
 * MOST_LISTED_NAMES locals on, their names are one word, which refers to a table. */
enum { MOST_LISTED_NAMES = 75, OWN_NAME = 0, INFERRED_NAME = 2, LATE_RANGE = 3, TAIL_WORDS = 5 };

struct naming {
    char name[RUNTIME_LONGEST_NAME];
    int64_t start, end; /* in the source; -1 if they are not known */
};

static int32_t scope_word(int32_t index)
{
    return V8_WORD + index * V8_WORD;
}

static bool read_scope(struct v8_heap *heap, const struct v8_object *scope, struct naming *out)
{
    const __typeof__(heap->layout.scope) *const layout = &heap->layout.scope;
    const int64_t locals = v8_integer(v8_field(scope, scope_word(layout->local_count)));
    const int64_t tail_start = scope_word(layout->first_local) +
                               (locals + (locals < MOST_LISTED_NAMES ? locals : 1)) * V8_WORD;
    const bool has_early_range = layout->first_local > layout->local_count + 1;
    uint64_t tail[TAIL_WORDS] = {0};
    if (locals < 0 || !v8_read(heap, v8_address(scope->value, tail_start), tail,
                               (has_early_range ? LATE_RANGE : TAIL_WORDS) * sizeof *tail))
        return false;
    for (int32_t i = 0; has_early_range && i < 2; i++)
        tail[LATE_RANGE + i] = v8_field(scope, scope_word(layout->local_count + 1 + i));
    out->start = v8_integer(tail[LATE_RANGE]);
    out->end = v8_integer(tail[LATE_RANGE + 1]);
    return v8_is_integer(tail[OWN_NAME + 1] | tail[LATE_RANGE] | tail[LATE_RANGE + 1]) &&
           v8_string_text(heap, tail[OWN_NAME], out->name) &&
           (*out->name || v8_string_text(heap, tail[INFERRED_NAME], out->name));
}

static bool read_naming(struct v8_heap *heap, const struct v8_object *shared, struct naming *out)
{
    const uint64_t value = v8_field(shared, heap->layout.shared.name_or_scope);
    struct v8_object object;
    /* It has only its name if its bytecode has been dropped, as an inlined function's may be. */
    return v8_read_object(heap, value, &object) == V8_SCOPE_INFO
               ? read_scope(heap, &object, out)
               : object.type == V8_STRING && v8_string_text(heap, value, out->name) && *out->name;
}

/* Reports add up by name, so a function without one is named by its place. */
static char *display_name(const struct v8_function *function, const struct naming *naming)
{
    const char *const file = function->script->file;
    const char *const place = *file ? text_base_name(file) : "eval";
    if (*naming->name)
        return string_copy(naming->name);
    /* Node.js makes each CommonJS module the body of a function. */
    if (!function->number || (naming->start <= 0 && naming->end >= function->script->length))
        return string_format("(top level %s)", place);
    return string_format("(anonymous %s:%u)", place, function->first_line);
}

static bool read_function(struct v8_heap *heap, const struct v8_object *shared,
                          struct v8_function *out)
{
    const __typeof__(heap->layout.shared) *const layout = &heap->layout.shared;
    const int32_t number_offset = layout->flags + (int32_t)sizeof(uint32_t);
    struct v8_object script;
    if (v8_read_object(heap, v8_field(shared, layout->script), &script) == V8_DEBUG_INFO)
        v8_read_object(heap, v8_field(&script, V8_DEBUG_INFO_SCRIPT), &script);
    if (script.type != V8_SCRIPT)
        return false;
    *out = (struct v8_function){.number = v8_half_field(shared, number_offset),
                                .script = v8_script_find(heap, &script),
                                .shared = shared->value};
    struct naming naming = {.start = out->number ? -1 : 0, .end = -1};
    if (!out->script || (out->number && !read_naming(heap, shared, &naming)))
        return false;
    v8_proof_add_field(&out->proof, shared, layout->script);
    v8_proof_add_field(&out->proof, shared, number_offset);
    v8_proof_add_field(&out->proof, &script, V8_SCRIPT_ID + (int32_t)sizeof(uint32_t));
    if (!v8_proof_holds(heap, &out->proof))
        return false;
    out->first_line = v8_script_line(out->script, naming.start);
    AUTO_FREE char *name = display_name(out, &naming);
    out->id = runtime_intern_function(heap->host, name, out->script->file, out->first_line);
    return true;
}

const struct v8_function *v8_function_find(struct v8_heap *heap, uint64_t value)
{
    const struct v8_function *const known = map_pointer(&heap->functions, v8_address(value, 1));
    if (known && v8_is_object(value) && v8_proof_holds(heap, &known->proof))
        return known;
    struct v8_object shared;
    if (v8_read_object(heap, value, &shared) == V8_SHARED_INFO_WRAPPER)
        v8_read_object(heap, v8_field(&shared, V8_WRAPPED_OBJECT), &shared);
    struct v8_function function;
    if (shared.type != V8_SHARED_INFO || !read_function(heap, &shared, &function))
        return NULL;
    struct v8_function *const kept = v8_heap_keep(heap, sizeof *kept);
    *kept = function;
    map_insert(&heap->functions, kept->shared)->pointer = kept;
    return kept;
}
