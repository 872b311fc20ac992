/* Sets of epochs side by side, as rates: a set's amount of an event over its seconds.
 *
 * A rate is uncertain for two reasons: it rests on a finite number of samples, and it differs from
 * epoch to epoch. The greater of the two gives its standard error, and a change counts as real when
 * it is beyond three standard errors of the difference. */
#include "base/hash.h"
#include "base/text.h"
#include "profile/diff/stable_scripts.h"
#include "profile/epoch_keys.h"
#include "profile/scripts.h"
#include "report/dcpi/tally.h"
#include "report/format.h"

#include <math.h>

#define STANDARD_ERRORS 3.0

struct cell {
    double amount, samples;
    double squares; /* the sum over epochs of amount^2 / seconds */
    uint32_t epoch; /* the one being added up */
    double epoch_amount;
};

struct row {
    const char *procedure, *image; /* interned in the comparison */
    struct cell *cells;            /* one a set */
    double weight;
};

struct set {
    double seconds, period;
    size_t epochs, left_out;
};

struct comparison {
    enum ranking_key key;
    size_t set_count;
    struct set *sets;
    const char *event;
    bool is_time;
    VECTOR(struct row) rows; /* the first is the total */
    struct id_table index;
    struct string_pool names;
    struct arena arena;
    struct stable_scripts scripts;
};

static void comparison_deinit(struct comparison *comparison)
{
    vector_deinit(&comparison->rows);
    id_table_deinit(&comparison->index);
    string_pool_deinit(&comparison->names);
    arena_deinit(&comparison->arena);
    stable_scripts_deinit(&comparison->scripts);
}

static uint32_t intern_row(struct comparison *comparison, const char *procedure, const char *image)
{
    procedure = string_pool_intern(&comparison->names, procedure);
    image = string_pool_intern(&comparison->names, image);
    const uint64_t hash = hash_combine(hash_word((uintptr_t)procedure), (uintptr_t)image);
    id_table_for_each (id, &comparison->index, hash)
        if (comparison->rows.items[id - 1].procedure == procedure &&
            comparison->rows.items[id - 1].image == image)
            return id - 1;
    struct cell *const cells =
        arena_allocate(&comparison->arena, comparison->set_count * sizeof *cells);
    vector_push(&comparison->rows, {procedure, image, cells});
    id_table_add(&comparison->index, hash, (uint32_t)comparison->rows.count);
    return (uint32_t)comparison->rows.count - 1;
}

/* By base name, since a new release often lives in a new directory. A script's function goes by
 * its file, as in `diff`. */
static uint32_t row_of(struct comparison *comparison, const struct profile *profile,
                       const struct profile_location *leaf)
{
    const struct profile_function *const function = profile_procedure(profile, leaf);
    if (comparison->key != BY_IMAGE && scripts_is_location(profile, leaf) && *function->file)
        return intern_row(comparison, stable_scripts_name(dcpi_procedure_name(profile, leaf)),
                          stable_scripts_file(&comparison->scripts, function->file));
    return intern_row(comparison,
                      comparison->key == BY_IMAGE ? "" : dcpi_procedure_name(profile, leaf),
                      text_base_name(profile_image_path(&profile->mappings.items[leaf->mapping])));
}

/* For each label set, the index of its epoch's span. The caller frees the result. */
static uint32_t *index_epochs(const struct profile *profile, const struct epoch_spans *spans)
{
    uint32_t *const epochs = memory_zeroed(profile->label_sets.count, sizeof *epochs);
    for (uint32_t labels = 0; labels < profile->label_sets.count; labels++) {
        const char *const name = profile_label_text(profile, labels, LABEL_EPOCH);
        while (epochs[labels] + 1 < spans->count &&
               !text_equal(spans->items[epochs[labels]].name, name))
            epochs[labels]++;
    }
    return epochs;
}

/* The samples in order of epoch. The caller frees the result. */
static uint32_t *order_samples(const struct profile *profile, const uint32_t *epochs,
                               size_t epoch_count)
{
    AUTO_FREE uint32_t *starts = memory_zeroed(epoch_count + 1, sizeof *starts);
    vector_for_each (sample, &profile->samples)
        starts[epochs[sample->labels] + 1]++;
    for (size_t i = 1; i < epoch_count; i++)
        starts[i] += starts[i - 1];
    uint32_t *const order = memory_zeroed(profile->samples.count + 1, sizeof *order);
    for (uint32_t i = 0; i < profile->samples.count; i++)
        order[starts[epochs[profile->samples.items[i].labels]]++] = i;
    return order;
}

