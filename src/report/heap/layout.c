/* The text report of `profkit heap`. */
#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "profile/heap/course.h"
#include "profile/keys.h"
#include "report/facts.h"
#include "report/heap/callers.h"
#include "report/heap/heap.h"
#include "report/heap/limits.h"
#include "report/heap/processes.h"
#include "report/heap/summary.h"
#include "report/heap/wording.h"
#include "report/report.h"

#include <inttypes.h>
#include <math.h>

enum {
    USUAL_WIDTH = 120,
    NARROWEST_SITE = 40,
    NUMBERS_WIDTH = 34, /* what stands left of a site */
    LABEL_WIDTH = 17,
    SPARK_CELLS = 16,
    USUAL_PROCESSES = 8,
};

struct part {
    const char *title;
    enum heap_metric metric;
    const char *second_title; /* of the column beside it; "" if there is none */
    enum heap_metric second;
    size_t usual_rows;
};

static const struct part PARTS[] = {
    {"Still allocated at the end", HEAP_INUSE_SPACE, "BLOCKS", HEAP_INUSE_OBJECTS, 10},
    {"Allocated at the peak", HEAP_PEAK_SPACE, "", HEAP_PEAK_SPACE, 5},
    {"Allocated in all", HEAP_ALLOC_SPACE, "BLOCKS", HEAP_ALLOC_OBJECTS, 5},
};
static const struct part STILL_MAPPED = {"Still mapped by the program's own mmap",
                                         HEAP_MMAP_INUSE_SPACE, "", HEAP_MMAP_INUSE_SPACE, 5};

struct writer {
    const struct heap_sites *sites;
    const struct heap_layout *layout;
    size_t terminal_width; /* 0 if it is none */
    struct heap_widths widths;
    FILE *stream;
};

/* On a terminal, a long text goes on below its start. */
static void write_field(const struct writer *writer, const char *label, const char *text)
{
    const size_t room = writer->terminal_width > LABEL_WIDTH + NARROWEST_SITE
                            ? writer->terminal_width - LABEL_WIDTH
                            : SIZE_MAX;
    AUTO_FREE char *escaped = text_escaped(text, NULL);
    fprintf(writer->stream, "%s:%*s", label, MAX(LABEL_WIDTH - 1 - (int)strlen(label), 1), "");
    const char *rest = escaped;
    for (const char *space; strlen(rest) > room && (space = memrchr(rest, ' ', room + 1));
         rest = space + 1)
        fprintf(writer->stream, "%.*s\n%*s", (int)(space - rest), rest, LABEL_WIDTH, "");
    fprintf(writer->stream, "%s\n", rest);
}

static void write_title(const struct profile *profile, FILE *stream)
{
    fputs("Heap of ", stream);
    text_write_escaped(stream, facts_subject(profile), NULL);
    if (profile_runs(profile) > 1)
        fprintf(stream, ", %" PRIu64 " runs added up", profile_runs(profile));
    else if (profile_property(profile, PROPERTY_PID))
        fprintf(stream, " (pid %" PRIu64 ")", profile_property_number(profile, PROPERTY_PID));
    fprintf(stream, " over %s, ",
            format_value((double)profile->duration_ns, UNIT_NANOSECONDS).text);
    if (profile->period > 1)
        fprintf(stream, "from a sample about every %s\n\n",
                heap_wording_bytes((double)profile->period).text);
    else
        fprintf(stream, "with every block counted%s\n\n",
                heap_profile_has_losses(profile) ? " but those lost" : "");
}

static void write_summary(const struct writer *writer)
{
    CLEANUP(facts_deinit) struct facts facts = {0}, others = {0};
    heap_add_totals(&facts, writer->sites);
    char *const growth = heap_describe_growth(writer->sites);
    if (growth)
        vector_push(&facts, {"Still growing", growth});
    heap_add_other_memory(&facts, writer->sites);
    vector_for_each (fact, &facts)
        write_field(writer, fact->label, fact->text);
    facts_collect(&others, writer->sites->profile);
    vector_for_each (fact, &others)
        if (fact->is_caveat)
            write_field(writer, fact->label, fact->text);
}

/* Returns the number of characters. */
static size_t write_course(const struct heap_course *course, FILE *stream)
{
    static const char *const bars[] = {"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    enum {
        POINTS_IN_CELL = HEAP_COURSE_POINTS / SPARK_CELLS,
        INDENT = 7,
        HIGHEST = COUNT_OF(bars) - 1
    };
    fprintf(stream, "%*s", INDENT, "");
    for (size_t cell = 0; cell < SPARK_CELLS; cell++) {
        double level = 0;
        for (size_t i = 0; i < POINTS_IN_CELL; i++)
            level = fmax(level, course->points[cell * POINTS_IN_CELL + i]);
        const double height = round(level / course->highest * HIGHEST);
        fputs(bars[level > 0 ? (size_t)fmax(height, 1) : 0], stream);
    }
    const char *const trend = heap_trend_name(course->trend);
    fprintf(stream, "%s%s", *trend ? " " : "", trend);
    return INDENT + SPARK_CELLS + (*trend ? 1 + strlen(trend) : 0);
}

