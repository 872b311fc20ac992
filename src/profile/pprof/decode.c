/* pprof's records refer to each other and may come in any order, so the file is read in passes, one
 * for each kind, straight into the model. Skipping a record costs only its length. */
#include "base/file.h"
#include "base/gzip.h"
#include "base/text.h"
#include "profile/pprof/comments.h"
#include "profile/pprof/drop_frames.h"
#include "profile/pprof/heap_records.h"
#include "profile/pprof/latency_records.h"
#include "profile/pprof/pprof.h"
#include "profile/pprof/protobuf.h"
#include "profile/pprof/schema.h"
#include "profile/pprof/screen.h"
#include "profile/pprof/timeline_records.h"

#include <errno.h>
#include <fcntl.h>

/* The file's ids of one kind of record -> positions from 1. Most files count from 1 already. */
struct id_index {
    size_t count, in_order;
    struct map others;
};

struct decoder {
    struct profile *profile;
    struct cursor file;
    struct pprof_strings strings, comments;
    struct protobuf_numbers comment_indexes, locations, values;
    uint64_t header[PROFILE_DEFAULT_TYPE + 1];
    bool is_ours, has_details;
    bool lacks_string;
    VECTOR(uint32_t) string_lengths;
    uint64_t text_used; /* the lengths of all strings, each time that it is referred to */
    uint32_t checksum;
    struct id_index mapping_ids, function_ids, location_ids;
    VECTOR(struct profile_function) functions;
    VECTOR(uint32_t) interned; /* for each of `functions`, its id where last used */
    VECTOR(struct profile_line) lines;
    VECTOR(uint32_t) previous; /* the last sample's stacks, outermost first */
    size_t line_total, frame_total;
    uint64_t magnitudes[PPROF_MOST_VALUE_TYPES];
};

static struct error *corrupt(const char *what)
{
    return error_new("it is corrupt: %s", what);
}

static struct error *too_many(const char *what, int limit)
{
    return error_new("it is too large: it has more than the limit of %d %s", limit, what);
}

static uint32_t find_id(const struct id_index *index, uint64_t id)
{
    if (id <= index->in_order)
        return (uint32_t)id;
    const struct map_entry *const entry = map_find(&index->others, id - 1);
    return entry ? (uint32_t)entry->value : 0;
}

static struct error *add_id(struct id_index *index, uint64_t id)
{
    if (!id || find_id(index, id))
        return corrupt("a record's id is missing or used twice");
    if (id == ++index->count && !index->others.count)
        index->in_order++;
    else
        map_insert(&index->others, id - 1)->value = index->count;
    return NULL;
}

/* Each use of a string costs its length, so one long string in many records could take hours. */
static bool is_over_text_budget(const struct decoder *decoder)
{
    return decoder->text_used >
           MAX(PPROF_MOST_TEXT_FACTOR * decoder->file.left, PPROF_MOST_BYTES / 4);
}

static const char *string_at(struct decoder *decoder, uint64_t index)
{
    decoder->lacks_string |= index >= decoder->strings.count;
    if (decoder->lacks_string || is_over_text_budget(decoder))
        return decoder->strings.items[0];
    decoder->text_used += decoder->string_lengths.items[index];
    return decoder->strings.items[index];
}

static struct error *check_strings(const struct decoder *decoder)
{
    if (is_over_text_budget(decoder))
        return too_many("times its own size in repeated text", PPROF_MOST_TEXT_FACTOR);
    if (decoder->lacks_string)
        return error_new("it is truncated or corrupt: it refers to a string that it lacks");
    return NULL;
}

static struct error *read_each(struct decoder *decoder, uint64_t number,
                               struct error *(*read_one)(struct decoder *, struct cursor))
{
    struct cursor file = decoder->file;
    for (struct protobuf_field field; protobuf_next(&file, &field);)
        if (field.number == number)
            TRY(read_one(decoder, field.bytes));
    return check_strings(decoder);
}

