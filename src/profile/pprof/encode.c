#include "base/gzip.h"
#include "base/notice.h"
#include "base/text.h"
#include "profile/keys.h"
#include "profile/pprof/heap_records.h"
#include "profile/pprof/latency_records.h"
#include "profile/pprof/pprof.h"
#include "profile/pprof/protobuf.h"
#include "profile/pprof/schema.h"
#include "profile/pprof/timeline_records.h"

#include <inttypes.h>
#include <zlib.h>

/* pprof prints the visible comments above every report, so the others are hidden. */
enum { MOST_VISIBLE_PROPERTIES = 24, LONGEST_VISIBLE_VALUE = 120 };

struct encoder {
    const struct profile *profile;
    struct protobuf_writer out;
    struct protobuf_writer strings; /* the string table, which is written last */
    uint64_t string_count;
    struct map string_ids; /* an interned string -> its index */
    uint64_t second_empty; /* index 0 means "absent", so an empty label needs another "" */
    struct protobuf_numbers comments;
    uint32_t main_mapping; /* 1 if there is none */
};

uint32_t pprof_checksum(uint32_t checksum, const char *name)
{
    return (uint32_t)crc32_z(checksum, (const Bytef *)name, strlen(name) + 1);
}

/* pprof takes the first mapping for the program, so those two change places. This turns a
 * profile's id into the file's, and back. */
static uint32_t swap_mapping(const struct encoder *encoder, size_t id)
{
    return id == 1 ? encoder->main_mapping : id == encoder->main_mapping ? 1 : (uint32_t)id;
}

static bool is_utf8(const char *text)
{
    for (size_t length = 0; *text; text += length)
        if (!(length = (uint8_t)*text < 0x80 ? 1 : text_utf8_length(text)))
            return false;
    return true;
}

static uint64_t append_string(struct encoder *encoder, const char *text)
{
    protobuf_bytes(&encoder->strings, PROFILE_STRING, text, strlen(text));
    return encoder->string_count++;
}

static uint64_t add_string(struct encoder *encoder, const char *text)
{
    if (is_utf8(text))
        return append_string(encoder, text);
    AUTO_FREE char *escaped = text_escaped(text, NULL);
    const uint64_t index = append_string(encoder, escaped);
    AUTO_FREE char *hex = memory_zeroed(strlen(text) + 1, 2);
    for (size_t i = 0; text[i]; i++)
        snprintf(hex + 2 * i, 3, "%02x", (uint8_t)text[i]);
    AUTO_FREE char *comment = string_format(COMMENT_RAW "%" PRIx64 " %s", index, hex);
    vector_push(&encoder->comments, append_string(encoder, comment));
    return index;
}

static void put_string(struct encoder *encoder, unsigned field, const char *interned)
{
    if (!*interned)
        return;
    struct map_entry *const entry = map_insert(&encoder->string_ids, (uintptr_t)interned);
    if (!entry->value)
        entry->value = add_string(encoder, interned);
    protobuf_number(&encoder->out, field, entry->value);
}

static void put_comment(struct encoder *encoder, const char *format, ...) PRINTF_LIKE(2);

static void put_comment(struct encoder *encoder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_vformat(format, arguments);
    va_end(arguments);
    vector_push(&encoder->comments, add_string(encoder, text));
}

static void put_value_type(struct encoder *encoder, unsigned field,
                           const struct profile_value_type *type)
{
    const size_t begun = protobuf_begin(&encoder->out, field);
    put_string(encoder, VALUE_TYPE_NAME, type->name);
    put_string(encoder, VALUE_TYPE_UNIT, type->unit);
    protobuf_end(&encoder->out, begun);
}

static void put_label(struct encoder *encoder, const struct profile_label *label)
{
    const size_t begun = protobuf_begin(&encoder->out, SAMPLE_LABEL);
    put_string(encoder, LABEL_FIELD_KEY, label->key);
    if (label->text && *label->text) {
        put_string(encoder, LABEL_FIELD_TEXT, label->text);
    } else if (label->number || label->unit) {
        protobuf_number(&encoder->out, LABEL_FIELD_NUMBER, (uint64_t)label->number);
        put_string(encoder, LABEL_FIELD_UNIT, label->unit ?: "");
    } else {
        if (!encoder->second_empty)
            encoder->second_empty = append_string(encoder, "");
        protobuf_number(&encoder->out, label->text ? LABEL_FIELD_TEXT : LABEL_FIELD_UNIT,
                        encoder->second_empty);
    }
    protobuf_end(&encoder->out, begun);
}