static void add_to_cell(struct cell *cell, uint32_t epoch, double seconds, double amount,
                        double samples)
{
    const double before = cell->epoch == epoch ? cell->epoch_amount : 0;
    cell->epoch = epoch;
    cell->epoch_amount = before + amount;
    cell->squares += amount * (2 * before + amount) / seconds;
    cell->amount += amount;
    cell->samples += samples;
}

static void add_samples(struct comparison *comparison, size_t set, const struct profile *profile,
                        const struct profile_event *event, const struct epoch_spans *spans)
{
    const double scale = (comparison->is_time ? 1e-6 : 1) * ALWAYS_COUNTED / MAX(event->counted, 1);
    comparison->sets[set].period = (double)event->period * scale;
    AUTO_FREE uint32_t *epochs = index_epochs(profile, spans);
    AUTO_FREE uint32_t *order = order_samples(profile, epochs, spans->count);
    AUTO_FREE uint32_t *rows = memory_zeroed(profile->stacks.count, sizeof *rows);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample sample = profile->samples.items[order[i]];
        rows[sample.stack] =
            rows[sample.stack] ?: row_of(comparison, profile, profile_leaf(profile, order[i]));
        const int64_t *const values = profile_sample_values(profile, order[i]);
        const uint32_t epoch = epochs[sample.labels];
        const double seconds = (double)MAX(spans->items[epoch].duration_ns, 1) / 1e9;
        const uint32_t targets[] = {0, rows[sample.stack]};
        for (size_t j = 0; j < COUNT_OF(targets); j++)
            add_to_cell(&comparison->rows.items[targets[j]].cells[set], epoch, seconds,
                        (double)values[event->amount_column] * scale,
                        (double)values[event->samples_column]);
    }
}

/* An epoch that did not sample the event says nothing of its rate. One without any samples does not
 * list its events, and counts. */
static struct set measure_set(const struct profile *profile, const struct epoch_spans *spans,
                              const char *event)
{
    struct set set = {0};
    vector_for_each (span, spans) {
        const size_t length = strlen(span->name);
        bool has_any = false;
        bool has_event = false;
        vector_for_each (property, &profile->properties) {
            if (text_starts_with(property->value, span->name) && property->value[length] == ' ' &&
                text_equal(property->key, PROPERTY_EPOCH_VALUE)) {
                has_any = true;
                has_event |= text_equal(property->value + length + 1, event);
            }
        }
        if (has_event || !has_any || text_equal(event, VALUE_SAMPLES)) {
            set.seconds += (double)span->duration_ns / 1e9;
            set.epochs++;
        }
    }
    set.left_out = spans->count - set.epochs;
    return set;
}

static struct error *add_set(struct comparison *comparison, size_t set,
                             const struct profile *profile)
{
    AUTO_FREE struct profile_events events = profile_events(profile);
    AUTO_FREE struct epoch_spans spans = dcpi_spans(profile);
    size_t index = 0;
    TRY(profile_events_find(&events, comparison->event, &index));
    comparison->sets[set] = measure_set(profile, &spans, events.items[index].name);
    if (comparison->sets[set].seconds <= 0)
        return error_new("it does not say how long it ran");
    comparison->event = events.items[index].name;
    comparison->is_time = text_equal(events.items[index].unit, UNIT_NANOSECONDS);
    stable_scripts_begin(&comparison->scripts, profile);
    add_samples(comparison, set, profile, &events.items[index], &spans);
    return NULL;
}

static double rate_of(const struct cell *cell, const struct set *set)
{
    return cell->amount / set->seconds;
}

/* The standard deviation of the epochs' rates, with long epochs weighing more. */
static double deviation_of(const struct cell *cell, const struct set *set)
{
    const double variance = cell->squares / set->seconds - pow(rate_of(cell, set), 2);
    const double epochs = (double)set->epochs;
    return set->epochs > 1 && variance > 0 ? sqrt(variance * epochs / (epochs - 1)) : 0;
}

static double error_of(const struct cell *cell, const struct set *set)
{
    const double period = cell->samples > 0 ? cell->amount / cell->samples : set->period;
    return fmax(sqrt(fmax(cell->samples, 1)) * period / set->seconds,
                deviation_of(cell, set) / sqrt((double)set->epochs));
}

