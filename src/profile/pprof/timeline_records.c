#include "profile/pprof/timeline_records.h"

#include "base/clock.h"
#include "profile/pprof/pprof.h"
#include "profile/pprof/schema.h"
#include "profile/timeline/rows.h"

#include <math.h>

enum { RECORD_HEAD = 1, RECORD_ROW, RECORD_EVENTS, RECORD_PROCESS };
enum { HEAD_RESOLUTION = 1, HEAD_SAMPLES, HEAD_CHECKSUM };
enum {
    PROCESS_PID = 1,
    PROCESS_PARENT,
    PROCESS_START,
    PROCESS_END,
    PROCESS_STATUS,
    PROCESS_NAME,
    PROCESS_COMMAND,
    PROCESS_TITLE
};
enum { FLAG_UNBROKEN = 1, FLAG_LEFT_OUT = 2, FLAG_BITS = 2 };
enum { EVENTS_IN_RECORD = 1 << 16 };

static const uint64_t LATEST_US = TIMELINE_LATEST_NS / NS_PER_US;

static uint64_t zigzag(int64_t number)
{
    return number < 0 ? ~((uint64_t)number << 1) : (uint64_t)number << 1;
}

static uint64_t unzigzag(uint64_t number)
{
    return number & 1 ? ~(number >> 1) : number >> 1;
}

static unsigned field_of(const struct timeline *timeline)
{
    return timeline->is_of_calls ? PROFILE_CALL_TIMELINE : PROFILE_TIMELINE;
}

/* Of the times of events. */
static uint64_t unit_ns_of(const struct timeline *timeline)
{
    return timeline->is_of_calls ? 1 : NS_PER_US;
}

static void put_events(const struct timeline *timeline, const struct timeline_rows *rows,
                       size_t first, struct protobuf_writer *out)
{
    const size_t begun = protobuf_begin(out, RECORD_EVENTS);
    const uint64_t unit_ns = unit_ns_of(timeline);
    for (size_t i = first; i < MIN(first + EVENTS_IN_RECORD, timeline->events.count); i++) {
        const struct timed_event *const event = &timeline->events.items[i];
        const uint64_t span = MAX(event->span_ns / unit_ns, 1);
        const int64_t amount =
            timeline->is_of_calls
                ? (int64_t)span
                : MIN(llround((double)event->amount_ns / NS_PER_US), (int64_t)LATEST_US);
        protobuf_varint(out, event->start_ns / unit_ns - (i ? event[-1].start_ns / unit_ns : 0));
        protobuf_varint(out, span << FLAG_BITS | (event->is_unbroken ? FLAG_UNBROKEN : 0) |
                                 (event->is_left_out ? FLAG_LEFT_OUT : 0));
        protobuf_varint(out, zigzag(amount - (int64_t)span));
        protobuf_varint(out, zigzag((int64_t)rows->of_event[i] - (i ? rows->of_event[i - 1] : 0)));
    }
    protobuf_end(out, begun);
}

static void put_process(const struct timed_process *process, const struct own_field_writer *writer)
{
    struct protobuf_writer *const out = writer->out;
    const size_t begun = protobuf_begin(out, RECORD_PROCESS);
    protobuf_number(out, PROCESS_PID, (uint64_t)process->pid);
    protobuf_number(out, PROCESS_PARENT, (uint64_t)process->parent);
    protobuf_number(out, PROCESS_START, zigzag(process->start_ns / (int64_t)NS_PER_US));
    protobuf_number(out, PROCESS_END,
                    process->end_ns == TIMELINE_NEVER ? 0 : process->end_ns / NS_PER_US + 1);
    protobuf_number(out, PROCESS_STATUS, (uint64_t)process->status + 1);
    writer->put_string(writer->context, PROCESS_NAME, process->name);
    writer->put_string(writer->context, PROCESS_COMMAND, process->command);
    writer->put_string(writer->context, PROCESS_TITLE, process->title);
    protobuf_end(out, begun);
}

void timeline_records_write(const struct profile *profile, const struct own_field_writer *writer)
{
    const struct timeline *const timeline = &profile->timeline;
    struct protobuf_writer *const out = writer->out;
    if (!timeline->resolution_ns)
        return;
    CLEANUP(timeline_rows_deinit) struct timeline_rows rows;
    timeline_rows_init(&rows, profile);
    size_t begun = protobuf_begin(out, field_of(timeline));
    const size_t head = protobuf_begin(out, RECORD_HEAD);
    protobuf_number(out, HEAD_RESOLUTION, timeline->resolution_ns);
    protobuf_number(out, HEAD_SAMPLES, profile->samples.count);
    protobuf_number(out, HEAD_CHECKSUM, own_field_checksum(profile));
    protobuf_end(out, head);
    for (size_t i = profile->samples.count; i < rows.list.count; i++) {
        own_field_split_if_full(out, field_of(timeline), &begun);
        writer->put_row(writer->context, RECORD_ROW, rows.list.items[i]);
    }
    for (size_t first = 0; first < timeline->events.count; first += EVENTS_IN_RECORD) {
        own_field_split_if_full(out, field_of(timeline), &begun);
        put_events(timeline, &rows, first, out);
    }
    vector_for_each (process, &timeline->processes) {
        own_field_split_if_full(out, field_of(timeline), &begun);
        put_process(process, writer);
    }
    protobuf_end(out, begun);
}

struct reading {
    struct profile *profile;
    const struct own_field_reader *reader;
    VECTOR(struct profile_sample) rows;
    uint64_t start, row; /* of the last event */
    bool is_stale;
};