static void write_numbers(const struct writer *writer, const struct part *part,
                          const struct heap_sum *sum)
{
    const double value = (double)sum->values[part->metric];
    const struct formatted margin = heap_wording_margin(sum, part->metric);
    const struct formatted second = format_value((double)sum->values[part->second], "count");
    /* The sign of a margin takes two bytes. */
    fprintf(writer->stream, "%9s %*s %5.1f%% %9s  ", heap_wording_bytes(value).text,
            5 + (*margin.text != '\0'), margin.text,
            format_percent(value, (double)writer->sites->total.values[part->metric]),
            *part->second_title ? second.text : "");
}

static void write_site(const struct writer *writer, const struct part *part, uint32_t id)
{
    const struct heap_sites *const sites = writer->sites;
    FILE *const stream = writer->stream;
    CLEANUP(heap_callers_deinit) struct heap_callers callers;
    heap_callers_init(&callers, sites, id, part->metric, writer->widths);
    AUTO_FREE char *place =
        heap_wording_place(&sites->frames, sites->list.items[id].place, writer->widths.name);
    AUTO_FREE char *via = callers.via ? string_format("via %s", callers.via) : string_copy("");
    const bool is_via_beside = strlen(place) + 1 + strlen(via) <= writer->widths.line;
    AUTO_FREE char *first =
        *via && is_via_beside ? string_format("%s %s", place, via) : TAKE(place);
    AUTO_VECTOR(const char *) below = {0};
    if (*via && !is_via_beside)
        vector_push(&below, via);
    for (size_t i = 0; i < callers.line_count; i++)
        vector_push(&below, callers.lines[i]);

    write_numbers(writer, part, &sites->list.items[id].sum);
    text_write_escaped(stream, first, NULL);
    fputc('\n', stream);
    struct heap_course course = {0};
    if (part->metric == HEAP_INUSE_SPACE && sites->profile->heap.steps.count >= SPARK_CELLS / 2)
        heap_course_of(sites, id, &course);
    for (size_t i = 0; i < MAX(below.count, (size_t)(course.highest > 0)); i++) {
        size_t used = 0;
        if (!i && course.highest > 0)
            used = write_course(&course, stream);
        if (i < below.count) {
            fprintf(stream, "%*s", (int)(NUMBERS_WIDTH + 2 - used), "");
            text_write_escaped(stream, below.items[i], NULL);
        }
        fputc('\n', stream);
    }
}

static void write_part(const struct writer *writer, const struct part *part)
{
    const struct heap_sites *const sites = writer->sites;
    AUTO_FREE uint32_t *order = heap_sites_rank(sites, part->metric);
    if (!*order) {
        fprintf(writer->stream, "\n%s: %s\n", part->title, heap_wording_nothing(sites->profile));
        return;
    }
    fprintf(writer->stream, "\n%s:\n", part->title);
    fprintf(writer->stream, "%9s %5s %6s %9s  SITE\n", "BYTES",
            sites->total.variances[part->metric] > 0 ? "ERROR" : "", "SHARE", part->second_title);
    const struct heap_layout *const layout = writer->layout;
    const size_t most_rows = layout->has_limit ? layout->most_rows ?: SIZE_MAX : part->usual_rows;
    struct heap_sum rest = {0};
    size_t row = 0;
    for (; order[row] && !ferror(writer->stream); row++) {
        if (row < most_rows)
            write_site(writer, part, order[row]);
        else
            heap_sum_add(&rest, &sites->list.items[order[row]].sum);
    }
    if (row > most_rows) {
        write_numbers(writer, part, &rest);
        fprintf(writer->stream, "(%zu more site%s)\n", row - most_rows,
                text_plural(row - most_rows));
    }
}

void report_heap_sites(const struct profile *profile, const struct heap_layout *layout,
                       FILE *stream)
{
    AUTO_HEAP_SITES sites;
    heap_sites_init(&sites, profile);
    struct writer writer = {&sites, layout, format_terminal_width(stream), .stream = stream};
    const size_t width = MAX(writer.terminal_width ?: USUAL_WIDTH, NUMBERS_WIDTH + NARROWEST_SITE);
    writer.widths.line = layout->full_names ? SIZE_MAX : width - NUMBERS_WIDTH - 2;
    writer.widths.name = layout->full_names ? 0 : writer.widths.line * 3 / 5;
    write_title(profile, stream);
    write_summary(&writer);
    for (size_t i = 0; i < COUNT_OF(PARTS); i++)
        write_part(&writer, &PARTS[i]);
    if (sites.total.values[STILL_MAPPED.metric])
        write_part(&writer, &STILL_MAPPED);
    if (profile->heap.processes.count > 1) {
        fputs("\nProcesses:\n", stream);
        heap_write_processes(&sites, layout->has_limit ? layout->most_rows : USUAL_PROCESSES, false,
                             stream);
    }
    CLEANUP(facts_deinit) struct facts limits = {0};
    heap_add_limits(&limits, profile);
    fputc('\n', stream);
    vector_for_each (fact, &limits)
        write_field(&writer, fact->label, fact->text);
}

void report_heap(const struct profile *profile, FILE *stream)
{
    if (heap_profile_is(profile))
        report_heap_sites(profile, &(struct heap_layout){0}, stream);
    else
        report_top(profile, profile->default_value, REPORT_USUAL_ROWS, stream);
}
