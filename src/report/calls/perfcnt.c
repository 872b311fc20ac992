#include "base/clock.h"
#include "base/text.h"
#include "profile/call_keys.h"
#include "report/calls/probe_notes.h"
#include "report/calls/slowest_calls.h"
#include "report/calls/unit_tables.h"
#include "report/facts.h"
#include "report/format.h"
#include "report/report.h"

#include <inttypes.h>

#define RULE "---------------------------------------------------------------------\n"

enum { USUAL_WIDTH = 27, GREATEST_WIDTH = 64 }; /* of symbols; a longer one only shifts its row */

static struct formatted microseconds(int64_t ns, int64_t divisor, bool is_estimated)
{
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%s%.2f", is_estimated ? ESTIMATE_MARK : "",
             (double)ns / (double)NS_PER_US / (double)divisor);
    return result;
}

static void write_row(const struct call_row *row, int width, int64_t total, FILE *stream)
{
    const int64_t timed = call_row_timed(row);
    fprintf(stream, "%*s %9" PRId64, width, row->name, row->calls);
    if (timed)
        fprintf(stream, " %12s %9s %7.2f%%\n",
                microseconds(row->value, 1, row->is_value_estimated).text,
                microseconds(row->value, timed, row->is_value_estimated).text,
                format_percent((double)row->value, (double)total));
    else
        fprintf(stream, " %12s %9s %8s\n", "untimed", "-", "-");
}

static void write_classic_table(const struct call_rows *rows, FILE *stream)
{
    int width = USUAL_WIDTH;
    int64_t total = 0;
    bool is_estimated = false;
    vector_for_each (row, &rows->list) {
        if (strlen(row->name) <= GREATEST_WIDTH)
            width = MAX(width, (int)strlen(row->name));
        total += row->value;
        is_estimated |= row->is_value_estimated;
    }
    fprintf(stream, "%*s %9s %12s %9s %8s\n" RULE, width, "SYMBOL", "c_count", "tim", "avg. tim",
            "tot. %");
    vector_for_each (row, &rows->order)
        write_row(*row, width, total, stream);
    AUTO_FREE char *last =
        string_format("Total Time: %s", microseconds(total, 1, is_estimated).text);
    fprintf(stream, RULE "%*s\n", width + 23, last);
}

static void write_partly_timed(const struct call_rows *rows, FILE *stream)
{
    vector_for_each (row, &rows->order)
        if ((*row)->untimed_calls && call_row_timed(*row))
            fprintf(stream, "Untimed: %" PRId64 " of the %" PRId64 " calls of %s\n",
                    (*row)->untimed_calls, (*row)->calls, (*row)->name);
}

void report_perfcnt(const struct profile *profile, FILE *stream)
{
    const char *const time =
        profile_property_number(profile, PROPERTY_SHOW_CPU) ? VALUE_CPU : VALUE_ELAPSED;
    AUTO_CALL_ROWS rows;
    call_rows_init(&rows, profile, ROWS_OF_SYMBOLS);
    call_rows_fill(&rows, time, false);
    fputs("Perf Counts for: ", stream);
    text_write_escaped(stream, facts_subject(profile), NULL);
    fputc('\n', stream);
    if (!latency_table_is_alone(profile))
        write_classic_table(&rows, stream);
    if (profile->latency.is_measured) {
        latency_table_write(&rows, stream);
        slowest_calls_write(&rows, stream);
    }
    probe_notes_write(profile, "call site", stream);
    write_partly_timed(&rows, stream);
    probe_warnings_write(profile, stream);
    heaviest_table_write(&rows, time, false, stream);
}
