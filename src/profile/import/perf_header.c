#include "profile/import/perf_header.h"

#include "base/clock.h"
#include "profile/import/perf_frames.h"

#include <stdio.h>

enum feature {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_RELEASE = 4,
    FEATURE_MACHINE = 6,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_HARDWARE_TRACE = 18,
    FEATURE_DIRECTORY = 24,
    FEATURES_READ = 64,
};

enum {
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    BUILD_ID_HAS_SIZE = 1 << 15, /* among a record's flags */
    UPDATE_OF_NAME = 2,
};

static const char MAGIC[] = "PERFILE2", SWAPPED_MAGIC[] = "2ELIFREP", OLD_MAGIC[] = "PERFFILE";

static bool starts_with(const uint8_t *bytes, size_t size, const char *magic)
{
    return size >= PERF_MAGIC_SIZE && memcmp(bytes, magic, PERF_MAGIC_SIZE) == 0;
}

bool perf_header_has_magic(const uint8_t *bytes, size_t size)
{
    return starts_with(bytes, size, MAGIC) || starts_with(bytes, size, SWAPPED_MAGIC) ||
           starts_with(bytes, size, OLD_MAGIC);
}

/* Reads a section's offset and size from `table`. The result has failed if it is not in the file.
 */
static struct cursor take_section(struct cursor *table, struct cursor file)
{
    cursor_bytes(&file, cursor_u64(table));
    struct cursor section = cursor_slice(&file, cursor_u64(table));
    section.failed |= table->failed || file.failed;
    return section;
}

static const char *intern_padded(struct perf_header *header, struct cursor text)
{
    return text.left ? string_pool_intern_bytes(&header->strings, (const char *)text.at, text.left)
                     : NULL;
}

static const char *take_string(struct perf_header *header, struct cursor *cursor)
{
    return intern_padded(header, cursor_slice(cursor, cursor_u32(cursor)));
}

static struct error *add_event(struct perf_header *header, struct cursor attributes,
                               struct cursor ids)
{
    if (attributes.left < PERF_ATTR_SIZE_VER0 || ids.failed)
        return error_new("the description of its events is cut short or damaged");
    if (header->events.count == PERF_MOST_EVENTS)
        return error_new("it has more than the limit of %d events", PERF_MOST_EVENTS);
    struct recorded_event event = {0};
    memcpy(&event.attributes, attributes.at, MIN(attributes.left, sizeof event.attributes));
    while (ids.left >= sizeof(uint64_t)) {
        const uint64_t id = cursor_u64(&ids);
        if (id != MAP_NO_KEY)
            map_insert(&header->event_of_id, id)->value = header->events.count;
    }
    vector_push(&header->events, event);
    return NULL;
}

bool recorded_event_is_software(const struct recorded_event *event, uint64_t config)
{
    return event->attributes.type == PERF_TYPE_SOFTWARE && event->attributes.config == config;
}

