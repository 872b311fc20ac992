#include "report/calls/call_rows.h"

#include "base/text.h"
#include "profile/call_keys.h"
#include "profile/columns_and_labels.h"
#include "report/calls/probe_notes.h"

#include <inttypes.h>

static const char *symbol_of(struct call_rows *rows, const char *name, uint32_t labels)
{
    const struct profile *const profile = rows->profile;
    AUTO_FREE char *split =
        profile_property_number(profile, PROPERTY_BY_CALLER)
            ? string_format("%s (%s -> %s)", name, profile_label_text(profile, labels, LABEL_FROM),
                            profile_label_text(profile, labels, LABEL_TO))
            : NULL;
    return string_pool_intern(&rows->symbols, split ?: name);
}

/* The pointer is valid until the next call. */
static struct call_row *row_of(struct call_rows *rows, uint32_t stack, uint32_t labels)
{
    const struct profile *const profile = rows->profile;
    const uint32_t id = profile_leaf_function(profile, stack);
    const struct profile_function *const function = &profile->functions.items[id];
    const char *const symbol =
        rows->kind == ROWS_OF_SYMBOLS ? symbol_of(rows, function->name, labels) : NULL;
    struct map_entry *const known = map_insert(&rows->index, symbol ? (uintptr_t)symbol : id);
    if (!known->value) {
        const char *const path = symbol ? "" : profile->mappings.items[function->mapping].path;
        vector_push(&rows->list, {text_escaped(text_base_name(path), NULL),
                                  text_escaped(symbol ?: function->name, NULL), function->start});
        known->value = rows->list.count;
    }
    return &rows->list.items[known->value - 1];
}

static void add_samples(struct call_rows *rows)
{
    const struct profile *const profile = rows->profile;
    AUTO_FREE struct estimated *estimates = estimates_by_stack(profile);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample sample = profile->samples.items[i];
        struct call_row *const row = row_of(rows, sample.stack, sample.labels);
        const int64_t calls = probe_sample_value(profile, i, VALUE_CALLS);
        rows->of_sample[i] = (uint32_t)(row - rows->list.items);
        row->calls += calls;
        row->untimed_calls +=
            profile_label_number(profile, sample.labels, LABEL_UNTIMED) ? calls : 0;
        estimated_add(&row->estimated, estimates[sample.stack]);
    }
}

static void add_latency(struct call_rows *rows)
{
    const struct latency *const latency = &rows->profile->latency;
    vector_for_each (entry, &latency->entries) {
        struct call_row *const row = row_of(rows, entry->stack, entry->labels);
        histogram_merge(&row->latency.histogram, &entry->histogram);
    }
    vector_for_each (call, &latency->slow_calls) {
        struct call_row *const row = row_of(rows, call->stack, call->labels);
        vector_push(&row->latency.slowest, *call);
    }
    vector_for_each (row, &rows->list)
        function_latency_settle(&row->latency, latency->slowest_count);
}

static int compare_names(const void *left, const void *right)
{
    const struct call_row *const a = *(struct call_row *const *)left;
    const struct call_row *const b = *(struct call_row *const *)right;
    return strcmp(a->module, b->module) ?: strcmp(a->name, b->name) ?: COMPARE(a->start, b->start);
}

/* Static functions, and the variants of a C++ constructor, may share a name. */
static void tell_namesakes_apart(struct call_rows *rows)
{
    struct call_row *const *const order = rows->order.items;
    vector_sort(&rows->order, compare_names);
    for (size_t first = 0, end = 0; first < rows->order.count; first = end) {
        while (end < rows->order.count && text_equal(order[end]->module, order[first]->module) &&
               text_equal(order[end]->name, order[first]->name))
            end++;
        for (size_t i = first; end - first > 1 && i < end; i++) {
            AUTO_FREE char *name = order[i]->name;
            order[i]->name = string_format("%s@0x%" PRIx64, name, order[i]->start);
        }
    }
}

