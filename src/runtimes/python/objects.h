/* Python's basic objects, as they lie in the target. */
#pragma once

#include "runtimes/python/view.h"

enum { PYTHON_TEXT_SIZE = RUNTIME_LONGEST_NAME + 8 };

/* The entries of a dictionary, or an instance's attributes. A key or a value may be NULL. */
struct python_entries {
    uint64_t count;
    uint64_t keys, key_step;
    uint64_t values, value_step;
};

/* Of exactly that type, and no subclass. */
bool python_is(struct python_view *view, uint64_t object, enum python_type type);
/* A str or a subclass as UTF-8, cut to fit. A byte that a file name could not decode is that byte
 * again. */
bool python_text(struct python_view *view, uint64_t object, char out[PYTHON_TEXT_SIZE]);

/* Both have none if the object is something else. Very many are cut short. */
struct python_entries python_dict_entries(struct python_view *view, uint64_t dict);
struct python_entries python_attributes(struct python_view *view, uint64_t instance);

static inline uint64_t python_entry_key(struct python_view *view,
                                        const struct python_entries *entries, uint64_t index)
{
    return python_word(view, entries->keys + index * entries->key_step);
}

static inline uint64_t python_entry_value(struct python_view *view,
                                          const struct python_entries *entries, uint64_t index)
{
    return python_word(view, entries->values + index * entries->value_step);
}

/* The object behind a frame's reference, which from 3.14 has a tag in its low bits. */
static inline uint64_t python_untagged(uint64_t reference)
{
    return reference & ~(uint64_t)3;
}
