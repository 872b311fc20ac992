/* Labelled sentences about a profile, for the head of any report. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>

struct fact {
    const char *label;
    char *text; /* not yet escaped */
    bool is_caveat;
    bool is_minor; /* a caveat about less than 1% of the samples */
};

struct facts {
    struct fact *items;
    size_t count, capacity;
};

static inline void facts_deinit(struct facts *facts)
{
    vector_for_each (fact, facts)
        free(fact->text);
    vector_deinit(facts);
}
