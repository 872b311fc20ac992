/* The tables of images, procedures and instructions, heaviest first, and the list of epochs. */
#include "base/text.h"
#include "profile/epoch_keys.h"
#include "profile/scripts.h"
#include "report/books.h"
#include "report/dcpi/instruction_text.h"
#include "report/dcpi/tally.h"
#include "report/format.h"
#include "report/report.h"

#include <inttypes.h>
#include <time.h>

enum { WIDEST_PADDING = 48, INSTRUCTION_WIDTH = 36, MOST_IMAGES_NAMED = 5 };

struct column {
    const struct profile_event *event;
    int width;
    int64_t amount; /* in all rows */
};

struct table {
    const struct profile *profile;
    enum ranking_key key;
    VECTOR(struct column) columns; /* the one that orders the rows is first */
    size_t name_width;
    struct map images; /* by mapping: a struct image, or NULL if it is gone */
};

static double percent(int64_t part, int64_t whole)
{
    return format_percent((double)part, (double)whole);
}

/* They are of all that was sampled, whatever part of it the tables show. */
static void write_books(const struct profile *profile, FILE *stream)
{
    CLEANUP(facts_deinit) struct facts totals = {0};
    CLEANUP(facts_deinit) struct facts warnings = {0};
    books_add_totals(&totals, profile);
    books_add_warnings(&warnings, profile);
    vector_for_each (fact, &totals)
        fprintf(stream, "%s, in all: %s\n", fact->label, fact->text);
    vector_for_each (fact, &warnings)
        fprintf(stream, "%s: %s\n", fact->label, fact->text);
}

static void write_totals(const struct profile *profile, const struct profile_events *events,
                         FILE *stream)
{
    dcpi_write_coverage(profile, stream);
    fputc('\n', stream);
    vector_for_each (event, events) {
        fputs("Total samples for event ", stream);
        text_write_escaped(stream, event->name, NULL);
        fprintf(stream, " = %" PRId64 ", period %" PRIu64 "%s",
                profile_total(profile, event->samples_column), event->period,
                text_equal(event->unit, UNIT_NANOSECONDS) ? " ns" : "");
        if (event->counted < ALWAYS_COUNTED)
            fprintf(stream, ", counted %.2f%% of the time", event->counted / 100.0);
        fputc('\n', stream);
    }
    write_books(profile, stream);
}

static void write_heading(const struct table *table, FILE *stream)
{
    fputc('\n', stream);
    vector_for_each (column, &table->columns) {
        AUTO_FREE char *name = text_escaped(column->event->name, NULL);
        fprintf(stream, "%*s %7s ", column->width, name, "%");
        if (column == table->columns.items)
            fprintf(stream, "%7s ", "cum%");
    }
    if (table->key == BY_INSTRUCTION)
        fprintf(stream, " %-18s  %-*s ", "address", INSTRUCTION_WIDTH, "instruction");
    if (table->key != BY_IMAGE)
        fprintf(stream, " %-*s ", (int)table->name_width, "procedure");
    fputs(table->key == BY_INSTRUCTION ? " image  source\n" : " image\n", stream);
}

static void write_instruction(struct table *table, const struct tally_row *row, FILE *stream)
{
    const uint32_t mapping = row->location->mapping;
    if (!map_find(&table->images, mapping))
        map_insert(&table->images, mapping)->pointer =
            dcpi_open_image(&table->profile->mappings.items[mapping], NULL);
    struct image *const image = map_pointer(&table->images, mapping);
    AUTO_FREE char *text = image ? instruction_text(image, row->address) : NULL;
    char address[24] = "-";
    if (!scripts_is_location(table->profile, row->location))
        snprintf(address, sizeof address, "0x%012" PRIx64, row->address);
    fprintf(stream, " %-18s  %-*s ", address, INSTRUCTION_WIDTH, text ?: "-");
}

