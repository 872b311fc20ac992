#include "runtimes/python/qualified_names.h"

#include "base/text.h"

enum {
    WORD = sizeof(uint64_t),
    OBJECT_START = 128, /* holds all that is read of a function or a code object */
    CALLERS_SEARCHED = 8,
    DEEPEST_WRAPPING = 3,
    DEEPEST_NESTING = 2,
    PROPERTY_FUNCTIONS = 3,
    MOST_STEPS = 1 << 16,
    IS_TYPE = 1U << 31, /* a flag of an object's type */
};

struct search {
    struct python_view *view;
    uint64_t code, key; /* the second is the string object of its name */
    char *name;
    size_t steps;
};

static bool may_go_on(struct search *search)
{
    return search->steps++ < MOST_STEPS;
}

static uint64_t item_count(struct python_view *view, uint64_t tuple)
{
    return python_is(view, tuple, PYTHON_TUPLE) ? python_field(view, tuple, PY_OBJECT_LENGTH) : 0;
}

static uint64_t item(struct python_view *view, uint64_t tuple, uint64_t index)
{
    return python_word(view, tuple + view->layout.at[PY_TUPLE_ITEMS] + index * WORD);
}

/* `functools.wraps` gives a function another's name, which then ends differently. */
static bool take_name(struct search *search, uint64_t string)
{
    char found[PYTHON_TEXT_SIZE];
    if (!python_text(search->view, string, found))
        return false;
    const char *const dot = strrchr(found, '.');
    if (!text_equal(dot ? dot + 1 : found, search->name))
        return false;
    memcpy(search->name, found, strlen(found) + 1);
    return true;
}

/* The name follows the code, unless a sibling of the same name has already brought it. */
static bool is_defined_in(struct search *search, uint64_t parent, unsigned depth)
{
    struct python_view *const view = search->view;
    if (!python_is(view, parent, PYTHON_CODE))
        return false;
    const uint64_t constants = python_field(view, parent, PY_CODE_CONSTANTS);
    const uint64_t count = item_count(view, constants);
    uint64_t index = 0;
    while (index < count && may_go_on(search) && item(view, constants, index) != search->code)
        index++;
    if (index < count) {
        for (uint64_t i = 0; i <= index && i + 1 < count && may_go_on(search); i++)
            if (python_is(view, item(view, constants, i), PYTHON_CODE) &&
                take_name(search, item(view, constants, i + 1)))
                return true;
        return false;
    }
    for (uint64_t i = 0; depth > 1 && i < count && may_go_on(search); i++)
        if (is_defined_in(search, item(view, constants, i), depth - 1))
            return true;
    return false;
}

/* Whether the object is the function, or a decorator's result that holds it. */
static bool wraps(struct search *search, uint64_t object, unsigned depth)
{
    struct python_view *const view = search->view;
    const uint64_t body = object + view->layout.at[PY_OBJECT_BODY];
    if (!object || !may_go_on(search))
        return false;
    if (python_is(view, object, PYTHON_FUNCTION)) {
        if (python_field(view, object, PY_FUNCTION_CODE) == search->code)
            return take_name(search, python_field(view, object, PY_FUNCTION_NAME));
        const uint64_t cells = python_field(view, object, PY_FUNCTION_CLOSURE);
        for (uint64_t i = 0; depth && i < item_count(view, cells) && may_go_on(search); i++)
            if (wraps(search, item(view, cells, i), depth))
                return true;
        return false;
    }
    const size_t held = python_is(view, object, PYTHON_PROPERTY) ? PROPERTY_FUNCTIONS
                        : python_is(view, object, PYTHON_CELL) ||
                                python_is(view, object, PYTHON_CLASSMETHOD) ||
                                python_is(view, object, PYTHON_STATICMETHOD)
                            ? 1
                            : 0;
    for (size_t i = 0; depth && i < held; i++)
        if (wraps(search, python_word(view, body + i * WORD), depth - 1))
            return true;
    return false;
}

/* Names are interned, so keys compare by address. A private method's key has its class in front. */
static bool is_in_dict(struct search *search, uint64_t dict)
{
    struct python_view *const view = search->view;
    const bool is_private =
        text_starts_with(search->name, "__") && !text_ends_with(search->name, "__");
    const struct python_entries entries = python_dict_entries(view, dict);
    for (uint64_t i = 0; i < entries.count && may_go_on(search); i++)
        if ((is_private || python_entry_key(view, &entries, i) == search->key) &&
            wraps(search, python_entry_value(view, &entries, i), DEEPEST_WRAPPING))
            return true;
    return false;
}

static bool is_type(struct python_view *view, uint64_t object)
{
    return python_field(view, python_field(view, object, PY_OBJECT_TYPE), PY_TYPE_FLAGS) & IS_TYPE;
}

static bool is_inherited_by(struct search *search, uint64_t type)
{
    struct python_view *const view = search->view;
    const uint64_t ancestors =
        is_type(view, type) ? python_field(view, type, PY_TYPE_ANCESTORS) : 0;
    for (uint64_t i = 0; i < item_count(view, ancestors) && may_go_on(search); i++)
        if (is_in_dict(search, python_field(view, item(view, ancestors, i), PY_TYPE_DICT)))
            return true;
    return false;
}

static bool is_method(struct search *search, uint64_t frame)
{
    const uint64_t first = python_field(search->view, frame, PY_FRAME_LOCALS);
    return first && (is_inherited_by(search, python_field(search->view, first, PY_OBJECT_TYPE)) ||
                     is_inherited_by(search, first));
}

static bool is_below_a_global(struct search *search, uint64_t globals)
{
    struct python_view *const view = search->view;
    const struct python_entries entries = python_dict_entries(view, globals);
    for (uint64_t i = 0; i < entries.count; i++)
        python_want(view, python_entry_value(view, &entries, i), OBJECT_START);
    python_fetch(view);
    const uint64_t file = python_field(view, search->code, PY_CODE_FILE);
    for (uint64_t i = 0; i < entries.count && may_go_on(search); i++) {
        const uint64_t value = python_entry_value(view, &entries, i);
        if (python_is(view, value, PYTHON_FUNCTION)) {
            const uint64_t code = python_field(view, value, PY_FUNCTION_CODE);
            if (python_field(view, code, PY_CODE_FILE) == file &&
                is_defined_in(search, code, DEEPEST_NESTING))
                return true;
        } else if (is_type(view, value) &&
                   is_in_dict(search, python_field(view, value, PY_TYPE_DICT))) {
            return true;
        }
    }
    return false;
}

void python_qualify(struct python_view *view, const struct python_chain *chain, size_t index,
                    char name[PYTHON_TEXT_SIZE])
{
    const struct python_frame *const frame = &chain->items[index];
    struct search search = {view, frame->code, python_field(view, frame->code, PY_CODE_NAME), name};
    if (text_equal(name, "<module>"))
        return;
    for (size_t i = index + 1; i < MIN(chain->count, index + 1 + CALLERS_SEARCHED); i++)
        if (is_defined_in(&search, chain->items[i].code, 1))
            return;
    const uint64_t globals = python_field(view, frame->address, PY_FRAME_GLOBALS);
    if (!is_in_dict(&search, globals) && !is_method(&search, frame->address))
        is_below_a_global(&search, globals);
}