/* Checks the outline and the numbers of records before anything is kept. */
static struct error *read_outline(struct decoder *decoder)
{
    size_t counts[PROFILE_STRING + 1] = {0};
    struct cursor file = decoder->file;
    for (struct protobuf_field field; protobuf_next(&file, &field);) {
        if (field.number < COUNT_OF(counts) && !field.is_bytes)
            return error_new("it is corrupt, or not a pprof profile");
        if (field.number < COUNT_OF(counts) && ++counts[field.number] > PPROF_MOST_RECORDS)
            return too_many("records of one kind", PPROF_MOST_RECORDS);
        if (field.number < COUNT_OF(decoder->header))
            decoder->header[field.number] = field.value;
        if (field.number == PROFILE_COMMENT)
            file.failed |=
                !protobuf_read_repeated(&field, &decoder->comment_indexes, PPROF_MOST_RECORDS);
    }
    if (!counts[PROFILE_SAMPLE_TYPE] && (file.failed || !counts[PROFILE_STRING]))
        return error_new("it is not a pprof profile");
    if (file.failed || !counts[PROFILE_STRING])
        return error_new("it is truncated or corrupt: a record is not whole");
    if (decoder->comment_indexes.count > PPROF_MOST_RECORDS)
        return too_many("comments", PPROF_MOST_RECORDS);
    if (counts[PROFILE_SAMPLE_TYPE] > PPROF_MOST_VALUE_TYPES)
        return too_many("value types", PPROF_MOST_VALUE_TYPES);
    if (counts[PROFILE_SAMPLE_TYPE] * counts[PROFILE_SAMPLE] > PPROF_MOST_VALUES)
        return too_many("values", PPROF_MOST_VALUES);
    return counts[PROFILE_SAMPLE_TYPE] ? NULL : corrupt("it has no value types");
}

static struct error *read_string(struct decoder *decoder, struct cursor bytes)
{
    if (!decoder->strings.count && bytes.left)
        return corrupt("its first string is not empty");
    vector_push(&decoder->string_lengths, (uint32_t)bytes.left);
    vector_push(&decoder->strings, string_pool_intern_bytes(&decoder->profile->strings,
                                                            (const char *)bytes.at, bytes.left));
    return NULL;
}

static struct error *read_comments(struct decoder *decoder)
{
    vector_for_each (index, &decoder->comment_indexes)
        vector_push(&decoder->comments, string_at(decoder, *index));
    TRY(pprof_comments_prepare(decoder->profile, &decoder->comments, &decoder->strings,
                               &decoder->is_ours));
    for (size_t i = 0; i < decoder->comments.count; i++)
        decoder->comments.items[i] = string_at(decoder, decoder->comment_indexes.items[i]);
    pprof_comments_read_properties(decoder->profile, &decoder->comments, decoder->is_ours);
    return NULL;
}

static void read_pattern(struct decoder *decoder, unsigned field, const char *key)
{
    const char *const pattern = string_at(decoder, decoder->header[field]);
    if (*pattern)
        profile_set_property(decoder->profile, key, "%s", pattern);
}

static struct error *read_type(struct decoder *decoder, struct cursor message,
                               struct profile_value_type *out)
{
    uint64_t fields[VALUE_TYPE_UNIT + 1] = {0};
    if (!protobuf_read_numbers(message, fields, COUNT_OF(fields)))
        return corrupt("a value type is malformed");
    *out = (struct profile_value_type){string_at(decoder, fields[VALUE_TYPE_NAME]),
                                       string_at(decoder, fields[VALUE_TYPE_UNIT])};
    return NULL;
}

static struct error *read_sample_type(struct decoder *decoder, struct cursor message)
{
    struct profile_value_type type = {0};
    TRY(read_type(decoder, message, &type));
    profile_add_value_type(decoder->profile, type.name, type.unit);
    return NULL;
}

static struct error *read_period_type(struct decoder *decoder, struct cursor message)
{
    return read_type(decoder, message, &decoder->profile->period_type);
}

static struct error *read_mapping(struct decoder *decoder, struct cursor message)
{
    uint64_t fields[MAPPING_BUILD_ID + 1] = {0};
    if (!protobuf_read_numbers(message, fields, COUNT_OF(fields)))
        return corrupt("a mapping is malformed");
    TRY(add_id(&decoder->mapping_ids, fields[MAPPING_ID]));
    /* By pprof's convention the executable comes first. */
    const struct profile_mapping mapping = {
        .kind = decoder->mapping_ids.count == 1 ? MAPPING_EXECUTABLE : MAPPING_LIBRARY,
        .path = string_at(decoder, fields[MAPPING_PATH]),
        .build_id = string_at(decoder, fields[MAPPING_BUILD_ID]),
        .start = fields[MAPPING_START],
        .limit = fields[MAPPING_LIMIT],
        .file_offset = fields[MAPPING_OFFSET],
        .bias = fields[MAPPING_START] - fields[MAPPING_OFFSET],
    };
    decoder->checksum = pprof_checksum(decoder->checksum, mapping.path);
    profile_add_mapping(decoder->profile, &mapping);
    return NULL;
}

