#include "runtimes/python/objects.h"

enum {
    WORD = sizeof(uint64_t),
    MOST_ENTRIES = 4096,
    HAS_INLINE_VALUES = 1 << 2, /* flags of a type */
    HAS_MANAGED_DICT = 1 << 4,
    IS_HEAP_TYPE = 1 << 9,
    IS_KIND_OF_STR = 1 << 28,
};

static const char TYPE_NAMES[PYTHON_TYPE_COUNT][16] = {
    [PYTHON_STR] = "str",
    [PYTHON_BYTES] = "bytes",
    [PYTHON_CODE] = "code",
    [PYTHON_FRAME] = "frame",
    [PYTHON_TUPLE] = "tuple",
    [PYTHON_DICT] = "dict",
    [PYTHON_FUNCTION] = "function",
    [PYTHON_CELL] = "cell",
    [PYTHON_CLASSMETHOD] = "classmethod",
    [PYTHON_STATICMETHOD] = "staticmethod",
    [PYTHON_PROPERTY] = "property",
};

/* A type is known by its name and not by its symbol: a program may not export that, or may hold its
 * own copy of the library's. */
bool python_is(struct python_view *view, uint64_t object, enum python_type type)
{
    const uint64_t found = object % WORD ? 0 : python_field(view, object, PY_OBJECT_TYPE);
    if (!found || view->types[type])
        return found && found == view->types[type];
    char name[sizeof TYPE_NAMES[0]];
    const size_t size = strlen(TYPE_NAMES[type]) + 1;
    if (python_field(view, found, PY_TYPE_FLAGS) & IS_HEAP_TYPE ||
        !python_read(view, python_field(view, found, PY_TYPE_NAME), name, size) ||
        memcmp(name, TYPE_NAMES[type], size) != 0)
        return false;
    view->types[type] = found;
    return true;
}

static size_t put_character(uint32_t character, char *out)
{
    const bool is_raw_byte = character >= 0xdc80 && character <= 0xdcff;
    if ((character && character < 0x80) || is_raw_byte) {
        *out = (char)character;
        return 1;
    }
    if (!character || character > 0x10ffff)
        character = 0xfffd;
    const size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size; --i > 0; character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)(0xff00 >> size | character);
    return size;
}

/* `compile` keeps the file name that it is given, and some libraries' paths are subclasses. */
static bool is_kind_of_str(struct python_view *view, uint64_t object)
{
    return python_is(view, object, PYTHON_STR) ||
           (object % WORD == 0 &&
            python_field(view, python_field(view, object, PY_OBJECT_TYPE), PY_TYPE_FLAGS) &
                IS_KIND_OF_STR);
}

/* One that is not compact has a pointer where the characters would begin. */
static uint64_t find_characters(struct python_view *view, uint64_t object, uint32_t state)
{
    const uint32_t *const at = view->layout.at;
    if (!(state >> at[PY_STRING_COMPACT_BIT] & 1))
        return python_field(view, object, PY_STRING_WIDE_DATA);
    return object +
           at[state >> at[PY_STRING_ASCII_BIT] & 1 ? PY_STRING_ASCII_DATA : PY_STRING_WIDE_DATA];
}

bool python_text(struct python_view *view, uint64_t object, char out[PYTHON_TEXT_SIZE])
{
    const uint32_t *const at = view->layout.at;
    if (!is_kind_of_str(view, object))
        return false;
    const uint32_t state = (uint32_t)python_int(view, object, PY_STRING_STATE);
    const size_t width = state >> at[PY_STRING_WIDTH_BIT] & 7;
    const uint64_t whole_length = python_field(view, object, PY_STRING_LENGTH);
    const size_t length = MIN(whole_length, RUNTIME_LONGEST_NAME);
    if (width != 1 && width != 2 && width != 4)
        return false;
    const uint64_t data = find_characters(view, object, state);
    if (state >> at[PY_STRING_ASCII_BIT] & 1) {
        out[length] = '\0';
        return python_read(view, data, out, length);
    }
    uint8_t bytes[RUNTIME_LONGEST_NAME * sizeof(uint32_t)];
    if (!python_read(view, data, bytes, length * width))
        return false;
    struct cursor characters = cursor_over(bytes, length * width);
    size_t size = 0;
    while (characters.left && size < RUNTIME_LONGEST_NAME)
        size += put_character((uint32_t)cursor_number(&characters, width), out + size);
    out[size] = '\0';
    return true;
}

/* Of the hash index that lies before the entries. */
static uint64_t index_size(struct python_view *view, uint64_t keys)
{
    if (view->layout.minor > 10)
        return (uint64_t)1 << python_byte(view, keys, PY_KEYS_INDEX_SIZE) % 64;
    const uint64_t slots = python_field(view, keys, PY_KEYS_INDEX_SIZE);
    return slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
}

/* `values` is 0 unless several dictionaries share the keys. */
static struct python_entries entries_of(struct python_view *view, uint64_t keys, uint64_t values)
{
    const bool has_hashes = view->layout.minor == 10 || !python_byte(view, keys, PY_KEYS_KIND);
    const uint64_t first =
        keys + view->layout.at[PY_KEYS_INDEX] + index_size(view, keys) + (has_hashes ? WORD : 0);
    const uint64_t step = has_hashes ? 3 * WORD : 2 * WORD;
    const uint64_t count = python_field(view, keys, PY_KEYS_COUNT);
    return (struct python_entries){
        MIN(count, MOST_ENTRIES), first, step,
        values ? values + view->layout.at[PY_VALUES_ITEMS] : first + WORD, values ? WORD : step};
}

struct python_entries python_dict_entries(struct python_view *view, uint64_t dict)
{
    if (!python_is(view, dict, PYTHON_DICT))
        return (struct python_entries){0};
    return entries_of(view, python_field(view, dict, PY_DICT_KEYS),
                      python_field(view, dict, PY_DICT_VALUES));
}

/* The values of an instance that has no dictionary yet, or 0. `dict` is the word for that. */
static uint64_t bare_values(struct python_view *view, uint64_t instance, uint64_t type,
                            uint64_t dict)
{
    if (view->layout.minor == 11)
        return python_word(view, instance - view->layout.at[PY_OBJECT_DICT_BEFORE] - WORD);
    if (view->layout.minor == 12)
        return dict & 1 ? dict + 1 : 0;
    if (dict || !(python_field(view, type, PY_TYPE_FLAGS) & HAS_INLINE_VALUES))
        return 0;
    const uint64_t values = instance + python_field(view, type, PY_TYPE_INSTANCE_SIZE);
    return python_byte(view, values, PY_VALUES_ARE_VALID) ? values : 0;
}

struct python_entries python_attributes(struct python_view *view, uint64_t instance)
{
    const uint64_t type = python_field(view, instance, PY_OBJECT_TYPE);
    if (view->layout.minor == 10)
        return python_dict_entries(
            view, python_word(view, instance + python_field(view, type, PY_TYPE_DICT_OFFSET)));
    if (!(python_field(view, type, PY_TYPE_FLAGS) & HAS_MANAGED_DICT))
        return (struct python_entries){0};
    const uint64_t dict = python_word(view, instance - view->layout.at[PY_OBJECT_DICT_BEFORE]);
    const uint64_t values = bare_values(view, instance, type, dict);
    return values ? entries_of(view, python_field(view, type, PY_TYPE_SHARED_KEYS), values)
                  : python_dict_entries(view, dict);
}
