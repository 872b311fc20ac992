/* One procedure's instructions in order of address, each run of them under its source line. */
#include "arch/arch.h"
#include "base/file.h"
#include "base/text.h"
#include "image/source_lines.h"
#include "image/symbols.h"
#include "profile/epoch_keys.h"
#include "profile/scripts.h"
#include "report/dcpi/block_marks.h"
#include "report/dcpi/instruction_text.h"
#include "report/dcpi/tally.h"
#include "report/dcpi/time_taken.h"
#include "report/format.h"

#include <inttypes.h>
#include <sys/stat.h>

enum { LARGEST_SOURCE_FILE = 16 << 20, MOST_SUGGESTIONS = 5, INSTRUCTION_WIDTH = 44 };

struct source_file {
    char *text;
    VECTOR(const char *) lines;
};

struct listing {
    const struct profile *profile;
    const struct profile_events *events;
    FILE *stream;
    VECTOR(int) widths;
    const struct tally_row *rows, *end; /* of the procedure, rising by address */
    int64_t amount;                     /* of the first event in them */
    struct string_pool paths;
    struct map sources; /* interned path -> struct source_file */
    const char *file;   /* as last shown */
    uint32_t line;
    bool is_script; /* its rows are lines */
};

static struct source_file *read_source(const char *path)
{
    struct source_file *const source = memory_zeroed(1, sizeof *source);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size)
        error_destroy(file_read(path, LARGEST_SOURCE_FILE, &source->text, NULL));
    for (char *rest = source->text, *line; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "\r")] = '\0';
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        vector_push(&source->lines, line + strspn(line, " "));
    }
    return source;
}

static void write_source(struct listing *listing, const char *path, uint32_t line, bool with_text)
{
    const char *const file = string_pool_intern(&listing->paths, path);
    if (!line || !*file || (file == listing->file && line == listing->line))
        return;
    listing->file = file;
    listing->line = line;
    text_write_escaped(listing->stream, text_base_name(file), NULL);
    fprintf(listing->stream, ":%" PRIu32, line);
    if (with_text) {
        struct map_entry *const known = map_insert(&listing->sources, (uintptr_t)file);
        const struct source_file *const source = known->pointer =
            known->pointer ?: read_source(file);
        if (line <= source->lines.count) {
            fputs("  ", listing->stream);
            text_write_escaped(listing->stream, source->lines.items[line - 1], NULL);
        }
    }
    fputc('\n', listing->stream);
}

/* Takes the rows below `limit`, so no sample goes missing where decoding is out of step. */
static void write_line(struct listing *listing, uint64_t address, uint64_t limit, const char *text)
{
    const struct tally_row *const first = listing->rows;
    while (listing->rows < listing->end && listing->rows->address - address < limit - address)
        listing->rows++;
    for (size_t i = 0; i < listing->events->count; i++) {
        int64_t samples = 0;
        int64_t amount = 0;
        for (const struct tally_row *row = first; row < listing->rows; row++) {
            samples += row->values[listing->events->items[i].samples_column];
            amount += row->weight;
        }
        fprintf(listing->stream, "%*" PRId64 " ", listing->widths.items[i], samples);
        if (i == 0 && amount && listing->amount)
            fprintf(listing->stream, "%6.2f%% ", 100 * (double)amount / (double)listing->amount);
        else if (i == 0)
            fprintf(listing->stream, "%7s ", "");
    }
    if (listing->is_script)
        fprintf(listing->stream, " %s\n", text);
    else
        fprintf(listing->stream, " 0x%012" PRIx64 "%s%s\n", address, *text ? "  " : "", text);
}

/* A clock or a count of cycles interrupts late. A fault is exact, and of others nothing is known.
 */
static bool lands_late(const struct listing *listing)
{
    const struct profile_event *const event = listing->events->items;
    return text_equal(event->unit, UNIT_NANOSECONDS) ||
           (text_ends_with(event->name, "cycles") &&
            text_equal(profile_property(listing->profile, PROPERTY_TOOL) ?: "", TOOL_DCPID));
}

