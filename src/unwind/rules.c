#include "unwind/rules.h"

enum { FIRST_CAPACITY = 64 };

struct rule_table *rule_table_create(const struct module_tables *module)
{
    struct rule_table *const table = memory_zeroed(1, sizeof *table);
    table->entries = memory_zeroed(FIRST_CAPACITY, sizeof *table->entries);
    table->mask = FIRST_CAPACITY - 1;
    table->module = *module;
    return table;
}

void rule_table_destroy(struct rule_table *table)
{
    if (!table)
        return;
    vector_deinit(&table->rows);
    arena_deinit(&table->arena);
    free(table->entries);
    free(table);
}

static const struct rule *place(struct rule_table *table, const struct rule *rule)
{
    size_t at = hash_word(rule->key) & table->mask;
    while (table->entries[at].key)
        at = (at + 1) & table->mask;
    table->entries[at] = *rule;
    return &table->entries[at];
}

static void grow(struct rule_table *table)
{
    AUTO_FREE struct rule *old = table->entries;
    const size_t old_capacity = table->mask + 1;
    table->entries = memory_zeroed(old_capacity * 2, sizeof *table->entries);
    table->mask = old_capacity * 2 - 1;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].key)
            place(table, &old[i]);
}

const struct rule *rule_table_learn(struct rule_table *table, uint64_t address,
                                    enum rule_question question)
{
    struct rule rule = rule_derive(table, address, question);
    rule.key = rule_key(address, question);
    if (++table->count * 2 > table->mask)
        grow(table);
    return place(table, &rule);
}