static struct error *read_function(struct decoder *decoder, struct cursor message)
{
    uint64_t fields[FUNCTION_START_LINE + 1] = {0};
    if (!protobuf_read_numbers(message, fields, COUNT_OF(fields)))
        return corrupt("a function is malformed");
    TRY(add_id(&decoder->function_ids, fields[FUNCTION_ID]));
    struct profile_function function = {
        .name = string_at(decoder, fields[FUNCTION_NAME]),
        .system_name = string_at(decoder, fields[FUNCTION_SYSTEM_NAME]),
        .file = string_at(decoder, fields[FUNCTION_FILE]),
        .start_line = (uint32_t)fields[FUNCTION_START_LINE],
    };
    if (!*function.name && !decoder->is_ours)
        function.name = function.system_name;
    decoder->checksum = pprof_checksum(decoder->checksum, function.name);
    vector_push(&decoder->functions, function);
    return NULL;
}

static struct error *read_details(struct decoder *decoder)
{
    const size_t count = decoder->functions.count;
    vector_resize(&decoder->interned, count);
    decoder->has_details =
        decoder->is_ours && pprof_comments_match(&decoder->comments, decoder->checksum);
    if (decoder->is_ours && !decoder->has_details)
        profile_warn(decoder->profile, "Another tool has rewritten this profile: offsets into "
                                       "functions and images are missing or approximate.");
    if (!decoder->has_details)
        return NULL;
    AUTO_FREE struct pprof_function_details *details = memory_zeroed(count + 1, sizeof *details);
    TRY(pprof_comments_read_details(decoder->profile, &decoder->comments, details, count));
    for (size_t i = 0; i < count; i++) {
        struct profile_function *const function = &decoder->functions.items[i];
        function->mapping = details[i].mapping;
        function->start = details[i].start;
        decoder->interned.items[i] = profile_intern_function(decoder->profile, function);
    }
    return NULL;
}

/* Other tools' functions have no mapping of their own, and take that of the location. */
static struct error *read_line(struct decoder *decoder, struct cursor message, uint32_t mapping)
{
    uint64_t fields[LINE_NUMBER + 1] = {0};
    if (!protobuf_read_numbers(message, fields, COUNT_OF(fields)))
        return corrupt("a source line is malformed");
    if (!fields[LINE_FUNCTION])
        return NULL;
    const uint32_t position = find_id(&decoder->function_ids, fields[LINE_FUNCTION]);
    if (!position)
        return corrupt("a location names a function that is not there");
    if (++decoder->line_total > PPROF_MOST_FRAMES)
        return too_many("source lines", PPROF_MOST_FRAMES);
    struct profile_function *const function = &decoder->functions.items[position - 1];
    uint32_t *const id = &decoder->interned.items[position - 1];
    if (!decoder->has_details && (!*id || function->mapping != mapping) &&
        !is_over_text_budget(decoder)) {
        decoder->text_used +=
            strlen(function->name) + strlen(function->system_name) + strlen(function->file);
        function->mapping = mapping;
        *id = profile_intern_function(decoder->profile, function);
    }
    vector_push(&decoder->lines, {*id, (uint32_t)fields[LINE_NUMBER]});
    return NULL;
}

static struct error *read_location(struct decoder *decoder, struct cursor message)
{
    struct profile *const profile = decoder->profile;
    uint64_t fields[LOCATION_ADDRESS + 1] = {0};
    if (!protobuf_read_numbers(message, fields, COUNT_OF(fields)))
        return corrupt("a location is malformed");
    TRY(add_id(&decoder->location_ids, fields[LOCATION_ID]));
    const uint32_t mapping = find_id(&decoder->mapping_ids, fields[LOCATION_MAPPING]);
    if (!mapping && fields[LOCATION_MAPPING] && decoder->is_ours)
        return corrupt("a location names a mapping that is not there");
    decoder->lines.count = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);)
        if (field.number == LOCATION_LINE)
            TRY(read_line(decoder, field.bytes, mapping));
    const uint32_t id = profile_add_location(profile, mapping, fields[LOCATION_ADDRESS]);
    if (decoder->lines.count)
        profile_set_lines(profile, id, decoder->lines.items, decoder->lines.count);
    if (decoder->lines.count == 1 && !mapping && !fields[LOCATION_ADDRESS]) {
        const char *const name = profile->functions.items[decoder->lines.items[0].function].name;
        map_insert(&profile->markers, (uintptr_t)name)->value = id;
    }
    return NULL;
}

