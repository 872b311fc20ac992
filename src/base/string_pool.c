#include "base/string_pool.h"

#include "base/hash.h"

const char *string_pool_intern_bytes(struct string_pool *pool, const char *text, size_t length)
{
    length = strnlen(text, length);
    const uint64_t hash = hash_bytes(text, length);
    id_table_for_each (id, &pool->index, hash) {
        const char *const known = pool->strings.items[id - 1];
        if (strncmp(known, text, length) == 0 && !known[length])
            return known;
    }
    const char *const copy = arena_string(&pool->text, text, length);
    vector_push(&pool->strings, copy);
    id_table_add(&pool->index, hash, (uint32_t)pool->strings.count);
    return copy;
}

const char *string_pool_intern(struct string_pool *pool, const char *text)
{
    return string_pool_intern_bytes(pool, text ? text : "", text ? strlen(text) : 0);
}

void string_pool_deinit(struct string_pool *pool)
{
    arena_deinit(&pool->text);
    vector_deinit(&pool->strings);
    id_table_deinit(&pool->index);
}
