/* How to step from each address of one module to its caller: worked out once, then looked up. */
#pragma once

#include "base/hash.h"
#include "base/vector.h"
#include "unwind/module_tables.h"

enum rule_kind {
    RULE_NONE,          /* there is no way on */
    RULE_LAYOUT,        /* the usual frame, from the unwind table */
    RULE_ROW,           /* any other row of the unwind table */
    RULE_DERIVED,       /* a layout read from the code; its result must be checked */
    RULE_FRAME_POINTER, /* the code keeps a chain of frame pointers */
    RULE_AS_GENERATED,  /* it keeps one, but may have no frame of its own here */
    RULE_STACK_SWITCH,  /* it has no frame, and its caller is on another stack */
    RULE_SIGNAL,        /* a signal handler returns here */
    RULE_OUTERMOST,     /* a thread or coroutine starts here */
};

struct rule {
    uint64_t key; /* 0 in a free entry */
    union {
        struct frame_layout layout;
        uint32_t row; /* an index into the table's `rows` */
    };
    uint8_t kind;
    bool keeps_frame_pointer : 1; /* so the chain may serve if a derived layout fails */
    bool is_artificial : 1;    /* returned to without a call, so it is named by its own address */
    bool may_start_thread : 1; /* `clone` may return here, on a new and empty stack */
    bool follows_call : 1;     /* known only for RULE_QUESTION_CALLER */
};

enum rule_question {
    RULE_QUESTION_SAMPLED, /* the thread is about to run the instruction here */
    RULE_QUESTION_RETURN,  /* a call returns here */
    /* As those two, for a layout that rests on the stack pointer alone. */
    RULE_QUESTION_SAMPLED_BY_SP,
    RULE_QUESTION_RETURN_BY_SP,
    RULE_QUESTION_CALLER, /* can this be a return address? */
};

struct rule_table {
    struct rule *entries;
    size_t count, mask;
    struct module_tables module;
    VECTOR(const struct cfi_row *) rows;
    struct arena arena;
};

/* The context of `module` must outlive the table. */
struct rule_table *rule_table_create(const struct module_tables *module);
void rule_table_destroy(struct rule_table *table);

const struct rule *rule_table_learn(struct rule_table *table, uint64_t address,
                                    enum rule_question question);

static inline uint64_t rule_key(uint64_t address, enum rule_question question)
{
    return address << 3 | (question + 1U);
}

/* `address` is a file address. The rule is valid until the next look-up in this table. */
static inline const struct rule *rule_table_find(struct rule_table *table, uint64_t address,
                                                 enum rule_question question)
{
    const uint64_t key = rule_key(address, question);
    for (size_t at = hash_word(key);; at++) {
        const struct rule *const rule = &table->entries[at & table->mask];
        if (rule->key == key)
            return rule;
        if (!rule->key)
            return rule_table_learn(table, address, question);
    }
}

/* Works a rule out afresh; `rule_table_find` is the way to get one. */
struct rule rule_derive(struct rule_table *table, uint64_t address, enum rule_question question);