/* Neighbouring samples share most of their outer frames, which then need no look-up. */
static struct error *intern_stack(struct decoder *decoder, uint32_t *out)
{
    struct profile *const profile = decoder->profile;
    const size_t depth = decoder->locations.count;
    size_t shared = decoder->previous.count;
    vector_resize(&decoder->previous, depth);
    uint32_t stack = 0;
    for (size_t i = 0; i < depth; i++) {
        const uint32_t location =
            find_id(&decoder->location_ids, decoder->locations.items[depth - 1 - i]);
        if (!location)
            return corrupt("a sample names a location that is not there");
        if (i < shared && profile->stacks.items[decoder->previous.items[i]].location == location) {
            stack = decoder->previous.items[i];
            continue;
        }
        shared = 0;
        const size_t known = profile->stacks.count;
        stack = decoder->previous.items[i] = profile_intern_stack(profile, stack, location);
        if (stack >= known)
            decoder->frame_total += MAX(profile->locations.items[location].line_count, 1);
    }
    *out = stack;
    return decoder->frame_total > PPROF_MOST_FRAMES ? too_many("frames", PPROF_MOST_FRAMES) : NULL;
}

static struct error *read_label(struct decoder *decoder, struct cursor message,
                                struct profile_label *out)
{
    uint64_t fields[LABEL_FIELD_UNIT + 1] = {0};
    if (!protobuf_read_numbers(message, fields, COUNT_OF(fields)))
        return corrupt("a label is malformed");
    *out = (struct profile_label){
        string_at(decoder, fields[LABEL_FIELD_KEY]),
        fields[LABEL_FIELD_TEXT] ? string_at(decoder, fields[LABEL_FIELD_TEXT]) : NULL,
        (int64_t)fields[LABEL_FIELD_NUMBER], string_at(decoder, fields[LABEL_FIELD_UNIT])};
    return NULL;
}

static struct error *add_values(struct decoder *decoder, int64_t *sums)
{
    for (size_t i = 0; i < decoder->values.count; i++) {
        const uint64_t value = decoder->values.items[i];
        const uint64_t magnitude = (int64_t)value < 0 ? -value : value;
        if (magnitude > INT64_MAX - decoder->magnitudes[i])
            return error_new("it is too large: its values add up to more than 63 bits");
        decoder->magnitudes[i] += magnitude;
        sums[i] += (int64_t)value;
    }
    return NULL;
}

/* Leaves the sample's values in the decoder. */
static struct error *read_row(void *context, struct cursor message, struct profile_sample *out)
{
    struct decoder *const decoder = context;
    struct profile_label labels[PPROF_MOST_LABELS];
    size_t label_count = 0;
    bool is_sound = true;
    decoder->locations.count = decoder->values.count = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number == SAMPLE_LOCATIONS)
            is_sound &= protobuf_read_repeated(&field, &decoder->locations, PPROF_MOST_DEPTH);
        else if (field.number == SAMPLE_VALUES)
            is_sound &= protobuf_read_repeated(&field, &decoder->values, PPROF_MOST_VALUE_TYPES);
        else if (field.number == SAMPLE_LABEL && label_count == COUNT_OF(labels))
            return too_many("labels on a sample", PPROF_MOST_LABELS);
        else if (field.number == SAMPLE_LABEL)
            TRY(read_label(decoder, field.bytes, &labels[label_count++]));
    }
    if (!is_sound || message.failed)
        return corrupt("a sample is malformed");
    if (decoder->locations.count > PPROF_MOST_DEPTH)
        return too_many("frames in a stack", PPROF_MOST_DEPTH);
    out->labels = profile_intern_labels(decoder->profile, labels, label_count);
    return intern_stack(decoder, &out->stack);
}

