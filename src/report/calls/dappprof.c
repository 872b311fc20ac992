#include "base/text.h"
#include "profile/call_keys.h"
#include "report/calls/probe_notes.h"
#include "report/report.h"

#include <inttypes.h>

struct row {
    char *module, *name; /* escaped */
    uint64_t start;
    int64_t calls, untimed_calls;
    int64_t value; /* in the table that is being written */
    uint32_t function;
};

struct table {
    const struct profile *profile;
    VECTOR(struct row) rows;
    FILE *stream;
};

static int compare_names(const void *left, const void *right)
{
    const struct row *const a = left, *const b = right;
    return strcmp(a->module, b->module) ?: strcmp(a->name, b->name) ?: COMPARE(a->start, b->start);
}

static int compare_values(const void *left, const void *right)
{
    const struct row *const a = left, *const b = right;
    return COMPARE(a->value, b->value) ?: compare_names(a, b);
}

/* Static functions, and the variants of a C++ constructor, may share a name. */
static void tell_namesakes_apart(struct table *table)
{
    struct row *const rows = table->rows.items;
    vector_sort(&table->rows, compare_names);
    for (size_t first = 0, end = 0; first < table->rows.count; first = end) {
        while (end < table->rows.count && text_equal(rows[end].module, rows[first].module) &&
               text_equal(rows[end].name, rows[first].name))
            end++;
        for (size_t i = first; end - first > 1 && i < end; i++) {
            AUTO_FREE char *name = rows[i].name;
            rows[i].name = string_format("%s@0x%" PRIx64, name, rows[i].start);
        }
    }
}

static void gather_rows(struct table *table)
{
    const struct profile *const profile = table->profile;
    AUTO_FREE struct row *all = memory_zeroed(profile->functions.count, sizeof *all);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *const sample = &profile->samples.items[i];
        struct row *const row = &all[probe_leaf_function(profile, sample->stack)];
        const int64_t calls = probe_sample_value(profile, i, VALUE_CALLS);
        row->calls += calls;
        row->untimed_calls +=
            profile_label_number(profile, sample->labels, LABEL_UNTIMED) ? calls : 0;
    }
    for (uint32_t i = 1; i < profile->functions.count; i++) {
        const struct profile_function *const function = &profile->functions.items[i];
        const char *const path = profile->mappings.items[function->mapping].path;
        if (all[i].calls)
            vector_push(&table->rows, {text_escaped(text_base_name(path), NULL),
                                       text_escaped(function->name, NULL), function->start,
                                       all[i].calls, all[i].untimed_calls, .function = i});
    }
    tell_namesakes_apart(table);
}

static void add_self(const struct profile *profile, size_t column, int64_t *sums)
{
    for (size_t i = 0; i < profile->samples.count; i++)
        sums[probe_leaf_function(profile, profile->samples.items[i].stack)] +=
            profile_sample_values(profile, i)[column];
}

/* Walks the tree of stacks, and adds the value of each whole branch to the function at its root
 * unless that function also stands further out. */
static void add_inclusive(const struct profile *profile, size_t column, int64_t *sums)
{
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
        if (!open[probe_leaf_function(profile, stack)]++)
            sums[probe_leaf_function(profile, stack)] += branches[stack].value;
        uint32_t next = branches[stack].child;
        for (; !next && stack; stack = profile->stacks.items[stack].caller) {
            open[probe_leaf_function(profile, stack)]--;
            next = branches[stack].sibling;
        }
        stack = next;
    }
}

/* `inclusive` is NULL for a table of self values. */
static void fill_values(struct table *table, size_t column, const char *inclusive)
{
    const struct profile *const profile = table->profile;
    AUTO_FREE int64_t *sums = memory_zeroed(profile->functions.count, sizeof *sums);
    if (!inclusive || profile_find_value_type(profile, inclusive, &column))
        add_self(profile, column, sums);
    else
        add_inclusive(profile, column, sums);
    vector_for_each (row, &table->rows)
        row->value = sums[row->function];
    vector_sort(&table->rows, compare_values);
}

static void write_row(const struct table *table, const char *module, const char *name,
                      const char *value)
{
    if (profile_property_number(table->profile, PROPERTY_SHOW_MODULES))
        fprintf(table->stream, "%-16s %-32s %16s\n", module, name, value);
    else
        fprintf(table->stream, "%-49s %16s\n", name, value);
}

static void write_number_row(const struct table *table, const char *module, const char *name,
                             int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    write_row(table, module, name, text);
}

static void write_table(struct table *table, const char *heading, const char *value_type,
                        const char *inclusive)
{
    size_t column = 0;
    if (!profile_find_value_type(table->profile, value_type, &column))
        return;
    fill_values(table, column, inclusive);
    fputc('\n', table->stream);
    write_row(table, "MODULE", "CALL", heading);
    int64_t total = 0;
    vector_for_each (row, &table->rows) {
        if (row->calls == row->untimed_calls && !text_equal(value_type, VALUE_CALLS))
            continue;
        write_number_row(table, row->module, row->name, row->value);
        total += row->value;
    }
    if (profile_property_number(table->profile, PROPERTY_SHOW_TOTALS))
        write_number_row(table, "-", "TOTAL:", total);
}

static void write_untimed(const struct table *table)
{
    int64_t calls = 0;
    size_t functions = 0;
    vector_for_each (row, &table->rows) {
        calls += row->untimed_calls;
        functions += row->untimed_calls > 0;
    }
    if (calls)
        fprintf(table->stream,
                "Untimed: %" PRId64 " call%s of %zu function%s; the time is in their callers'\n",
                calls, text_plural((size_t)calls), functions, text_plural(functions));
}

void report_dappprof(const struct profile *profile, FILE *stream)
{
    struct table table = {profile, .stream = stream};
    const bool is_self = profile_property_number(profile, PROPERTY_SHOW_SELF);
    gather_rows(&table);
    if (profile_property_number(profile, PROPERTY_SHOW_COUNTS))
        write_table(&table, "COUNT", VALUE_CALLS, NULL);
    if (profile_property_number(profile, PROPERTY_SHOW_ELAPSED))
        write_table(&table, "ELAPSED", VALUE_ELAPSED, is_self ? NULL : VALUE_ELAPSED_INCLUSIVE);
    if (profile_property_number(profile, PROPERTY_SHOW_CPU))
        write_table(&table, "CPU", VALUE_CPU, is_self ? NULL : VALUE_CPU_INCLUSIVE);
    probe_notes_write(profile, "function", stream);
    write_untimed(&table);
    probe_warnings_write(profile, stream);
    vector_for_each (row, &table.rows) {
        free(row->module);
        free(row->name);
    }
    vector_deinit(&table.rows);
}
