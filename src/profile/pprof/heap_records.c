#include "profile/pprof/heap_records.h"

#include "profile/heap/heap_profile.h"
#include "profile/pprof/pprof.h"
#include "profile/pprof/schema.h"

#include <math.h>

enum { RECORD_HEAD = 1, RECORD_STEP, RECORD_CHANGES, RECORD_PROCESS };
enum { HEAD_SAMPLES = 1, HEAD_CHECKSUM };
enum { STEP_END = 1, STEP_HIGHEST, STEP_RESIDENT, STEP_ANONYMOUS };
enum {
    PROCESS_PID = 1,
    PROCESS_PARENT,
    PROCESS_NAME,
    PROCESS_COMMAND,
    PROCESS_ALLOCATOR,
    PROCESS_ENDING,
    PROCESS_START,
    PROCESS_END,
    PROCESS_HAS_EARLIER_BLOCKS,
    PROCESS_PEAK,
    PROCESS_FIRST_RESIDENT,
    PROCESS_FIRST_ANONYMOUS,
    PROCESS_LAST_RESIDENT,
    PROCESS_LAST_ANONYMOUS,
    PROCESS_PEAK_RESIDENT,
};
enum { CHANGES_IN_RECORD = 4096, MOST_SAVED_STEPS = 1 << 16, MOST_PROCESSES = 1 << 22 };

/* Of a time, a size, and the sum of one kind of amount without signs. */
static const uint64_t LARGEST = UINT64_C(1) << 62;

/* The sums are rounded and not the changes, so that what was all freed comes back to 0. */
static void put_amount(struct protobuf_writer *out, double before, double after)
{
    const int64_t change = llround(after) - llround(before);
    protobuf_varint(out, change < 0 ? 2 * (uint64_t)-change - 1 : 2 * (uint64_t)change);
}

struct writing {
    const struct heap_history *history;
    struct protobuf_writer *out;
    struct map samples;
    struct heap_amounts *sums; /* by 1 + the index of a sample */
    size_t next_change;
};

static bool has_change(const struct writing *writing, size_t step)
{
    return writing->next_change < writing->history->changes.count &&
           writing->history->changes.items[writing->next_change].step == step;
}

static void put_changes(struct writing *writing, size_t step)
{
    struct protobuf_writer *const out = writing->out;
    const size_t begun = protobuf_begin(out, RECORD_CHANGES);
    for (int i = 0; i < CHANGES_IN_RECORD && has_change(writing, step); i++) {
        const struct heap_change *const change =
            &writing->history->changes.items[writing->next_change++];
        const size_t link = heap_profile_find_sample(&writing->samples, change);
        if (!link)
            continue;
        struct heap_amounts *const sum = &writing->sums[link];
        const struct heap_amounts before = *sum;
        heap_amounts_add(sum, change->amounts);
        protobuf_varint(out, link - 1);
        put_amount(out, before.allocated_objects, sum->allocated_objects);
        put_amount(out, before.allocated_bytes, sum->allocated_bytes);
        put_amount(out, before.held_objects, sum->held_objects);
        put_amount(out, before.held_bytes, sum->held_bytes);
    }
    protobuf_end(out, begun);
}

static void put_resident(struct protobuf_writer *out, unsigned field, struct heap_resident resident)
{
    protobuf_number(out, field, resident.total);
    protobuf_number(out, field + 1, resident.anonymous);
}

static void put_steps(const struct profile *profile, struct protobuf_writer *out, size_t *field)
{
    AUTO_FREE struct heap_amounts *sums = memory_zeroed(profile->samples.count + 1, sizeof *sums);
    struct writing writing = {&profile->heap, out, heap_profile_index_samples(profile), sums};
    for (size_t i = 0; i < profile->heap.steps.count; i++) {
        const struct heap_step *const step = &profile->heap.steps.items[i];
        const size_t begun = protobuf_begin(out, RECORD_STEP);
        protobuf_number(out, STEP_END, step->end_ns);
        protobuf_number(out, STEP_HIGHEST, step->highest_bytes);
        put_resident(out, STEP_RESIDENT, step->resident);
        protobuf_end(out, begun);
        while (has_change(&writing, i)) {
            own_field_split_if_full(out, PROFILE_HEAP, field);
            put_changes(&writing, i);
        }
    }
    map_deinit(&writing.samples);
}