static struct error *read_sample(struct decoder *decoder, struct cursor message)
{
    struct profile_sample sample = {0};
    TRY(read_row(decoder, message, &sample));
    if (decoder->values.count != decoder->profile->value_types.count)
        return corrupt("a sample has the wrong number of values");
    return add_values(decoder,
                      profile_intern_sample(decoder->profile, sample.stack, sample.labels));
}

static const char *own_string(void *decoder, uint64_t index)
{
    return string_at(decoder, index);
}

static struct error *read_profile(struct decoder *decoder)
{
    struct profile *const profile = decoder->profile;
    TRY(read_outline(decoder));
    TRY(read_each(decoder, PROFILE_STRING, read_string));
    TRY(read_comments(decoder));
    read_pattern(decoder, PROFILE_DROP_FRAMES, PROPERTY_DROP_FRAMES);
    read_pattern(decoder, PROFILE_KEEP_FRAMES, PROPERTY_KEEP_FRAMES);
    TRY(read_each(decoder, PROFILE_SAMPLE_TYPE, read_sample_type));
    profile->time_ns = (int64_t)decoder->header[PROFILE_TIME];
    profile->duration_ns = (int64_t)decoder->header[PROFILE_DURATION];
    profile->period = (int64_t)decoder->header[PROFILE_PERIOD];
    if (!profile_find_value_type(profile, string_at(decoder, decoder->header[PROFILE_DEFAULT_TYPE]),
                                 &profile->default_value))
        profile->default_value = profile->value_types.count - 1;
    TRY(read_each(decoder, PROFILE_PERIOD_TYPE, read_period_type));
    TRY(read_each(decoder, PROFILE_MAPPING, read_mapping));
    TRY(read_each(decoder, PROFILE_FUNCTION, read_function));
    TRY(read_details(decoder));
    TRY(read_each(decoder, PROFILE_LOCATION, read_location));
    TRY(read_each(decoder, PROFILE_SAMPLE, read_sample));
    if (decoder->has_details) {
        const struct own_field_reader reader = {decoder, read_row, own_string};
        TRY(timeline_records_read(profile, decoder->file, &reader));
        TRY(latency_records_read(profile, decoder->file, &reader));
        TRY(heap_records_read(profile, decoder->file, &reader));
    }
    return check_strings(decoder);
}

static void decoder_deinit(struct decoder *decoder)
{
    profile_destroy(decoder->profile);
    vector_deinit(&decoder->strings);
    vector_deinit(&decoder->string_lengths);
    vector_deinit(&decoder->comments);
    vector_deinit(&decoder->comment_indexes);
    vector_deinit(&decoder->locations);
    vector_deinit(&decoder->values);
    map_deinit(&decoder->mapping_ids.others);
    map_deinit(&decoder->function_ids.others);
    map_deinit(&decoder->location_ids.others);
    vector_deinit(&decoder->functions);
    vector_deinit(&decoder->interned);
    vector_deinit(&decoder->lines);
    vector_deinit(&decoder->previous);
}

struct error *pprof_decode(const uint8_t *bytes, size_t size, struct profile **out)
{
    if (!size)
        return error_new("it is empty");
    if (size > PPROF_MOST_BYTES)
        return too_many("bytes", PPROF_MOST_BYTES);
    AUTO_FREE uint8_t *expanded = NULL;
    const struct intake_check check = {pprof_screen_run,
                                       &(struct pprof_screen){.is_expanded = true}};
    if (gzip_is_compressed(bytes, size))
        TRY(gzip_expand(bytes, size, PPROF_MOST_BYTES, &check, &expanded, &size));
    CLEANUP(decoder_deinit)
    struct decoder decoder = {profile_create(), cursor_over(expanded ?: bytes, size)};
    TRY(read_profile(&decoder));
    *out = TAKE(decoder.profile);
    return NULL;
}

struct error *pprof_read_fd(int fd, struct profile **out)
{
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    const struct intake_check check = {pprof_screen_run, &(struct pprof_screen){0}};
    TRY(file_read_checked(fd, PPROF_MOST_BYTES, &check, &bytes, &size));
    return pprof_decode((const uint8_t *)bytes, size, out);
}

struct error *pprof_read(const char *path, struct profile **out)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_errno(errno, "cannot read %s", path);
    return error_wrap(pprof_read_fd(fd, out), "cannot read %s", path);
}
