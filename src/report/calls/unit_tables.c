#include "report/calls/unit_tables.h"

#include "base/text.h"
#include "profile/call_keys.h"
#include "report/format.h"
#include "report/short_name.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MODULE_WIDTH = 16, COUNT_WIDTH = 10, TIME_WIDTH = 8 };
enum { NARROWEST_NAMES = 24, WIDEST_NAMES = 48, HEAVIEST_ROWS = 10 };

struct layout {
    FILE *stream;
    bool has_modules;
    size_t name_width;
    bool shortens_names; /* else a longer one shifts its row */
};

static size_t characters_in(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += ((uint8_t)*text & 0xc0) != 0x80;
    return count;
}

/* For the rows from `first` on, each with so many times. */
static struct layout layout_for(const struct call_rows *rows, size_t first, int times, FILE *stream)
{
    struct layout layout = {stream, profile_property_number(rows->profile, PROPERTY_SHOW_MODULES),
                            strlen("TOTAL:")};
    int room = WIDEST_NAMES;
    struct winsize terminal = {0};
    if (ioctl(fileno(stream), TIOCGWINSZ, &terminal) == 0 && terminal.ws_col) {
        const int others =
            layout.has_modules * (MODULE_WIDTH + 1) + COUNT_WIDTH + 1 + times * (TIME_WIDTH + 1);
        room = MAX(terminal.ws_col - others, NARROWEST_NAMES);
        layout.shortens_names = true;
    }
    for (size_t i = first; i < rows->order.count; i++)
        layout.name_width = MAX(layout.name_width, characters_in(rows->order.items[i]->name));
    layout.name_width = MIN(layout.name_width, (size_t)room);
    return layout;
}

static void write_name(const struct layout *layout, const char *module, const char *name)
{
    AUTO_FREE char *shortened =
        layout->shortens_names ? short_name(name, layout->name_width) : NULL;
    const size_t width = characters_in(shortened ?: name);
    if (layout->has_modules)
        fprintf(layout->stream, "%-*s ", MODULE_WIDTH, module);
    fprintf(layout->stream, "%s%*s", shortened ?: name,
            (int)(layout->name_width - MIN(width, layout->name_width)), "");
}

static void write_cell(const struct layout *layout, const char *text)
{
    fprintf(layout->stream, " %*s", TIME_WIDTH, text);
}

static void write_time(const struct layout *layout, double ns, bool is_estimated)
{
    AUTO_FREE char *text =
        string_format("%s%s", is_estimated ? ESTIMATE_MARK : "",
                      ns < 0.5 ? "0 ns" : format_value(ns, UNIT_NANOSECONDS).text);
    write_cell(layout, text);
}

static void write_heading(const struct layout *layout, int times)
{
    static const char *const names[] = {"TOTAL", "MEAN", "P50", "P90", "P99", "MAX"};
    write_name(layout, "MODULE", "CALL");
    fprintf(layout->stream, " %*s", COUNT_WIDTH, "COUNT");
    for (int i = 0; i < times; i++)
        write_cell(layout, names[i]);
    fputc('\n', layout->stream);
}

static void write_count(const struct layout *layout, const struct call_row *row)
{
    write_name(layout, row->module, row->name);
    fprintf(layout->stream, " %*" PRId64, COUNT_WIDTH, row->calls);
}

static void write_latency_row(const struct layout *layout, const struct call_row *row)
{
    static const double shares[] = {0.5, 0.9, 0.99};
    const struct histogram *const histogram = &row->latency.histogram;
    write_count(layout, row);
    if (call_row_timed(row))
        write_time(layout, (double)row->value, row->is_value_estimated);
    else
        write_cell(layout, "untimed");
    for (size_t i = 0; i <= COUNT_OF(shares); i++) {
        if (!histogram->calls)
            write_cell(layout, "-");
        else
            write_time(layout,
                       i ? (double)histogram_percentile(histogram, shares[i - 1])
                         : histogram_mean(histogram),
                       histogram->is_estimated);
    }
    if (histogram->calls && !histogram->is_estimated)
        write_time(layout, (double)histogram->max_ns, false);
    else
        write_cell(layout, "-");
    fputc('\n', layout->stream);
}

