#include "report/dcpi/tally.h"

#include "base/hash.h"
#include "base/text.h"
#include "profile/epoch_keys.h"
#include "profile/scripts.h"

#include <inttypes.h>

const char *dcpi_procedure_name(const struct profile *profile,
                                const struct profile_location *location)
{
    const char *const name = profile_procedure(profile, location)->name;
    return *name ? name : UNKNOWN_FUNCTION;
}

/* All scripts share one image, so namesakes among them get their files: "main (app.py)". The result
 * has a name for each function that does, or is NULL. */
static const char **name_namesakes(const struct profile *profile, struct string_pool *pool)
{
    if (!scripts_are_in(profile))
        return NULL;
    const char **const names = scripts_name_images(profile, pool);
    CLEANUP(map_deinit) struct map only_file = {0};
    for (size_t id = 0; id < profile->functions.count; id++) {
        if (!names[id])
            continue;
        const uintptr_t name = (uintptr_t)profile->functions.items[id].name;
        const struct map_entry *const known = map_find(&only_file, name);
        const bool is_alone = !known || known->pointer == names[id];
        map_insert(&only_file, name)->value = is_alone ? (uintptr_t)names[id] : 0;
    }
    for (size_t id = 0; id < profile->functions.count; id++) {
        const char *const name = profile->functions.items[id].name;
        AUTO_FREE char *with_file = names[id] && !map_pointer(&only_file, (uintptr_t)name)
                                        ? string_format("%s (%s)", name, names[id])
                                        : NULL;
        names[id] = with_file ? string_pool_intern(pool, with_file) : NULL;
    }
    return names;
}

static struct tally_row row_of(const struct profile *profile, size_t sample, enum ranking_key key,
                               const char *const *namesakes)
{
    const struct profile_location *const leaf = profile_leaf(profile, sample);
    /* A script's lines stand in for instructions. */
    const uint64_t address = scripts_is_location(profile, leaf)
                                 ? map_pair(leaf->lines[0].function, leaf->lines[0].line)
                                 : profile_file_address(profile, leaf);
    const char *const namesake =
        namesakes ? namesakes[profile_procedure(profile, leaf) - profile->functions.items] : NULL;
    return (struct tally_row){profile_image_path(&profile->mappings.items[leaf->mapping]),
                              key == BY_IMAGE ? "" : namesake ?: dcpi_procedure_name(profile, leaf), leaf,
                              key == BY_INSTRUCTION ? address : 0};
}

static int compare_rows(const void *left, const void *right)
{
    const struct tally_row *const a = left;
    const struct tally_row *const b = right;
    return COMPARE(b->weight, a->weight)
               ?: strcmp(a->image, b->image)
                      ?: COMPARE(a->address, b->address) ?: strcmp(a->procedure, b->procedure);
}

/* Names are interned, so their pointers serve. */
static struct tally_row *find_row(struct tally *tally, struct id_table *index,
                                  const struct tally_row *row, enum ranking_key key)
{
    const uint64_t hash = hash_combine(
        hash_combine(hash_word((uintptr_t)row->image), (uintptr_t)row->procedure), row->address);
    id_table_for_each (id, index, hash) {
        struct tally_row *const known = &tally->rows.items[id - 1];
        if (known->image == row->image && known->procedure == row->procedure &&
            known->address == row->address &&
            (key != BY_INSTRUCTION || known->location->mapping == row->location->mapping))
            return known;
    }
    vector_push(&tally->rows, *row);
    id_table_add(index, hash, (uint32_t)tally->rows.count);
    return &vector_last(&tally->rows);
}

void tally_init(struct tally *tally, const struct profile *profile, enum ranking_key key,
                size_t weight_column)
{
    *tally = (struct tally){0};
    struct id_table index = {0};
    const size_t width = profile->value_types.count;
    AUTO_FREE const char **namesakes = name_namesakes(profile, &tally->names);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct tally_row wanted = row_of(profile, i, key, namesakes);
        struct tally_row *const row = find_row(tally, &index, &wanted, key);
        row->values = row->values ?: arena_allocate(&tally->arena, width * sizeof *row->values);
        for (size_t column = 0; column < width; column++)
            row->values[column] += profile_sample_values(profile, i)[column];
        row->weight = row->values[weight_column];
    }
    id_table_deinit(&index);
    vector_sort(&tally->rows, compare_rows);
}