/* `values` may be NULL. */
static void put_sample(struct encoder *encoder, unsigned field, struct profile_sample sample,
                       const int64_t *values)
{
    const struct profile *const profile = encoder->profile;
    struct protobuf_writer *const out = &encoder->out;
    const size_t begun = protobuf_begin(out, field);
    if (sample.stack) {
        const size_t locations = protobuf_begin(out, SAMPLE_LOCATIONS);
        for (uint32_t stack = sample.stack; stack; stack = profile->stacks.items[stack].caller)
            protobuf_varint(out, profile->stacks.items[stack].location);
        protobuf_end(out, locations);
    }
    const size_t packed = protobuf_begin(out, SAMPLE_VALUES);
    for (size_t i = 0; values && i < profile->value_types.count; i++)
        protobuf_varint(out, (uint64_t)values[i]);
    protobuf_end(out, packed);
    vector_for_each (label, &profile->label_sets.items[sample.labels])
        put_label(encoder, label);
    protobuf_end(out, begun);
}

static void put_mapping(struct encoder *encoder, size_t id)
{
    const struct profile_mapping *const mapping =
        &encoder->profile->mappings.items[swap_mapping(encoder, id)];
    struct protobuf_writer *const out = &encoder->out;
    const size_t begun = protobuf_begin(out, PROFILE_MAPPING);
    protobuf_number(out, MAPPING_ID, id);
    protobuf_number(out, MAPPING_START, mapping->start);
    protobuf_number(out, MAPPING_LIMIT, mapping->limit);
    protobuf_number(out, MAPPING_OFFSET, mapping->file_offset);
    put_string(encoder, MAPPING_PATH, mapping->path);
    put_string(encoder, MAPPING_BUILD_ID, mapping->build_id);
    /* These keep pprof from looking for the binary. */
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINES; flag++)
        protobuf_number(out, flag, true);
    protobuf_end(out, begun);
    put_comment(encoder,
                COMMENT_MAPPING "%zx %x %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %s", id,
                mapping->kind, mapping->bias, mapping->text_start, mapping->text_size,
                (uint64_t)mapping->modified, mapping->content_hash);
}

static void put_location(struct encoder *encoder, size_t id)
{
    const struct profile_location *const location = &encoder->profile->locations.items[id];
    struct protobuf_writer *const out = &encoder->out;
    const size_t begun = protobuf_begin(out, PROFILE_LOCATION);
    protobuf_number(out, LOCATION_ID, id);
    protobuf_number(out, LOCATION_MAPPING, swap_mapping(encoder, location->mapping));
    protobuf_number(out, LOCATION_ADDRESS, location->address);
    for (uint32_t i = 0; i < location->line_count; i++) {
        const size_t line = protobuf_begin(out, LOCATION_LINE);
        protobuf_number(out, LINE_FUNCTION, location->lines[i].function);
        protobuf_number(out, LINE_NUMBER, location->lines[i].line);
        protobuf_end(out, line);
    }
    protobuf_end(out, begun);
}

static void put_function(struct encoder *encoder, size_t id)
{
    const struct profile_function *const function = &encoder->profile->functions.items[id];
    const size_t begun = protobuf_begin(&encoder->out, PROFILE_FUNCTION);
    protobuf_number(&encoder->out, FUNCTION_ID, id);
    put_string(encoder, FUNCTION_NAME, function->name);
    put_string(encoder, FUNCTION_SYSTEM_NAME, function->system_name);
    put_string(encoder, FUNCTION_FILE, function->file);
    protobuf_number(&encoder->out, FUNCTION_START_LINE, function->start_line);
    protobuf_end(&encoder->out, begun);
}

static void put_record_details(struct encoder *encoder)
{
    enum { LONGEST_ENTRY = sizeof "ffffffff ffffffffffffffff " };
    const struct profile *const profile = encoder->profile;
    uint32_t checksum = 0;
    for (size_t id = 1; id < profile->mappings.count; id++)
        checksum =
            pprof_checksum(checksum, profile->mappings.items[swap_mapping(encoder, id)].path);
    AUTO_FREE char *list = memory_zeroed(profile->functions.count, LONGEST_ENTRY);
    for (size_t id = 1, used = 0; id < profile->functions.count; id++) {
        const struct profile_function *const function = &profile->functions.items[id];
        checksum = pprof_checksum(checksum, function->name);
        used += (size_t)snprintf(list + used, LONGEST_ENTRY, "%x %" PRIx64 " ",
                                 swap_mapping(encoder, function->mapping), function->start);
    }
    put_comment(encoder, COMMENT_RECORDS "%x", checksum);
    put_comment(encoder, COMMENT_FUNCTIONS "%s", list);
}