static void add_amounts(const struct listing *listing, struct block_graph *graph)
{
    for (const struct tally_row *row = listing->rows; row < listing->end; row++) {
        struct code_step *const step = block_graph_step_at(graph, row->address);
        if (step)
            step->sampled += row->weight;
    }
    if (lands_late(listing))
        time_taken_find(graph);
    else
        vector_for_each (step, &graph->steps)
            step->taken = step->sampled;
}

/* What the instruction took is a remark at the end, so that the columns stay where scripts look. */
static void write_step(struct listing *listing, struct image *image, const struct code_step *step)
{
    const struct source_frame *frames = NULL;
    if (image_source_frames(image, step->address, &frames))
        write_source(listing, frames[0].file ?: "", frames[0].line, true);
    AUTO_FREE char *text = instruction_text(image, step->address) ?: string_copy("(bad)");
    AUTO_FREE char *marked =
        step->taken && lands_late(listing)
            ? string_format("%-*s  # took %.2f%%", INSTRUCTION_WIDTH, text,
                            format_percent((double)step->taken, (double)listing->amount))
            : NULL;
    write_line(listing, step->address, step->end, marked ?: text);
}

static void write_instructions(struct listing *listing, struct image *image,
                               const struct image_symbol *function)
{
    CLEANUP(block_graph_deinit) struct block_graph graph;
    block_graph_init(&graph, image, function);
    add_amounts(listing, &graph);
    CLEANUP(block_marks_deinit) struct block_marks marks;
    block_marks_init(&marks, &graph, listing->amount);
    block_marks_write_heaviest(&marks, image, listing->stream);
    vector_for_each (step, &graph.steps) {
        if (block_marks_write_before(&marks, step, listing->stream))
            listing->file = NULL;
        write_step(listing, image, step);
    }
}

/* Today's source file may not be what a vanished binary was built from, so only its name shows. */
static void write_saved_address(struct listing *listing)
{
    const struct tally_row *const row = listing->rows;
    if (row->location->line_count) {
        const struct profile_line line = row->location->lines[0];
        write_source(listing, listing->profile->functions.items[line.function].file, line.line,
                     false);
    }
    write_line(listing, row->address, row->address + 1, "");
}

static void write_script_line(struct listing *listing)
{
    const struct tally_row *const row = listing->rows;
    const struct profile_line line =
        row->location->line_count ? row->location->lines[0] : (struct profile_line){0};
    AUTO_FREE char *file =
        text_escaped(listing->profile->functions.items[line.function].file, NULL);
    AUTO_FREE char *text = line.line ? string_format("%s:%" PRIu32, file, line.line)
                                     : string_format("%s%s(no line)", file, *file ? " " : "");
    write_line(listing, row->address, row->address + 1, text);
}

static void write_heading(const struct listing *listing, const struct profile_mapping *mapping,
                          bool has_binary)
{
    AUTO_FREE char *title =
        string_format("%s in %s%s%s", listing->rows->procedure, listing->rows->image,
                      *profile_image_id(mapping) ? "@" : "", profile_image_id(mapping));
    fputc('\n', listing->stream);
    text_write_escaped(listing->stream, title, NULL);
    fputs(has_binary || listing->is_script
              ? "\n"
              : "\nNo " ARCH_NAME_IN_TEXT
                " file of this build is here, so only sampled addresses show.\n",
          listing->stream);
    for (size_t i = 0; i < listing->events->count; i++) {
        AUTO_FREE char *name = text_escaped(listing->events->items[i].name, NULL);
        fprintf(listing->stream, "%*s %s", listing->widths.items[i], name, i ? "" : "      % ");
    }
    fputs(has_binary           ? " address         instruction\n"
          : listing->is_script ? " line\n"
                               : " address\n",
          listing->stream);
}

static void write_procedure(struct listing *listing, const char *binary)
{
    const struct profile_mapping *const mapping =
        &listing->profile->mappings.items[listing->rows->location->mapping];
    struct image *const image = dcpi_open_image(mapping, binary);
    const bool has_binary = image && image_info(image)->is_native;
    listing->amount = 0;
    listing->file = NULL;
    listing->is_script = scripts_is_mapping(mapping);
    for (const struct tally_row *row = listing->rows; row < listing->end; row++)
        listing->amount += row->weight;
    write_heading(listing, mapping, has_binary);
    while (listing->rows < listing->end) {
        const struct tally_row *const before = listing->rows;
        struct image_symbol function;
        if (has_binary && image_function_at(image, before->address, &function))
            write_instructions(listing, image, &function);
        if (listing->is_script)
            write_script_line(listing);
        else if (listing->rows == before)
            write_saved_address(listing);
    }
    if (image)
        image_release(image);
}