static void write_totals(const struct layout *layout, const struct call_rows *rows)
{
    double calls = 0, ns = 0;
    bool is_estimated = false;
    vector_for_each (row, &rows->order) {
        calls += (double)(*row)->calls;
        ns += (double)(*row)->value;
        is_estimated |= (*row)->is_value_estimated;
    }
    write_name(layout, "-", "TOTAL:");
    fprintf(layout->stream, " %*.0f", COUNT_WIDTH, calls);
    write_time(layout, ns, is_estimated);
    fputc('\n', layout->stream);
}

/* Says why COUNT times MEAN is not TOTAL, where that shows in a row of some weight. */
static void write_differences(const struct call_rows *rows, FILE *stream)
{
    uint64_t unfinished = 0;
    bool has_longer = false;
    vector_for_each (item, &rows->order) {
        const struct call_row *const row = *item;
        const struct histogram *const histogram = &row->latency.histogram;
        if (!histogram->is_spoiled && !histogram->is_estimated &&
            call_row_timed(row) > (int64_t)histogram->calls)
            unfinished += (uint64_t)call_row_timed(row) - histogram->calls;
        has_longer |= (double)histogram->sum_ns - (double)row->value >
                      MAX((double)row->value / 10, (double)vector_last(&rows->order)->value / 100);
    }
    if (unfinished || has_longer)
        fputc('\n', stream);
    if (unfinished)
        fprintf(stream, "MEAN to MAX leave out %" PRIu64 " call%s that had not ended.\n",
                unfinished, text_plural(unfinished));
    if (has_longer)
        fputs("MEAN to MAX include the probes in callees, and each level of a recursion. TOTAL "
              "does not.\n",
              stream);
}

bool latency_table_is_alone(const struct profile *profile)
{
    return profile->latency.is_measured &&
           text_equal(profile_property(profile, PROPERTY_SHOW_LATENCY) ?: "", LATENCY_ALONE);
}

void latency_table_write(struct call_rows *rows, FILE *stream)
{
    enum { TIMES = 6 };
    call_rows_fill(rows, VALUE_ELAPSED, rows->kind == ROWS_OF_FUNCTIONS);
    /* A symbol's own time lacks the traced calls inside it, which its lengths have. */
    vector_for_each (row, &rows->list) {
        if (rows->kind == ROWS_OF_SYMBOLS && row->latency.histogram.calls) {
            row->value = (int64_t)row->latency.histogram.sum_ns;
            row->is_value_estimated = row->latency.histogram.is_estimated;
        }
    }
    call_rows_sort(rows);
    const struct layout layout = layout_for(rows, 0, TIMES, stream);
    fputc('\n', stream);
    write_heading(&layout, TIMES);
    vector_for_each (row, &rows->order)
        write_latency_row(&layout, *row);
    if (profile_property_number(rows->profile, PROPERTY_SHOW_TOTALS))
        write_totals(&layout, rows);
    write_differences(rows, stream);
}

void heaviest_table_write(struct call_rows *rows, const char *value_type, bool with_callees,
                          FILE *stream)
{
    const bool is_time = !text_equal(value_type, VALUE_CALLS);
    if (!isatty(fileno(stream)) || rows->profile->latency.is_measured ||
        !call_rows_fill(rows, value_type, with_callees && is_time))
        return;
    const size_t count = rows->order.count;
    size_t first = count;
    while (first && count - first < HEAVIEST_ROWS && rows->order.items[first - 1]->value > 0)
        first--;
    if (first == count)
        return;
    fprintf(stream, "\nHeaviest %zu of %zu, by ", count - first, count);
    if (is_time)
        fprintf(stream, "%s time %s callees:\n",
                text_equal(value_type, VALUE_CPU) ? "CPU" : "elapsed",
                with_callees ? "with" : "without");
    else
        fputs("calls:\n", stream);
    const int times = is_time ? 2 : 0;
    const struct layout layout = layout_for(rows, first, times, stream);
    write_heading(&layout, times);
    for (size_t i = count; i-- > first;) {
        const struct call_row *const row = rows->order.items[i];
        write_count(&layout, row);
        if (is_time) {
            write_time(&layout, (double)row->value, row->is_value_estimated);
            write_time(&layout, (double)row->value / (double)MAX(call_row_timed(row), 1),
                       row->is_value_estimated);
        }
        fputc('\n', stream);
    }
}
