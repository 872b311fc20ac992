#include "base/id_table.h"

#include "base/memory.h"

static void id_table_place(struct id_table *table, struct id_slot slot)
{
    const size_t mask = table->capacity - 1;
    size_t at = slot.hash & mask;
    while (table->slots[at].id)
        at = (at + 1) & mask;
    table->slots[at] = slot;
}

void id_table_add(struct id_table *table, uint64_t hash, uint32_t id)
{
    if ((table->count + 1) * 4 > table->capacity * 3) {
        const struct id_table old = *table;
        table->capacity = MAX(old.capacity * 2, 16);
        table->slots = memory_zeroed(table->capacity, sizeof *table->slots);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].id)
                id_table_place(table, old.slots[i]);
        free(old.slots);
    }
    id_table_place(table, (struct id_slot){(uint32_t)hash, id});
    table->count++;
}

void id_table_deinit(struct id_table *table)
{
    free(table->slots);
    *table = (struct id_table){0};
}