/* NULL if it has none. */
static struct call_row *row_of_function(const struct call_rows *rows, uint32_t function)
{
    const struct map_entry *const known = map_find(&rows->index, function);
    return known ? &rows->list.items[known->value - 1] : NULL;
}

void call_rows_init(struct call_rows *rows, const struct profile *profile, enum call_row_kind kind)
{
    *rows = (struct call_rows){profile, kind};
    rows->of_sample = memory_zeroed(profile->samples.count + 1, sizeof *rows->of_sample);
    add_samples(rows);
    add_latency(rows);
    vector_for_each (row, &rows->list)
        if (kind == ROWS_OF_SYMBOLS || (row->calls && row != row_of_function(rows, 0)))
            vector_push(&rows->order, row);
    tell_namesakes_apart(rows);
}

void call_rows_deinit(struct call_rows *rows)
{
    vector_for_each (row, &rows->list) {
        free(row->module);
        free(row->name);
        function_latency_deinit(&row->latency);
    }
    vector_deinit(&rows->list);
    vector_deinit(&rows->order);
    free(rows->of_sample);
    string_pool_deinit(&rows->symbols);
    map_deinit(&rows->index);
}

static void add_self(struct call_rows *rows, size_t column)
{
    for (size_t i = 0; i < rows->profile->samples.count; i++)
        rows->list.items[rows->of_sample[i]].value +=
            profile_sample_values(rows->profile, i)[column];
}

/* Walks the tree of stacks, and adds the value of each whole branch to the function at its root
 * unless that function also stands further out. */
static void add_inclusive(struct call_rows *rows, size_t column)
{
    const struct profile *const profile = rows->profile;
    AUTO_FREE struct {
        int64_t value;
        uint32_t child, sibling;
    } *branches = memory_zeroed(profile->stacks.count, sizeof *branches);
    for (size_t i = 0; i < profile->samples.count; i++)
        branches[profile->samples.items[i].stack].value +=
            profile_sample_values(profile, i)[column];
    for (uint32_t stack = (uint32_t)profile->stacks.count; --stack;) {
        const uint32_t caller = profile->stacks.items[stack].caller;
        branches[caller].value += branches[stack].value;
        branches[stack].sibling = branches[caller].child;
        branches[caller].child = stack;
    }
    AUTO_FREE uint32_t *open = memory_zeroed(profile->functions.count, sizeof *open);
    for (uint32_t stack = branches[0].child; stack;) {
        const uint32_t function = profile_leaf_function(profile, stack);
        struct call_row *const row = row_of_function(rows, function);
        if (!open[function]++ && row)
            row->value += branches[stack].value;
        uint32_t next = branches[stack].child;
        for (; !next && stack; stack = profile->stacks.items[stack].caller) {
            open[profile_leaf_function(profile, stack)]--;
            next = branches[stack].sibling;
        }
        stack = next;
    }
}

bool call_rows_fill(struct call_rows *rows, const char *value_type, bool with_callees)
{
    vector_for_each (row, &rows->list) {
        row->value = 0;
        row->is_value_estimated = !text_equal(value_type, VALUE_CALLS) &&
                                  (with_callees ? row->estimated.total : row->estimated.self);
    }
    size_t column = 0;
    const bool is_there = profile_find_value_type(rows->profile, value_type, &column);
    if (is_there && (!with_callees || profile_inclusive_column(rows->profile, column, &column)))
        add_self(rows, column);
    else if (is_there)
        add_inclusive(rows, column);
    call_rows_sort(rows);
    return is_there;
}

static int compare_functions(const void *left, const void *right)
{
    return COMPARE((*(struct call_row *const *)left)->value,
                   (*(struct call_row *const *)right)->value)
               ?: compare_names(left, right);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct call_row *const a = *(struct call_row *const *)left;
    const struct call_row *const b = *(struct call_row *const *)right;
    return COMPARE(a->value, b->value) ?: COMPARE(a->calls, b->calls) ?: compare_names(left, right);
}

void call_rows_sort(struct call_rows *rows)
{
    vector_sort(&rows->order, rows->kind == ROWS_OF_SYMBOLS ? compare_symbols : compare_functions);
}
