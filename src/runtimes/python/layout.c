#include "runtimes/python/layout.h"

#include "base/memory.h"

enum {
    FIRST_SELF_DESCRIBING = 13,
    RELEASE_CANDIDATE = 0xc, /* until then the layouts still change */
    LARGEST_OFFSET = 1 << 20,
};

/* Part of the stable interface. They differ only if the description itself has another layout. */
static const enum python_field FIXED_FIELDS[] = {PY_OBJECT_TYPE, PY_OBJECT_BODY, PY_OBJECT_LENGTH,
                                                 PY_BYTES_DATA, PY_STRING_LENGTH};

static uint64_t word_at(struct cursor runtime, size_t offset)
{
    cursor_bytes(&runtime, offset);
    return cursor_u64(&runtime);
}

/* The cookie before it is written only when the interpreter starts. */
uint32_t python_described_version(struct cursor runtime)
{
    const uint64_t version = word_at(runtime, sizeof(uint64_t));
    return version >> 24 == 3 && (version >> 16 & 0xff) >= FIRST_SELF_DESCRIBING ? (uint32_t)version
                                                                                 : 0;
}

static bool take_description(const struct python_layout_table *table, struct cursor runtime,
                             struct python_layout *out)
{
    for (size_t field = 0; field < PY_FIELD_COUNT; field++) {
        if (!table->described_at[field])
            continue;
        const uint64_t offset = word_at(runtime, table->described_at[field]);
        if (offset > LARGEST_OFFSET || table->described_at[field] + sizeof offset > runtime.left)
            return false;
        out->at[field] = (uint32_t)offset;
    }
    for (size_t i = 0; i < COUNT_OF(FIXED_FIELDS); i++)
        if (out->at[FIXED_FIELDS[i]] != table->layout.at[FIXED_FIELDS[i]])
            return false;
    return true;
}

bool python_layout_choose(uint32_t version, struct cursor runtime, struct python_layout *out)
{
    const unsigned minor = version >> 16 & 0xff;
    const bool is_described = minor >= FIRST_SELF_DESCRIBING;
    if (version >> 24 != 3 || (version >> 4 & 0xf) < RELEASE_CANDIDATE ||
        (is_described && python_described_version(runtime) != version))
        return false;
    const bool is_free_threaded = is_described && word_at(runtime, 2 * sizeof(uint64_t));
    for (const struct python_layout_table *table = PYTHON_LAYOUT_TABLES; table->layout.minor;
         table++) {
        if (table->layout.minor == minor && table->layout.is_free_threaded == is_free_threaded) {
            *out = table->layout;
            return take_description(table, runtime, out);
        }
    }
    return false;
}