static void put_process(const struct heap_process *process, const struct own_field_writer *writer)
{
    struct protobuf_writer *const out = writer->out;
    const size_t begun = protobuf_begin(out, RECORD_PROCESS);
    protobuf_number(out, PROCESS_PID, (uint64_t)process->pid);
    protobuf_number(out, PROCESS_PARENT, (uint64_t)process->parent_pid);
    writer->put_string(writer->context, PROCESS_NAME, process->name);
    writer->put_string(writer->context, PROCESS_COMMAND, process->command);
    writer->put_string(writer->context, PROCESS_ALLOCATOR, process->allocator);
    writer->put_string(writer->context, PROCESS_ENDING, process->ending);
    protobuf_number(out, PROCESS_START, process->start_ns);
    protobuf_number(out, PROCESS_END, MIN(process->end_ns, LARGEST));
    protobuf_number(out, PROCESS_HAS_EARLIER_BLOCKS, process->has_earlier_blocks);
    protobuf_number(out, PROCESS_PEAK, process->peak_bytes);
    put_resident(out, PROCESS_FIRST_RESIDENT, process->first_resident);
    put_resident(out, PROCESS_LAST_RESIDENT, process->last_resident);
    protobuf_number(out, PROCESS_PEAK_RESIDENT, process->peak_resident);
    protobuf_end(out, begun);
}

void heap_records_write(const struct profile *profile, const struct own_field_writer *writer)
{
    struct protobuf_writer *const out = writer->out;
    if (!profile->heap.steps.count && !profile->heap.processes.count)
        return;
    size_t begun = protobuf_begin(out, PROFILE_HEAP);
    const size_t head = protobuf_begin(out, RECORD_HEAD);
    protobuf_number(out, HEAD_SAMPLES, profile->samples.count);
    protobuf_number(out, HEAD_CHECKSUM, own_field_checksum(profile));
    protobuf_end(out, head);
    put_steps(profile, out, &begun);
    vector_for_each (process, &profile->heap.processes) {
        own_field_split_if_full(out, PROFILE_HEAP, &begun);
        put_process(process, writer);
    }
    protobuf_end(out, begun);
}

enum { AMOUNTS_IN_CHANGE = 4 };

struct reading {
    struct profile *profile;
    const struct own_field_reader *reader;
    bool has_head, is_stale, is_too_large;
    uint64_t magnitudes[AMOUNTS_IN_CHANGE];
};

static struct error *malformed(void)
{
    return error_new("it is corrupt: its heap over time is malformed");
}

static struct error *too_many(const char *what, int limit)
{
    return error_new("it is too large: its heap has more than the limit of %d %s", limit, what);
}

static bool read_bounded(struct cursor message, uint64_t *fields, size_t count)
{
    bool is_sound = protobuf_read_numbers(message, fields, count);
    for (size_t i = 0; i < count; i++)
        is_sound &= fields[i] <= LARGEST;
    return is_sound;
}

static struct error *read_head(struct reading *reading, struct cursor message)
{
    uint64_t fields[HEAD_CHECKSUM + 1] = {0};
    if (reading->has_head || !read_bounded(message, fields, COUNT_OF(fields)))
        return malformed();
    reading->has_head = true;
    reading->is_stale = fields[HEAD_SAMPLES] != reading->profile->samples.count ||
                        fields[HEAD_CHECKSUM] != own_field_checksum(reading->profile);
    return NULL;
}

static struct error *read_step(struct heap_history *history, struct cursor message)
{
    uint64_t fields[STEP_ANONYMOUS + 1] = {0};
    if (!read_bounded(message, fields, COUNT_OF(fields)) ||
        (history->steps.count && fields[STEP_END] < vector_last(&history->steps).end_ns))
        return malformed();
    if (history->steps.count == MOST_SAVED_STEPS)
        return too_many("steps", MOST_SAVED_STEPS);
    vector_push(
        &history->steps,
        {fields[STEP_END], fields[STEP_HIGHEST], {fields[STEP_RESIDENT], fields[STEP_ANONYMOUS]}});
    return NULL;
}