static void write_source_line(const struct profile *profile,
                              const struct profile_location *location, FILE *stream)
{
    if (!location->line_count || !location->lines[0].line)
        return;
    fputs("  ", stream);
    text_write_escaped(
        stream, text_base_name(profile->functions.items[location->lines[0].function].file), NULL);
    fprintf(stream, ":%" PRIu32, location->lines[0].line);
}

static void write_row(struct table *table, const struct tally_row *row, int64_t so_far,
                      FILE *stream)
{
    vector_for_each (column, &table->columns) {
        fprintf(stream, "%*" PRId64 " %6.2f%% ", column->width,
                row->values[column->event->samples_column],
                percent(row->values[column->event->amount_column], column->amount));
        if (column == table->columns.items)
            fprintf(stream, "%6.2f%% ", percent(so_far, column->amount));
    }
    if (table->key == BY_INSTRUCTION)
        write_instruction(table, row, stream);
    fputc(' ', stream);
    if (table->key != BY_IMAGE) {
        dcpi_write_padded(stream, row->procedure, table->name_width);
        fputs("  ", stream);
    }
    text_write_escaped(stream, row->image, NULL);
    if (table->key == BY_INSTRUCTION)
        write_source_line(table->profile, row->location, stream);
    fputc('\n', stream);
}

static size_t count_shown(const struct tally *tally, const struct ranking_options *options,
                          int64_t whole)
{
    size_t shown = 0;
    int64_t so_far = 0;
    while (shown < MIN(tally->rows.count, options->most_rows) &&
           (options->keep_percent >= 100 || percent(so_far, whole) < options->keep_percent))
        so_far += tally->rows.items[shown++].weight;
    return shown;
}

static void write_table(const struct profile *profile, const struct profile_events *events,
                        size_t first_event, const struct ranking_options *options, FILE *stream)
{
    struct table table = {profile, options->key, .name_width = strlen("procedure")};
    for (size_t i = 0; i < events->count; i++) {
        const struct profile_event *const event =
            &events->items[i == 0 ? first_event : i - (i <= first_event)];
        vector_push(&table.columns, {event, dcpi_count_width(profile, event),
                                     profile_total(profile, event->amount_column)});
    }
    CLEANUP(tally_deinit) struct tally tally;
    tally_init(&tally, profile, options->key, events->items[first_event].amount_column);
    const size_t shown = count_shown(&tally, options, table.columns.items[0].amount);
    for (size_t i = 0; i < shown; i++)
        if (strlen(tally.rows.items[i].procedure) <= WIDEST_PADDING)
            table.name_width = MAX(table.name_width, strlen(tally.rows.items[i].procedure));
    write_heading(&table, stream);
    int64_t so_far = 0;
    for (size_t i = 0; i < shown; i++)
        write_row(&table, &tally.rows.items[i], so_far += tally.rows.items[i].weight, stream);
    map_for_each (entry, &table.images)
        if (entry->pointer)
            image_release(entry->pointer);
    map_deinit(&table.images);
    vector_deinit(&table.columns);
}

static bool has_name(const struct tally_row *row)
{
    const char *const image = text_base_name(row->image);
    return !text_equal(row->procedure, UNKNOWN_FUNCTION) &&
           !(text_starts_with(row->procedure, image) &&
             text_starts_with(row->procedure + strlen(image), "+0x"));
}

