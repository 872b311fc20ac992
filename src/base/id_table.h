/* An index for interning: finds the id of a record that the caller keeps in its own array.
 * Ids are not 0. All zeroes is an empty table.
 *
 *     id_table_for_each (id, &table, hash)
 *         if (same(&records[id], wanted))
 *             return id;
 *     id_table_add(&table, hash, new_id);
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct id_slot {
    uint32_t hash, id;
};

struct id_table {
    struct id_slot *slots;
    size_t count, capacity;
};

void id_table_add(struct id_table *table, uint64_t hash, uint32_t id);
void id_table_deinit(struct id_table *table);

/* The next id that may have `hash`, or 0. `*step` starts at 0. */
static inline uint32_t id_table_next(const struct id_table *table, uint64_t hash, uint32_t *step)
{
    while (table->capacity) {
        const struct id_slot slot = table->slots[(hash + (*step)++) & (table->capacity - 1)];
        if (!slot.id || slot.hash == (uint32_t)hash)
            return slot.id;
    }
    return 0;
}

#define id_table_for_each(id, table, hash) \
    for (uint32_t id##_step = 0, (id); ((id) = id_table_next(table, hash, &id##_step));)
