#include "profile/pprof/latency_records.h"

#include "profile/pprof/pprof.h"
#include "profile/pprof/schema.h"

enum { RECORD_HEAD = 1, RECORD_HISTOGRAM, RECORD_SLOW_CALL };
enum { HEAD_SAMPLES = 1, HEAD_CHECKSUM, HEAD_SLOWEST_COUNT };
enum { FIELD_ROW = 1 };
enum {
    HISTOGRAM_MIN = 2,
    HISTOGRAM_MAX,
    HISTOGRAM_SUM,
    HISTOGRAM_ESTIMATED,
    HISTOGRAM_BUCKETS,
    HISTOGRAM_SPOILED
};
enum { CALL_START = 2, CALL_LENGTH, CALL_UNFINISHED, CALL_LEFT };

static void put_histogram(const struct latency_entry *entry, const struct own_field_writer *writer)
{
    const struct histogram *const histogram = &entry->histogram;
    struct protobuf_writer *const out = writer->out;
    const size_t begun = protobuf_begin(out, RECORD_HISTOGRAM);
    writer->put_row(writer->context, FIELD_ROW,
                    (struct profile_sample){entry->stack, entry->labels});
    protobuf_number(out, HISTOGRAM_MIN, histogram->min_ns);
    protobuf_number(out, HISTOGRAM_MAX, histogram->max_ns);
    protobuf_number(out, HISTOGRAM_SUM, histogram->sum_ns);
    protobuf_number(out, HISTOGRAM_ESTIMATED, histogram->is_estimated);
    const size_t buckets = protobuf_begin(out, HISTOGRAM_BUCKETS);
    uint64_t before_ns = 0;
    vector_for_each (bucket, &histogram->buckets) {
        protobuf_varint(out, bucket->ns - before_ns);
        protobuf_varint(out, bucket->calls);
        before_ns = bucket->ns;
    }
    protobuf_end(out, buckets);
    protobuf_number(out, HISTOGRAM_SPOILED, histogram->is_spoiled);
    protobuf_end(out, begun);
}

static void put_slow_call(const struct slow_call *call, const struct own_field_writer *writer)
{
    const size_t begun = protobuf_begin(writer->out, RECORD_SLOW_CALL);
    writer->put_row(writer->context, FIELD_ROW, (struct profile_sample){call->stack, call->labels});
    protobuf_number(writer->out, CALL_START, call->start_ns);
    protobuf_number(writer->out, CALL_LENGTH, call->length_ns);
    protobuf_number(writer->out, CALL_UNFINISHED, call->is_unfinished);
    protobuf_number(writer->out, CALL_LEFT, call->is_left);
    protobuf_end(writer->out, begun);
}

void latency_records_write(const struct profile *profile, const struct own_field_writer *writer)
{
    const struct latency *const latency = &profile->latency;
    struct protobuf_writer *const out = writer->out;
    if (!latency->is_measured)
        return;
    size_t begun = protobuf_begin(out, PROFILE_LATENCY);
    const size_t head = protobuf_begin(out, RECORD_HEAD);
    protobuf_number(out, HEAD_SAMPLES, profile->samples.count);
    protobuf_number(out, HEAD_CHECKSUM, own_field_checksum(profile));
    protobuf_number(out, HEAD_SLOWEST_COUNT, latency->slowest_count);
    protobuf_end(out, head);
    vector_for_each (entry, &latency->entries) {
        own_field_split_if_full(out, PROFILE_LATENCY, &begun);
        put_histogram(entry, writer);
    }
    vector_for_each (call, &latency->slow_calls) {
        own_field_split_if_full(out, PROFILE_LATENCY, &begun);
        put_slow_call(call, writer);
    }
    protobuf_end(out, begun);
}

struct reading {
    struct profile *profile;
    const struct own_field_reader *reader;
    size_t records, buckets;
    bool is_stale;
};

static struct error *malformed(void)
{
    return error_new("it is corrupt: its latency is malformed");
}

static struct error *too_large(void)
{
    return error_new("it is too large: its latency has more than the limit of %d records or "
                     "buckets",
                     PPROF_MOST_RECORDS);
}

/* Empty if the message has no such field. */
static struct cursor bytes_of(struct cursor message, unsigned number)
{
    for (struct protobuf_field field; protobuf_next(&message, &field);)
        if (field.number == number)
            return field.bytes;
    return (struct cursor){0};
}

static struct error *read_row(const struct reading *reading, struct cursor message,
                              struct profile_sample *out)
{
    TRY(reading->reader->read_row(reading->reader->context, bytes_of(message, FIELD_ROW), out));
    return out->stack ? NULL : malformed();
}