static struct error *malformed(void)
{
    return error_new("it is corrupt: its timeline is malformed");
}

static struct error *read_head(struct reading *reading, struct cursor message)
{
    struct profile *const profile = reading->profile;
    uint64_t fields[HEAD_CHECKSUM + 1] = {0};
    if (!protobuf_read_numbers(message, fields, COUNT_OF(fields)) || !fields[HEAD_RESOLUTION] ||
        fields[HEAD_RESOLUTION] > TIMELINE_LATEST_NS || profile->timeline.resolution_ns)
        return malformed();
    profile->timeline.resolution_ns = fields[HEAD_RESOLUTION];
    reading->is_stale = fields[HEAD_SAMPLES] != profile->samples.count ||
                        fields[HEAD_CHECKSUM] != own_field_checksum(profile);
    vector_for_each (sample, &profile->samples)
        vector_push(&reading->rows, *sample);
    return NULL;
}

static struct error *read_events(struct reading *reading, struct cursor numbers)
{
    struct timeline *const timeline = &reading->profile->timeline;
    const uint64_t unit_ns = unit_ns_of(timeline), latest = TIMELINE_LATEST_NS / unit_ns;
    while (numbers.left && timeline->events.count <= PPROF_MOST_RECORDS) {
        const uint64_t later = cursor_uleb(&numbers), flagged = cursor_uleb(&numbers);
        const uint64_t span = flagged >> FLAG_BITS;
        const uint64_t amount = span + unzigzag(cursor_uleb(&numbers));
        reading->row += unzigzag(cursor_uleb(&numbers));
        reading->start += later;
        if (numbers.failed || !span || MAX(later, amount) > latest ||
            reading->start + span > latest || reading->row >= reading->rows.count)
            return malformed();
        const struct profile_sample row = reading->rows.items[reading->row];
        vector_push(&timeline->events,
                    {reading->start * unit_ns, span * unit_ns, row.stack, row.labels,
                     (float)(amount * unit_ns), flagged & FLAG_UNBROKEN, flagged & FLAG_LEFT_OUT});
    }
    return NULL;
}

static struct error *read_process(struct reading *reading, struct cursor message)
{
    const struct own_field_reader *const reader = reading->reader;
    uint64_t fields[PROCESS_TITLE + 1] = {0};
    if (!protobuf_read_numbers(message, fields, COUNT_OF(fields)) ||
        MAX(fields[PROCESS_START] / 2, fields[PROCESS_END]) > LATEST_US + 1 ||
        fields[PROCESS_STATUS] > UINT16_MAX + 1)
        return malformed();
    vector_push(&reading->profile->timeline.processes,
                {(int64_t)fields[PROCESS_PID], (int64_t)fields[PROCESS_PARENT],
                 (int64_t)(unzigzag(fields[PROCESS_START]) * NS_PER_US),
                 fields[PROCESS_END] ? (fields[PROCESS_END] - 1) * NS_PER_US : TIMELINE_NEVER,
                 (int)fields[PROCESS_STATUS] - 1,
                 reader->string_at(reader->context, fields[PROCESS_NAME]),
                 reader->string_at(reader->context, fields[PROCESS_COMMAND]),
                 reader->string_at(reader->context, fields[PROCESS_TITLE])});
    return NULL;
}

static struct error *read_record(struct reading *reading, const struct protobuf_field *record)
{
    const struct timeline *const timeline = &reading->profile->timeline;
    if (record->number == RECORD_HEAD)
        return read_head(reading, record->bytes);
    if (!timeline->resolution_ns)
        return malformed();
    if (record->number == RECORD_ROW) {
        vector_push(&reading->rows, {0});
        TRY(reading->reader->read_row(reading->reader->context, record->bytes,
                                      &vector_last(&reading->rows)));
    } else if (record->number == RECORD_EVENTS) {
        TRY(read_events(reading, record->bytes));
    } else if (record->number == RECORD_PROCESS) {
        TRY(read_process(reading, record->bytes));
    }
    if (MAX(timeline->events.count, timeline->processes.count) > PPROF_MOST_RECORDS ||
        reading->rows.count > reading->profile->samples.count + PPROF_MOST_RECORDS)
        return error_new("it is too large: its timeline has more than the limit of %d records of "
                         "one kind",
                         PPROF_MOST_RECORDS);
    return NULL;
}

static struct error *read_fields(struct reading *reading, struct cursor file)
{
    for (struct protobuf_field field; protobuf_next(&file, &field);) {
        if (field.number != PROFILE_TIMELINE && field.number != PROFILE_CALL_TIMELINE)
            continue;
        struct timeline *const timeline = &reading->profile->timeline;
        if (!timeline->resolution_ns)
            timeline->is_of_calls = field.number == PROFILE_CALL_TIMELINE;
        if (field.number != field_of(timeline))
            return malformed();
        for (struct protobuf_field record;
             !reading->is_stale && protobuf_next(&field.bytes, &record);)
            TRY(read_record(reading, &record));
        if (field.bytes.failed)
            return malformed();
    }
    return NULL;
}

struct error *timeline_records_read(struct profile *profile, struct cursor file,
                                    const struct own_field_reader *reader)
{
    struct reading reading = {profile, reader};
    struct error *const error = read_fields(&reading, file);
    vector_deinit(&reading.rows);
    if (reading.is_stale) {
        timeline_deinit(&profile->timeline);
        profile_warn(profile, "Another tool has changed the samples, so the timeline is left out.");
    }
    return error;
}
