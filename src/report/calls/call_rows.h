/* A profile of probed calls as the rows of its tables. */
#pragma once

#include "profile/latency/by_function.h"
#include "profile/latency/estimates.h"

enum call_row_kind {
    ROWS_OF_FUNCTIONS, /* dappprof's */
    ROWS_OF_SYMBOLS,   /* perfcnt's: by name alone, or with the two objects */
};

struct call_row {
    char *module, *name; /* escaped; a symbol's module is "" */
    uint64_t start;
    int64_t calls, untimed_calls;
    struct estimated estimated;
    struct function_latency latency;

    int64_t value; /* in the table that is being written */
    bool is_value_estimated;
};

struct call_rows {
    const struct profile *profile;
    enum call_row_kind kind;
    VECTOR(struct call_row) list;
    VECTOR(struct call_row *) order; /* those that tables show, the lightest first */
    uint32_t *of_sample;             /* indexes of `list` */
    struct string_pool symbols;
    struct map index; /* a function or an interned symbol -> 1 + an index of `list` */
};

void call_rows_init(struct call_rows *rows, const struct profile *profile, enum call_row_kind kind);
void call_rows_deinit(struct call_rows *rows);

#define AUTO_CALL_ROWS CLEANUP(call_rows_deinit) struct call_rows

/* Sets the values to those of a column, and the order by them. Only the times of functions can be
 * had with callees. If there is no such column, it returns false and the values are 0. */
bool call_rows_fill(struct call_rows *rows, const char *value_type, bool with_callees);
/* Sets the order after the values have changed. */
void call_rows_sort(struct call_rows *rows);

static inline int64_t call_row_timed(const struct call_row *row)
{
    return row->calls - row->untimed_calls;
}