static double change_of(const struct comparison *comparison, const struct row *row)
{
    const size_t last = comparison->set_count - 1;
    return rate_of(&row->cells[last], &comparison->sets[last]) -
           rate_of(&row->cells[0], &comparison->sets[0]);
}

static void write_change(const struct comparison *comparison, const struct row *row, FILE *stream)
{
    const size_t last = comparison->set_count - 1;
    const double change = change_of(comparison, row);
    const double noise =
        STANDARD_ERRORS * hypot(error_of(&row->cells[0], &comparison->sets[0]),
                                error_of(&row->cells[last], &comparison->sets[last]));
    const double old = rate_of(&row->cells[0], &comparison->sets[0]);
    fprintf(stream, "%+12.3f ", change);
    if (old > 0)
        fprintf(stream, "%+8.1f%% ", 100 * change / old);
    else
        fprintf(stream, "%9s ", change > 0 ? "new" : "-");
    fprintf(stream, "%10.3f %-7s ", noise,
            fabs(change) <= noise ? "-"
            : change > 0          ? "more"
                                  : "less");
}

static void write_row(const struct comparison *comparison, const struct row *row, FILE *stream)
{
    for (size_t i = 0; i < comparison->set_count; i++) {
        const struct set *const set = &comparison->sets[i];
        fprintf(stream, "%12.3f ", rate_of(&row->cells[i], set));
        if (set->epochs > 1)
            fprintf(stream, "%10.3f ", deviation_of(&row->cells[i], set));
    }
    if (comparison->set_count > 1)
        write_change(comparison, row, stream);
    fputc(' ', stream);
    if (*row->procedure) {
        dcpi_write_padded(stream, row->procedure, *row->image ? 24 : 0);
        fputs(*row->image ? "  " : "", stream);
    }
    text_write_escaped(stream, row->image, NULL);
    fputc('\n', stream);
}

static void write_heading(const struct comparison *comparison, const struct profile *const *sets,
                          FILE *stream)
{
    for (size_t i = 0; i < comparison->set_count; i++) {
        fprintf(stream, "set%zu: ", i + 1);
        dcpi_write_coverage(sets[i], stream);
        fprintf(stream, ", %.0f samples", comparison->rows.items[0].cells[i].samples);
        if (comparison->sets[i].left_out)
            fprintf(stream, "; %zu without this event left out", comparison->sets[i].left_out);
        fputc('\n', stream);
    }
    text_write_escaped(stream, comparison->event, NULL);
    fprintf(stream, ", in %s a second\n\n", comparison->is_time ? "ms" : "events");
    for (size_t i = 0; i < comparison->set_count; i++) {
        AUTO_FREE char *name = string_format("set%zu", i + 1);
        fprintf(stream, "%12s %s", name, comparison->sets[i].epochs > 1 ? "   std-dev " : "");
    }
    if (comparison->set_count > 1)
        fprintf(stream, "%12s %9s %10s %-7s ", "change", "change%", "noise", "verdict");
    fputs(comparison->key == BY_IMAGE ? " image\n" : " procedure                 image\n", stream);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *const a = left;
    const struct row *const b = right;
    return COMPARE(b->weight, a->weight) ?: strcmp(a->image, b->image) ?: strcmp(a->procedure, b->procedure);
}

struct error *report_set_statistics(const struct profile *const *sets, size_t count,
                                    const struct ranking_options *options, FILE *stream)
{
    AUTO_FREE struct set *figures = memory_zeroed(count, sizeof *figures);
    CLEANUP(comparison_deinit)
    struct comparison comparison = {options->key, count, figures, options->event};
    intern_row(&comparison, "TOTAL", "");
    for (size_t i = count; i-- > 0;)
        stable_scripts_learn(&comparison.scripts, sets[i]);
    for (size_t i = 0; i < count; i++)
        TRY(error_wrap(add_set(&comparison, i, sets[i]), "set %zu", i + 1));
    vector_for_each (row, &comparison.rows)
        row->weight = count > 1               ? fabs(change_of(&comparison, row))
                      : figures[0].epochs > 1 ? deviation_of(&row->cells[0], &figures[0])
                                              : row->cells[0].amount;
    comparison.rows.items[0].weight = INFINITY;
    vector_sort(&comparison.rows, compare_rows);
    write_heading(&comparison, sets, stream);
    for (size_t i = 0; i < comparison.rows.count && i <= options->most_rows; i++)
        write_row(&comparison, &comparison.rows.items[i], stream);
    for (size_t i = 0; i < count; i++)
        dcpi_write_notes(sets[i], stream);
    return NULL;
}