/* Other tools' profiles bring their own warning. An epoch's shares are not final until it ends. */
static void write_missing_names(const struct profile *profile, size_t column, FILE *stream)
{
    if (!text_equal(profile_property(profile, PROPERTY_TOOL) ?: "", TOOL_DCPID))
        return;
    CLEANUP(tally_deinit) struct tally procedures;
    CLEANUP(tally_deinit) struct tally images;
    tally_init(&procedures, profile, BY_PROCEDURE, column);
    tally_init(&images, profile, BY_IMAGE, column);
    struct map unnamed = {0};
    vector_for_each (row, &procedures.rows)
        if (!has_name(row) && row->location->mapping)
            map_insert(&unnamed, (uintptr_t)row->image)->value += (uint64_t)row->weight;
    const int64_t whole = profile_total(profile, column);
    size_t named = 0;
    vector_for_each (row, &images.rows) {
        const struct map_entry *const entry = map_find(&unnamed, (uintptr_t)row->image);
        if (!entry || percent((int64_t)entry->value, whole) < 1 || named == MOST_IMAGES_NAMED)
            continue;
        fputs(named++ ? ", " : "\nNames are missing in ", stream);
        text_write_escaped(stream, text_base_name(row->image), NULL);
        fprintf(stream, " (%.0f%% of the samples)", percent((int64_t)entry->value, whole));
    }
    if (named)
        fputs(".\nLater epochs get them once debug symbols are installed (-dbgsym packages), dcpid "
              "has DEBUGINFOD_URLS,\nor a JIT writes a perf map.\n",
              stream);
    map_deinit(&unnamed);
}

struct error *report_ranking(const struct profile *profile, const struct ranking_options *options,
                             FILE *stream)
{
    AUTO_FREE struct profile_events events = profile_events(profile);
    size_t event = 0;
    TRY(profile_events_find(&events, options->event, &event));
    write_totals(profile, &events, stream);
    write_table(profile, &events, event, options, stream);
    if (options->key == BY_PROCEDURE)
        write_missing_names(profile, events.items[event].amount_column, stream);
    dcpi_write_notes(profile, stream);
    return NULL;
}

void report_dcpid(const struct profile *profile, FILE *stream)
{
    AUTO_FREE struct profile_events events = profile_events(profile);
    write_totals(profile, &events, stream);
    if (events.count) {
        write_table(profile, &events, 0, &(struct ranking_options){BY_IMAGE, NULL, 100, SIZE_MAX},
                    stream);
        write_table(profile, &events, 0,
                    &(struct ranking_options){BY_PROCEDURE, NULL, 100, SIZE_MAX}, stream);
        write_missing_names(profile, events.items[0].amount_column, stream);
    }
    dcpi_write_notes(profile, stream);
}

static void write_epoch(const struct profile *profile, const struct profile_events *events,
                        const struct epoch_span *span, const int64_t *sums, FILE *stream)
{
    char start[32] = "";
    struct tm parts;
    if (localtime_r(&(time_t){span->start_ns / 1000000000}, &parts))
        strftime(start, sizeof start, "%Y-%m-%dT%H:%M:%S", &parts);
    dcpi_write_padded(stream, span->name, 17);
    fprintf(stream, " %-19s %9.1f", start, (double)span->duration_ns / 1e9);
    const size_t width = profile->value_types.count;
    vector_for_each (event, events) {
        int64_t samples = 0;
        for (uint32_t labels = 0; labels < profile->label_sets.count; labels++)
            if (text_equal(profile_label_text(profile, labels, LABEL_EPOCH), span->name))
                samples += sums[labels * width + event->samples_column];
        fprintf(stream, " %*" PRId64, MAX((int)strlen(event->name), 12), samples);
    }
    fputc('\n', stream);
}

void report_epochs(const struct profile *profile, FILE *stream)
{
    AUTO_FREE struct profile_events events = profile_events(profile);
    AUTO_FREE struct epoch_spans spans = dcpi_spans(profile);
    const size_t width = profile->value_types.count;
    AUTO_FREE int64_t *sums = memory_zeroed(profile->label_sets.count * width + 1, sizeof *sums);
    for (size_t i = 0; i < profile->values.count; i++)
        sums[profile->samples.items[i / width].labels * width + i % width] +=
            profile->values.items[i];
    fprintf(stream, "%-17s %-19s %9s", "epoch", "start", "seconds");
    vector_for_each (event, &events) {
        AUTO_FREE char *name = text_escaped(event->name, NULL);
        fprintf(stream, " %12s", name);
    }
    fputc('\n', stream);
    vector_for_each (span, &spans)
        write_epoch(profile, &events, span, sums, stream);
}
