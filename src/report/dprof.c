/* dprof's histogram. Every line that is not its header or a row starts with '#'. */
#include "base/clock.h"
#include "base/text.h"
#include "profile/memory_view.h"
#include "profile/sample_filter.h"
#include "report/books.h"
#include "report/facts.h"
#include "report/format.h"
#include "report/report.h"

#include <inttypes.h>

enum { OBJECTS_SHOWN = 12, PARTS_SHOWN = 4, LINES_SHOWN = 20, USES_NAMED = 8 };

static void write_text(FILE *stream, const char *text)
{
    text_write_escaped(stream, text, NULL);
}

static void write_owned(FILE *stream, char *text)
{
    write_text(stream, text);
    free(text);
}

static double percent(int64_t part, int64_t whole)
{
    return format_percent((double)part, (double)whole);
}

static void write_rows(const struct memory_view *view, FILE *stream)
{
    fprintf(stream, "%-14s %6s %8s %8s %s\n", "address", "thread", "reads", "writes", "object");
    vector_for_each (row, &view->rows) {
        fprintf(stream, "0x%-12" PRIx64 " %6" PRIu32 " %8" PRId64 " %8" PRId64 " ", row->address,
                row->thread, row->counts.reads, row->counts.writes);
        write_owned(stream, memory_object_name(row->object, row->object_offset));
        fputc('\n', stream);
    }
}

static void write_run(const struct profile *profile, const struct memory_view *view, FILE *stream)
{
    fputs("#\n# ", stream);
    write_text(stream, profile_property(profile, PROPERTY_PROCESS) ?: "?");
    fprintf(stream, " [%" PRIu64 "], %.2f s, sampled ",
            profile_property_number(profile, PROPERTY_PID),
            (double)profile->duration_ns / (double)NS_PER_SECOND);
    write_text(stream, profile_property(profile, PROPERTY_TRIGGER) ?: "?");
    fputs(" through ", stream);
    write_text(stream, profile_property(profile, PROPERTY_SOURCE) ?: "?");
    fprintf(stream,
            "\n# total: %" PRId64 " samples, %" PRId64 " with an address (%.1f%%), %" PRId64
            " lost (%.1f%%); %" PRId64 " reads, %" PRId64 " writes; buckets of %" PRIu64 " bytes\n",
            view->samples, view->addressed.samples, percent(view->addressed.samples, view->samples),
            view->lost, percent(view->lost, view->samples), view->addressed.reads,
            view->addressed.writes, view->bucket_size);
}

static void write_outcomes(const struct profile *profile, const struct memory_view *view,
                           FILE *stream)
{
    if (view->outcomes.count)
        fputs("#\n# how the addresses were found:\n", stream);
    vector_for_each (outcome, &view->outcomes) {
        fprintf(stream, "# %8" PRId64 " %5.1f%%  ", outcome->samples,
                percent(outcome->samples, view->samples));
        write_text(stream, outcome->found);
        fputc('\n', stream);
    }
    const uint64_t nearby = profile_property_number(profile, PROPERTY_NEARBY_SAMPLES);
    /* That count is of one whole run. */
    if (nearby && !profile_property(profile, PROPERTY_FILTER) &&
        profile_property_number(profile, PROPERTY_RUNS) <= 1)
        fprintf(stream,
                "# %" PRIu64
                " of those with an address came a few instructions after their access\n",
                nearby);
}

static void write_caveats(const struct profile *profile, FILE *stream)
{
    CLEANUP(facts_deinit) struct facts facts = {0};
    books_add_totals(&facts, profile);
    const size_t totals = facts.count;
    facts_collect(&facts, profile);
    vector_for_each (fact, &facts) {
        if (fact->is_caveat || fact < facts.items + totals) {
            fprintf(stream, "# %s: ", fact->label);
            write_text(stream, fact->text);
            fputc('\n', stream);
        }
    }
}

static void write_counts(const struct memory_counts *counts, int64_t total, FILE *stream)
{
    fprintf(stream, "# %8" PRId64 " %5.1f%% %8" PRId64 " %8" PRId64 "  ", counts->samples,
            percent(counts->samples, total), counts->reads, counts->writes);
}

