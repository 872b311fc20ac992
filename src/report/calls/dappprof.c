#include "base/text.h"
#include "profile/call_keys.h"
#include "report/calls/probe_notes.h"
#include "report/calls/slowest_calls.h"
#include "report/calls/unit_tables.h"
#include "report/report.h"

#include <inttypes.h>

static void write_row(const struct profile *profile, const char *module, const char *name,
                      const char *value, FILE *stream)
{
    if (profile_property_number(profile, PROPERTY_SHOW_MODULES))
        fprintf(stream, "%-16s %-32s %16s\n", module, name, value);
    else
        fprintf(stream, "%-49s %16s\n", name, value);
}

static void write_number_row(const struct profile *profile, const struct call_row *row,
                             FILE *stream)
{
    char text[24];
    snprintf(text, sizeof text, "%s%" PRId64, row->is_value_estimated ? ESTIMATE_MARK : "",
             row->value);
    write_row(profile, row->module, row->name, text, stream);
}

static void write_table(struct call_rows *rows, const char *heading, const char *value_type,
                        bool with_callees, FILE *stream)
{
    if (!call_rows_fill(rows, value_type, with_callees))
        return;
    fputc('\n', stream);
    write_row(rows->profile, "MODULE", "CALL", heading, stream);
    struct call_row total = {(char[]){"-"}, (char[]){"TOTAL:"}};
    vector_for_each (row, &rows->order) {
        if (!call_row_timed(*row) && !text_equal(value_type, VALUE_CALLS))
            continue;
        write_number_row(rows->profile, *row, stream);
        total.value += (*row)->value;
        total.is_value_estimated |= (*row)->is_value_estimated;
    }
    if (profile_property_number(rows->profile, PROPERTY_SHOW_TOTALS))
        write_number_row(rows->profile, &total, stream);
}

static void write_classic_tables(struct call_rows *rows, bool with_callees, FILE *stream)
{
    if (profile_property_number(rows->profile, PROPERTY_SHOW_COUNTS))
        write_table(rows, "COUNT", VALUE_CALLS, false, stream);
    if (profile_property_number(rows->profile, PROPERTY_SHOW_ELAPSED))
        write_table(rows, "ELAPSED", VALUE_ELAPSED, with_callees, stream);
    if (profile_property_number(rows->profile, PROPERTY_SHOW_CPU))
        write_table(rows, "CPU", VALUE_CPU, with_callees, stream);
}

static void write_untimed(const struct call_rows *rows, FILE *stream)
{
    int64_t calls = 0;
    size_t functions = 0;
    vector_for_each (row, &rows->order) {
        calls += (*row)->untimed_calls;
        functions += (*row)->untimed_calls > 0;
    }
    if (calls)
        fprintf(stream,
                "Untimed: %" PRId64 " call%s of %zu function%s; the time is in their callers'\n",
                calls, text_plural((size_t)calls), functions, text_plural(functions));
}

void report_dappprof(const struct profile *profile, FILE *stream)
{
    AUTO_CALL_ROWS rows;
    call_rows_init(&rows, profile, ROWS_OF_FUNCTIONS);
    const bool with_callees = !profile_property_number(profile, PROPERTY_SHOW_SELF);
    if (!latency_table_is_alone(profile))
        write_classic_tables(&rows, with_callees, stream);
    if (profile->latency.is_measured) {
        latency_table_write(&rows, stream);
        slowest_calls_write(&rows, stream);
    }
    probe_notes_write(profile, "function", stream);
    write_untimed(&rows, stream);
    probe_warnings_write(profile, stream);
    if (profile_property(profile, PROPERTY_TRACED_CALLS)) /* a trace has its own last words */
        return;
    heaviest_table_write(&rows,
                         profile_property_number(profile, PROPERTY_SHOW_ELAPSED) ? VALUE_ELAPSED
                         : profile_property_number(profile, PROPERTY_SHOW_CPU)   ? VALUE_CPU
                                                                                 : VALUE_CALLS,
                         with_callees, stream);
}
