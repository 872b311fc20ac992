#include "base/clock.h"
#include "base/text.h"
#include "profile/call_keys.h"
#include "report/calls/probe_notes.h"
#include "report/facts.h"
#include "report/format.h"
#include "report/report.h"

#include <inttypes.h>

#define RULE "---------------------------------------------------------------------\n"

enum { USUAL_WIDTH = 27, GREATEST_WIDTH = 64 }; /* of symbols; a longer one only shifts its row */

struct row {
    char *symbol; /* escaped */
    int64_t calls, untimed_calls, ns;
};

struct rows {
    VECTOR(struct row) list;
    struct string_pool symbols;
    struct map index; /* an interned symbol -> 1 + its position */
};

static struct row *row_of(struct rows *rows, const struct profile *profile,
                          const struct profile_sample *sample)
{
    const char *const name =
        profile->functions.items[probe_leaf_function(profile, sample->stack)].name;
    AUTO_FREE char *split =
        profile_property_number(profile, PROPERTY_BY_CALLER)
            ? string_format("%s (%s -> %s)", name,
                            profile_label_text(profile, sample->labels, LABEL_FROM),
                            profile_label_text(profile, sample->labels, LABEL_TO))
            : NULL;
    const char *const symbol = string_pool_intern(&rows->symbols, split ?: name);
    struct map_entry *const entry = map_insert(&rows->index, (uintptr_t)symbol);
    if (!entry->value) {
        vector_push(&rows->list, {text_escaped(symbol, NULL)});
        entry->value = rows->list.count;
    }
    return &rows->list.items[entry->value - 1];
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *const a = left, *const b = right;
    return COMPARE(a->ns, b->ns) ?: COMPARE(a->calls, b->calls) ?: strcmp(a->symbol, b->symbol);
}

/* Returns the total time. */
static int64_t gather_rows(struct rows *rows, const struct profile *profile)
{
    const char *const time =
        profile_property_number(profile, PROPERTY_SHOW_CPU) ? VALUE_CPU : VALUE_ELAPSED;
    int64_t total = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *const sample = &profile->samples.items[i];
        struct row *const row = row_of(rows, profile, sample);
        const int64_t calls = probe_sample_value(profile, i, VALUE_CALLS),
                      ns = probe_sample_value(profile, i, time);
        row->calls += calls;
        row->untimed_calls +=
            profile_label_number(profile, sample->labels, LABEL_UNTIMED) ? calls : 0;
        row->ns += ns;
        total += ns;
    }
    vector_sort(&rows->list, compare_rows);
    return total;
}

static double microseconds(int64_t ns)
{
    return (double)ns / (double)NS_PER_US;
}

static void write_row(const struct row *row, int width, int64_t total, FILE *stream)
{
    const int64_t timed = row->calls - row->untimed_calls;
    fprintf(stream, "%*s %9" PRId64, width, row->symbol, row->calls);
    if (timed)
        fprintf(stream, " %12.2f %9.2f %7.2f%%\n", microseconds(row->ns),
                microseconds(row->ns) / (double)timed,
                format_percent((double)row->ns, (double)total));
    else
        fprintf(stream, " %12s %9s %8s\n", "untimed", "-", "-");
}

static int symbol_width(const struct rows *rows)
{
    size_t width = USUAL_WIDTH;
    vector_for_each (row, &rows->list)
        if (strlen(row->symbol) <= GREATEST_WIDTH)
            width = MAX(width, strlen(row->symbol));
    return (int)width;
}

static void write_partly_timed(const struct rows *rows, FILE *stream)
{
    vector_for_each (row, &rows->list)
        if (row->untimed_calls && row->untimed_calls != row->calls)
            fprintf(stream, "Untimed: %" PRId64 " of the %" PRId64 " calls of %s\n",
                    row->untimed_calls, row->calls, row->symbol);
}

void report_perfcnt(const struct profile *profile, FILE *stream)
{
    struct rows rows = {0};
    const int64_t total = gather_rows(&rows, profile);
    const int width = symbol_width(&rows);
    fputs("Perf Counts for: ", stream);
    text_write_escaped(stream, facts_subject(profile), NULL);
    fprintf(stream, "\n%*s %9s %12s %9s %8s\n" RULE, width, "SYMBOL", "c_count", "tim", "avg. tim",
            "tot. %");
    vector_for_each (row, &rows.list)
        write_row(row, width, total, stream);
    AUTO_FREE char *last = string_format("Total Time: %.2f", microseconds(total));
    fprintf(stream, RULE "%*s\n", width + 23, last);
    probe_notes_write(profile, "call site", stream);
    write_partly_timed(&rows, stream);
    probe_warnings_write(profile, stream);
    vector_for_each (row, &rows.list)
        free(row->symbol);
    vector_deinit(&rows.list);
    string_pool_deinit(&rows.symbols);
    map_deinit(&rows.index);
}