void tally_deinit(struct tally *tally)
{
    vector_deinit(&tally->rows);
    arena_deinit(&tally->arena);
    string_pool_deinit(&tally->names);
}

struct epoch_spans dcpi_spans(const struct profile *profile)
{
    struct epoch_spans spans = {0};
    vector_for_each (property, &profile->properties) {
        if (!text_equal(property->key, PROPERTY_EPOCH_SPAN))
            continue;
        struct epoch_span span = {0};
        const size_t length = strcspn(property->value, " ");
        memcpy(span.name, property->value, MIN(length, sizeof span.name - 1));
        char *rest = NULL;
        span.start_ns = strtoll(property->value + length, &rest, 10);
        span.duration_ns = strtoll(rest, NULL, 10);
        vector_push(&spans, span);
    }
    return spans;
}

void dcpi_write_coverage(const struct profile *profile, FILE *stream)
{
    AUTO_FREE struct epoch_spans spans = dcpi_spans(profile);
    const char *const first =
        spans.count ? spans.items[0].name : profile_property(profile, PROPERTY_EPOCH);
    if (!first || text_starts_with(first, LOOSE_EPOCH_PREFIX)) {
        fprintf(stream, "%zu profile%s", MAX(spans.count, 1), text_plural(MAX(spans.count, 1)));
    } else if (spans.count > 1) {
        fprintf(stream, "%zu epochs, ", spans.count);
        text_write_escaped(stream, first, NULL);
        fputs(" to ", stream);
        text_write_escaped(stream, vector_last(&spans).name, NULL);
    } else {
        fputs("Epoch ", stream);
        text_write_escaped(stream, first, NULL);
    }
    fprintf(stream, ", %.1f s", (double)profile->duration_ns / 1e9);
}

void dcpi_write_notes(const struct profile *profile, FILE *stream)
{
    const char *separator = "\n";
    vector_for_each (property, &profile->properties) {
        const bool is_loss = text_starts_with(property->key, PROPERTY_LOST_PREFIX) &&
                             !text_equal(property->value, "0");
        if (!is_loss && !text_equal(property->key, PROPERTY_WARNING))
            continue;
        AUTO_FREE char *line = is_loss ? string_format("Lost: %s samples (%s)", property->value,
                                                       property->key + strlen(PROPERTY_LOST_PREFIX))
                                       : string_format("Warning: %s", property->value);
        fputs(separator, stream);
        text_write_escaped(stream, line, NULL);
        fputc('\n', stream);
        separator = "";
    }
}

int dcpi_count_width(const struct profile *profile, const struct profile_event *event)
{
    const int digits = snprintf(NULL, 0, "%" PRId64, profile_total(profile, event->samples_column));
    return MAX(digits, MAX((int)strlen(event->name), 7));
}

void dcpi_write_padded(FILE *stream, const char *text, size_t width)
{
    AUTO_FREE char *escaped = text_escaped(text, NULL);
    fprintf(stream, "%-*s", (int)width, escaped);
}

static struct image *open_if_same(const struct profile_mapping *mapping, const char *path)
{
    struct image *image = NULL;
    struct error *const error = image_open(path, &image);
    if (error) {
        error_destroy(error);
        return NULL;
    }
    const char *const id =
        *mapping->build_id ? image_info(image)->build_id : image_content_hash(image);
    if (text_equal(id, profile_image_id(mapping)))
        return image;
    image_release(image);
    return NULL;
}

struct image *dcpi_open_image(const struct profile_mapping *mapping, const char *other_path)
{
    if (!*profile_image_id(mapping))
        return NULL;
    struct image *const given = other_path ? open_if_same(mapping, other_path) : NULL;
    return given || mapping->path[0] != '/' ? given : open_if_same(mapping, mapping->path);
}