bool recorded_event_is_clock(const struct recorded_event *event)
{
    return recorded_event_is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
           recorded_event_is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

uint64_t recorded_event_period(const struct recorded_event *event)
{
    const struct perf_event_attr *const attributes = &event->attributes;
    if (!attributes->freq)
        return attributes->sample_period;
    return recorded_event_is_clock(event) && attributes->sample_freq
               ? NS_PER_SECOND / attributes->sample_freq
               : 0;
}

void perf_build_id_text(const uint8_t *bytes, size_t size, char *text)
{
    *text = '\0';
    for (size_t i = 0; i < MIN(size, PERF_BUILD_ID_SIZE); i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
}

static void add_build_id(struct perf_header *header, struct perf_frame frame)
{
    cursor_u32(&frame.body); /* the machine's pid */
    const uint8_t *const bytes = cursor_bytes(&frame.body, PERF_BUILD_ID_SIZE);
    const uint8_t size = (uint8_t)cursor_u32(&frame.body);
    const char *const path = intern_padded(header, frame.body);
    const unsigned mode = frame.flags & PERF_RECORD_MISC_CPUMODE_MASK;
    if (!path || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    char text[2 * PERF_BUILD_ID_SIZE + 1];
    perf_build_id_text(bytes, frame.flags & BUILD_ID_HAS_SIZE ? size : PERF_BUILD_ID_SIZE, text);
    const char *const id = string_pool_intern(&header->strings, text);
    struct map_entry *const known = map_insert(&header->build_ids, (uintptr_t)path);
    known->pointer = (void *)(!known->pointer || known->pointer == id ? id : "");
}

const char *perf_header_build_id(struct perf_header *header, const char *path)
{
    return map_pointer(&header->build_ids, (uintptr_t)string_pool_intern(&header->strings, path))
               ?: "";
}

static void read_event_names(struct perf_header *header, struct cursor section)
{
    const uint32_t count = cursor_u32(&section);
    const uint32_t attributes_size = cursor_u32(&section);
    for (size_t i = 0; count == header->events.count && i < count; i++) {
        cursor_bytes(&section, attributes_size);
        const uint64_t id_count = cursor_u32(&section);
        header->events.items[i].name = take_string(header, &section);
        cursor_bytes(&section, id_count * sizeof(uint64_t));
    }
}

static void read_feature(struct perf_header *header, uint64_t feature, struct cursor section)
{
    struct perf_frame frame;
    switch (feature) {
    case FEATURE_BUILD_IDS:
        while (perf_frame_take(&section, &frame) == PERF_FRAME_TAKEN)
            add_build_id(header, frame);
        break;
    case FEATURE_HOST:
        header->host = take_string(header, &section);
        break;
    case FEATURE_RELEASE:
        header->release = take_string(header, &section);
        break;
    case FEATURE_MACHINE:
        header->machine = take_string(header, &section);
        break;
    case FEATURE_EVENT_NAMES:
        read_event_names(header, section);
        break;
    case FEATURE_HARDWARE_TRACE:
        header->has_hardware_trace = true;
        break;
    default:
        break;
    }
}

static void read_features(struct perf_header *header, uint64_t present, struct cursor table,
                          struct cursor file)
{
    for (unsigned feature = 0; feature < FEATURES_READ; feature++) {
        if (!(present >> feature & 1))
            continue;
        const struct cursor section = take_section(&table, file);
        header->lacks_features |= section.failed;
        if (!section.failed)
            read_feature(header, feature, section);
    }
}

static struct error *read_events(struct perf_header *header, struct cursor table,
                                 uint64_t entry_size, struct cursor file)
{
    if (table.failed || entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE)
        return error_new("its header is cut short or damaged");
    /* Sections of ids could otherwise overlap, and each be as large as the file. */
    for (size_t id_bytes = 0; table.left;) {
        const struct cursor attributes = cursor_slice(&table, entry_size - SECTION_SIZE);
        struct cursor ids = take_section(&table, file);
        id_bytes += ids.left;
        ids.failed |= id_bytes > file.left;
        TRY(add_event(header, attributes, ids));
    }
    return NULL;
}

static struct error *read_file_header(struct perf_header *header, struct cursor fields,
                                      struct cursor file)
{
    const uint64_t entry_size = cursor_u64(&fields);
    struct cursor events = take_section(&fields, file);
    const uint64_t records_offset = cursor_u64(&fields), records_size = cursor_u64(&fields);
    cursor_bytes(&fields, SECTION_SIZE); /* no longer in use */
    const uint64_t features = cursor_u64(&fields);
    events.failed |= fields.failed;
    TRY(read_events(header, events, entry_size, file));
    header->is_directory = features >> FEATURE_DIRECTORY & 1;

    struct cursor rest = file;
    cursor_bytes(&rest, records_offset);
    /* The size is 0 until perf has ended in good order. */
    header->is_cut_short = !records_size || records_size > rest.left;
    header->records = cursor_slice(&rest, header->is_cut_short ? rest.left : records_size);
    read_features(header, features, rest, file);
    return NULL;
}

static struct error *add_piped_event(struct perf_header *header, struct cursor body)
{
    struct cursor start = body;
    cursor_u32(&start); /* its type */
    const struct cursor attributes = cursor_slice(&body, cursor_u32(&start));
    return add_event(header, attributes, body);
}

static void update_event(struct perf_header *header, struct cursor body)
{
    const uint64_t what = cursor_u64(&body), id = cursor_u64(&body);
    const struct map_entry *const event =
        id == MAP_NO_KEY ? NULL : map_find(&header->event_of_id, id);
    if (what == UPDATE_OF_NAME && event)
        header->events.items[event->value].name = intern_padded(header, body);
}

static struct error *read_pipe_header(struct perf_header *header, struct cursor records)
{
    header->records = records;
    for (struct perf_frame frame; perf_frame_take(&records, &frame) == PERF_FRAME_TAKEN;) {
        if (frame.type == PERF_TOOL_ATTRIBUTES) {
            TRY(add_piped_event(header, frame.body));
        } else if (frame.type == PERF_TOOL_FEATURE) {
            const uint64_t feature = cursor_u64(&frame.body);
            read_feature(header, feature, frame.body);
        } else if (frame.type == PERF_TOOL_BUILD_ID) {
            add_build_id(header, frame);
        } else if (frame.type == PERF_TOOL_EVENT_UPDATE) {
            update_event(header, frame.body);
        }
    }
    return NULL;
}

struct error *perf_header_read(struct perf_header *header, const uint8_t *bytes, size_t size)
{
    *header = (struct perf_header){0};
    if (starts_with(bytes, size, SWAPPED_MAGIC))
        return error_new("it was recorded on a big-endian machine, which is not supported");
    if (!starts_with(bytes, size, MAGIC))
        return error_new("it is in an early format of perf, which is not supported");
    const struct cursor file = cursor_over(bytes, size);
    struct cursor fields = file;
    cursor_bytes(&fields, PERF_MAGIC_SIZE);
    const uint64_t header_size = cursor_u64(&fields);
    if (header_size != PIPE_HEADER_SIZE && header_size < FILE_HEADER_SIZE)
        return error_new("its header is cut short or damaged");
    TRY(header_size == PIPE_HEADER_SIZE ? read_pipe_header(header, fields)
                                        : read_file_header(header, fields, file));
    return header->events.count ? NULL : error_new("it is cut short or damaged: it has no events");
}

void perf_header_deinit(struct perf_header *header)
{
    vector_deinit(&header->events);
    map_deinit(&header->event_of_id);
    map_deinit(&header->build_ids);
    string_pool_deinit(&header->strings);
}