/* A C++ function may be named without its parameters. */
static bool is_named(const struct profile_function *function, const char *name)
{
    return text_equal(function->system_name, name) ||
           (text_starts_with(function->name, name) && strchr("(", function->name[strlen(name)]));
}

static bool has_inlined(const struct profile *profile, const struct profile_location *location,
                        const char *name)
{
    for (uint32_t i = 0; i < location->line_count; i++)
        if (is_named(&profile->functions.items[location->lines[i].function], name))
            return true;
    return false;
}

/* The procedures of that name, or else those into which it was inlined, as a set of names. */
static struct map find_procedures(const struct profile *profile, const struct tally *tally,
                                  const char *name)
{
    struct map found = {0};
    vector_for_each (row, &tally->rows)
        if (text_equal(row->procedure, name) ||
            is_named(profile_procedure(profile, row->location), name))
            map_insert(&found, (uintptr_t)row->procedure);
    if (!found.count)
        vector_for_each (row, &tally->rows)
            if (has_inlined(profile, row->location, name))
                map_insert(&found, (uintptr_t)row->procedure);
    return found;
}

static struct error *no_such_procedure(const struct profile *profile, size_t column,
                                       const char *name)
{
    CLEANUP(tally_deinit) struct tally tally;
    tally_init(&tally, profile, BY_PROCEDURE, column);
    AUTO_FREE char *names = string_copy("");
    for (size_t i = 0; i < MIN(tally.rows.count, MOST_SUGGESTIONS); i++) {
        AUTO_FREE char *before = names;
        names = string_format("%s%s%s", before, i ? ", " : "", tally.rows.items[i].procedure);
    }
    return error_remedy(error_new("no procedure '%s' has samples in that image", name),
                        "Its heaviest are: %s.", names);
}

static int compare_procedures(const struct tally_row *a, const struct tally_row *b)
{
    return COMPARE(a->location->mapping, b->location->mapping)
               ?: strcmp(a->procedure, b->procedure);
}

static int compare_rows(const void *left, const void *right)
{
    const struct tally_row *const a = left;
    const struct tally_row *const b = right;
    return compare_procedures(a, b) ?: COMPARE(a->address, b->address);
}

static void listing_deinit(struct listing *listing)
{
    map_for_each (entry, &listing->sources) {
        struct source_file *const source = entry->pointer;
        free(source->text);
        vector_deinit(&source->lines);
        free(source);
    }
    map_deinit(&listing->sources);
    string_pool_deinit(&listing->paths);
    vector_deinit(&listing->widths);
}

struct error *report_listing(const struct profile *profile, const char *procedure,
                             const char *binary, FILE *stream)
{
    AUTO_FREE struct profile_events events = profile_events(profile);
    size_t first_event = 0;
    TRY(profile_events_find(&events, NULL, &first_event));
    CLEANUP(tally_deinit) struct tally tally;
    tally_init(&tally, profile, BY_INSTRUCTION, events.items[first_event].amount_column);
    CLEANUP(map_deinit) struct map wanted = find_procedures(profile, &tally, procedure);
    if (!wanted.count)
        return no_such_procedure(profile, events.items[first_event].amount_column, procedure);

    CLEANUP(listing_deinit) struct listing listing = {profile, &events, stream};
    vector_for_each (event, &events)
        vector_push(&listing.widths, dcpi_count_width(profile, event));
    dcpi_write_coverage(profile, stream);
    fputc('\n', stream);
    vector_sort(&tally.rows, compare_rows);
    const struct tally_row *const end = tally.rows.items + tally.rows.count;
    for (listing.end = tally.rows.items; listing.end < end;) {
        listing.rows = listing.end;
        while (listing.end < end && compare_procedures(listing.rows, listing.end) == 0)
            listing.end++;
        if (map_find(&wanted, (uintptr_t)listing.rows->procedure))
            write_procedure(&listing, binary);
    }
    dcpi_write_notes(profile, stream);
    return NULL;
}