static void put_header(struct encoder *encoder)
{
    const struct profile *const profile = encoder->profile;
    vector_for_each (type, &profile->value_types)
        put_value_type(encoder, PROFILE_SAMPLE_TYPE, type);
    protobuf_number(&encoder->out, PROFILE_TIME, (uint64_t)profile->time_ns);
    protobuf_number(&encoder->out, PROFILE_DURATION, (uint64_t)profile->duration_ns);
    put_value_type(encoder, PROFILE_PERIOD_TYPE, &profile->period_type);
    protobuf_number(&encoder->out, PROFILE_PERIOD, (uint64_t)profile->period);
    if (profile->default_value < profile->value_types.count)
        put_string(encoder, PROFILE_DEFAULT_TYPE,
                   profile->value_types.items[profile->default_value].name);
    put_comment(encoder, COMMENT_FORMAT "%d", PPROF_FORMAT_VERSION);
    for (size_t i = 0; i < profile->properties.count; i++) {
        const struct profile_property property = profile->properties.items[i];
        const bool is_small = i < MOST_VISIBLE_PROPERTIES && property.key[0] != '#' &&
                              strlen(property.value) <= LONGEST_VISIBLE_VALUE;
        const bool is_visible = is_small || text_equal(property.key, PROPERTY_WARNING);
        put_comment(encoder, "%s%s=%s", is_visible ? "" : "#", property.key, property.value);
    }
}

static void put_own_row(void *encoder, unsigned field, struct profile_sample row)
{
    put_sample(encoder, field, row, NULL);
}

static void put_own_string(void *encoder, unsigned field, const char *interned)
{
    put_string(encoder, field, interned);
}

void pprof_encode(const struct profile *profile, uint8_t **bytes, size_t *size)
{
    struct encoder encoder = {.profile = profile,
                              .main_mapping = profile_main_mapping(profile) ?: 1};
    append_string(&encoder, "");
    put_header(&encoder);
    for (size_t i = 0; i < profile->samples.count; i++)
        put_sample(&encoder, PROFILE_SAMPLE, profile->samples.items[i],
                   profile_sample_values(profile, i));
    const struct own_field_writer writer = {&encoder.out, &encoder, put_own_row, put_own_string};
    timeline_records_write(profile, &writer);
    latency_records_write(profile, &writer);
    heap_records_write(profile, &writer);
    for (size_t id = 1; id < profile->mappings.count; id++)
        put_mapping(&encoder, id);
    for (size_t id = 1; id < profile->locations.count; id++)
        put_location(&encoder, id);
    for (size_t id = 1; id < profile->functions.count; id++)
        put_function(&encoder, id);
    put_record_details(&encoder);
    const size_t begun = protobuf_begin(&encoder.out, PROFILE_COMMENT);
    vector_for_each (comment, &encoder.comments)
        protobuf_varint(&encoder.out, *comment);
    protobuf_end(&encoder.out, begun);

    /* With the strings last, a file that is cut anywhere refers to one that is missing. */
    *size = encoder.out.count + encoder.strings.count;
    *bytes = memory_resize(encoder.out.items, *size, 1);
    memcpy(*bytes + encoder.out.count, encoder.strings.items, encoder.strings.count);
    vector_deinit(&encoder.strings);
    vector_deinit(&encoder.comments);
    map_deinit(&encoder.string_ids);
}

uint8_t *pprof_compress(const struct profile *profile, size_t *size)
{
    AUTO_FREE uint8_t *bytes = NULL;
    size_t plain_size = 0;
    pprof_encode(profile, &bytes, &plain_size);
    return gzip_compress(bytes, plain_size, size);
}

void pprof_write(const struct profile *profile, FILE *stream)
{
    AUTO_FREE uint8_t *bytes = NULL;
    size_t size = 0;
    pprof_encode(profile, &bytes, &size);
    if (size > PPROF_MOST_BYTES)
        notice("the saved profile expands to %zu bytes, and profkit reads back at most %d", size,
               PPROF_MOST_BYTES);
    size_t compressed_size = 0;
    AUTO_FREE uint8_t *compressed = gzip_compress(bytes, size, &compressed_size);
    fwrite(compressed, 1, compressed_size, stream);
}