static struct error *read_head(struct reading *reading, struct cursor message)
{
    struct profile *const profile = reading->profile;
    uint64_t fields[HEAD_SLOWEST_COUNT + 1] = {0};
    if (!protobuf_read_numbers(message, fields, COUNT_OF(fields)) ||
        fields[HEAD_SLOWEST_COUNT] > LATENCY_MOST_SLOWEST || profile->latency.is_measured)
        return malformed();
    profile->latency.is_measured = true;
    profile->latency.slowest_count = (uint32_t)fields[HEAD_SLOWEST_COUNT];
    reading->is_stale = fields[HEAD_SAMPLES] != profile->samples.count ||
                        fields[HEAD_CHECKSUM] != own_field_checksum(profile);
    return NULL;
}

static struct error *read_buckets(struct reading *reading, struct cursor numbers,
                                  struct histogram *histogram)
{
    for (uint64_t ns = 0; numbers.left;) {
        const uint64_t longer_ns = cursor_uleb(&numbers), calls = cursor_uleb(&numbers);
        if (numbers.failed || longer_ns > LATENCY_LONGEST_NS - ns ||
            calls > LATENCY_MOST_CALLS - histogram->calls)
            return malformed();
        if (++reading->buckets > PPROF_MOST_RECORDS)
            return too_large();
        ns += longer_ns;
        histogram_add_calls(histogram, ns, calls);
    }
    return NULL;
}

static struct error *read_histogram(struct reading *reading, struct cursor message)
{
    uint64_t fields[HISTOGRAM_SPOILED + 1] = {0};
    if (!protobuf_read_numbers(message, fields, COUNT_OF(fields)) ||
        fields[HISTOGRAM_MIN] > fields[HISTOGRAM_MAX] ||
        fields[HISTOGRAM_MAX] > LATENCY_LONGEST_NS || fields[HISTOGRAM_SUM] > INT64_MAX)
        return malformed();
    struct profile_sample row = {0};
    TRY(read_row(reading, message, &row));
    CLEANUP(histogram_deinit)
    struct histogram histogram = {.min_ns = fields[HISTOGRAM_MIN],
                                  .max_ns = fields[HISTOGRAM_MAX],
                                  .sum_ns = fields[HISTOGRAM_SUM],
                                  .is_estimated = fields[HISTOGRAM_ESTIMATED],
                                  .is_spoiled = fields[HISTOGRAM_SPOILED]};
    TRY(read_buckets(reading, bytes_of(message, HISTOGRAM_BUCKETS), &histogram));
    histogram_merge(latency_intern(&reading->profile->latency, row.stack, row.labels), &histogram);
    return NULL;
}

static struct error *read_slow_call(const struct reading *reading, struct cursor message)
{
    uint64_t fields[CALL_LEFT + 1] = {0};
    if (!protobuf_read_numbers(message, fields, COUNT_OF(fields)) ||
        MAX(fields[CALL_START], fields[CALL_LENGTH]) > LATENCY_LONGEST_NS)
        return malformed();
    struct profile_sample row = {0};
    TRY(read_row(reading, message, &row));
    vector_push(&reading->profile->latency.slow_calls,
                {row.stack, row.labels, fields[CALL_START], fields[CALL_LENGTH],
                 fields[CALL_UNFINISHED], fields[CALL_LEFT]});
    return NULL;
}

static struct error *read_record(struct reading *reading, const struct protobuf_field *record)
{
    if (record->number == RECORD_HEAD)
        return read_head(reading, record->bytes);
    if (!reading->profile->latency.is_measured)
        return malformed();
    if (++reading->records > PPROF_MOST_RECORDS)
        return too_large();
    if (record->number == RECORD_HISTOGRAM)
        return read_histogram(reading, record->bytes);
    return record->number == RECORD_SLOW_CALL ? read_slow_call(reading, record->bytes) : NULL;
}

struct error *latency_records_read(struct profile *profile, struct cursor file,
                                   const struct own_field_reader *reader)
{
    struct reading reading = {profile, reader};
    for (struct protobuf_field field; protobuf_next(&file, &field);) {
        if (field.number != PROFILE_LATENCY)
            continue;
        for (struct protobuf_field record;
             !reading.is_stale && protobuf_next(&field.bytes, &record);)
            TRY(read_record(&reading, &record));
        if (field.bytes.failed)
            return malformed();
    }
    if (reading.is_stale) {
        latency_deinit(&profile->latency);
        profile_warn(profile, "Another tool has changed the samples, so the latency is left out.");
    }
    return NULL;
}