static struct error *read_change(struct reading *reading, struct cursor *numbers)
{
    struct profile *const profile = reading->profile;
    const uint64_t sample = cursor_uleb(numbers);
    double amounts[AMOUNTS_IN_CHANGE];
    for (size_t i = 0; i < AMOUNTS_IN_CHANGE; i++) {
        const uint64_t zigzag = cursor_uleb(numbers), magnitude = zigzag / 2 + zigzag % 2;
        reading->is_too_large |= magnitude > LARGEST - reading->magnitudes[i];
        reading->magnitudes[i] += magnitude;
        amounts[i] = zigzag % 2 ? -(double)magnitude : (double)magnitude;
    }
    if (numbers->failed || sample >= profile->samples.count || !profile->heap.steps.count)
        return malformed();
    if (profile->heap.changes.count == PPROF_MOST_RECORDS)
        return too_many("changes", PPROF_MOST_RECORDS);
    const struct profile_sample row = profile->samples.items[sample];
    vector_push(&profile->heap.changes, {(uint32_t)profile->heap.steps.count - 1,
                                         row.stack,
                                         row.labels,
                                         {amounts[0], amounts[1], amounts[2], amounts[3]}});
    return NULL;
}

static struct error *read_process(const struct reading *reading, struct cursor message)
{
    const struct own_field_reader *const reader = reading->reader;
    uint64_t fields[PROCESS_PEAK_RESIDENT + 1] = {0};
    if (!read_bounded(message, fields, COUNT_OF(fields)))
        return malformed();
    if (reading->profile->heap.processes.count == MOST_PROCESSES)
        return too_many("processes", MOST_PROCESSES);
    const struct heap_process process = {
        .pid = (int64_t)fields[PROCESS_PID],
        .parent_pid = (int64_t)fields[PROCESS_PARENT],
        .name = reader->string_at(reader->context, fields[PROCESS_NAME]),
        .command = reader->string_at(reader->context, fields[PROCESS_COMMAND]),
        .allocator = reader->string_at(reader->context, fields[PROCESS_ALLOCATOR]),
        .ending = reader->string_at(reader->context, fields[PROCESS_ENDING]),
        .start_ns = fields[PROCESS_START],
        .end_ns = fields[PROCESS_END],
        .has_earlier_blocks = fields[PROCESS_HAS_EARLIER_BLOCKS],
        .peak_bytes = fields[PROCESS_PEAK],
        .first_resident = {fields[PROCESS_FIRST_RESIDENT], fields[PROCESS_FIRST_ANONYMOUS]},
        .last_resident = {fields[PROCESS_LAST_RESIDENT], fields[PROCESS_LAST_ANONYMOUS]},
        .peak_resident = fields[PROCESS_PEAK_RESIDENT]};
    vector_push(&reading->profile->heap.processes, process);
    return NULL;
}

static struct error *read_record(struct reading *reading, struct protobuf_field *record)
{
    if (record->number == RECORD_HEAD)
        return read_head(reading, record->bytes);
    if (!reading->has_head)
        return malformed();
    if (record->number == RECORD_PROCESS)
        return read_process(reading, record->bytes);
    if (record->number == RECORD_STEP && !reading->is_stale)
        return read_step(&reading->profile->heap, record->bytes);
    while (record->number == RECORD_CHANGES && !reading->is_stale && record->bytes.left)
        TRY(read_change(reading, &record->bytes));
    return NULL;
}

struct error *heap_records_read(struct profile *profile, struct cursor file,
                                const struct own_field_reader *reader)
{
    struct reading reading = {profile, reader};
    for (struct protobuf_field field; protobuf_next(&file, &field);) {
        if (field.number != PROFILE_HEAP)
            continue;
        for (struct protobuf_field record; protobuf_next(&field.bytes, &record);)
            TRY(read_record(&reading, &record));
        if (field.bytes.failed)
            return malformed();
    }
    if (reading.is_too_large) {
        heap_history_forget_steps(&profile->heap);
        profile_warn(profile, "The heap over time is left out: it adds up to more than 62 bits.");
    }
    if (profile->heap.steps.count > HEAP_MOST_STEPS)
        heap_history_thin(&profile->heap);
    if (reading.is_stale)
        profile_warn(profile,
                     "Another tool has changed the samples, so the heap over time is left out.");
    return NULL;
}