static void write_parts(const struct profile *profile, const struct memory_parts *parts,
                        int64_t total, FILE *stream)
{
    for (size_t i = 0; i < MIN(parts->count, PARTS_SHOWN); i++) {
        const struct memory_part *const part = &parts->items[i];
        write_counts(&part->counts, total, stream);
        fputs(*part->field ? "  field " : "  at ", stream);
        write_owned(stream, *part->field ? string_copy(part->field)
                                         : memory_source_name(profile, part->location));
        fputc('\n', stream);
    }
}

static void write_objects(const struct profile *profile, const struct memory_view *view,
                          FILE *stream)
{
    if (!view->objects.count)
        return;
    fprintf(stream, "#\n# the heaviest of %zu object%s, with fields and source lines:\n",
            view->objects.count, text_plural(view->objects.count));
    fprintf(stream, "# %8s %6s %8s %8s\n", "samples", "", "reads", "writes");
    for (size_t i = 0; i < MIN(view->objects.count, OBJECTS_SHOWN); i++) {
        const struct memory_object *const object = &view->objects.items[i];
        write_counts(&object->counts, view->samples, stream);
        write_text(stream, object->name);
        fputc('\n', stream);
        write_parts(profile, &object->fields, view->samples, stream);
        write_parts(profile, &object->sources, view->samples, stream);
    }
}

static void write_use(const struct profile *profile, const struct memory_line_use *use,
                      FILE *stream)
{
    fprintf(stream, "thread %" PRIu32 " %s ", use->thread, !use->writes ? "reads" : "writes");
    write_owned(stream, *use->field ? string_copy(use->field)
                                    : memory_object_name(use->object, use->object_offset));
    fprintf(stream, " (bytes %" PRIu32 "-%" PRIu32 ") at ", use->offset,
            use->offset + use->size - 1);
    write_owned(stream, memory_source_name(profile, use->location));
}

/* Whether no other use by the same thread has more samples. */
static bool is_main_use(const struct memory_shared_line *line, const struct memory_line_use *use)
{
    vector_for_each (other, &line->uses)
        if (other->thread == use->thread &&
            (other->samples > use->samples || (other->samples == use->samples && other < use)))
            return false;
    return true;
}

/* The first line stands alone, for grep; the evidence follows. */
static void write_shared_line(const struct profile *profile, const struct memory_shared_line *line,
                              int64_t total, FILE *stream)
{
    fputs("#\n# false sharing: ", stream);
    write_text(stream, line->uses.items[0].object);
    fprintf(stream, " in line 0x%" PRIx64 ", suspected", line->address);
    size_t named = 0;
    vector_for_each (use, &line->uses) {
        if (named < USES_NAMED && is_main_use(line, use)) {
            fputs(named++ ? "; " : ": ", stream);
            write_use(profile, use, stream);
        }
    }
    fprintf(stream,
            "\n#   %" PRId64 " samples (%.1f%%), in which the threads interleaved %" PRId64
            " times\n",
            line->samples, percent(line->samples, total), line->interleavings);
    vector_for_each (use, &line->uses) {
        fprintf(stream, "# %8" PRId64 "  ", use->samples);
        write_use(profile, use, stream);
        fputc('\n', stream);
    }
}

void report_dprof(const struct profile *profile, FILE *stream)
{
    CLEANUP(memory_view_deinit) struct memory_view view;
    memory_view_init(&view, profile);
    write_rows(&view, stream);
    write_run(profile, &view, stream);
    write_caveats(profile, stream);
    write_outcomes(profile, &view, stream);
    write_objects(profile, &view, stream);
    for (size_t i = 0; i < MIN(view.shared_lines.count, LINES_SHOWN); i++)
        write_shared_line(profile, &view.shared_lines.items[i], view.samples, stream);
    if (view.shared_lines.count > LINES_SHOWN)
        fprintf(stream, "#\n# %zu more suspected lines are in the --save and --html files\n",
                view.shared_lines.count - LINES_SHOWN);
}
