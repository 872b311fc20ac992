#include "collect/import/perf_import.h"

#include "base/text.h"
#include "collect/import/recorded_stacks.h"
#include "collect/import/recorded_tasks.h"
#include "profile/import/perf_columns.h"
#include "profile/import/perf_stream.h"
#include "profile/keys.h"
#include "profile/pprof/pprof.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/utsname.h>

/* Older headers of the kernel lack these. */
enum { DROPPED_BY_FILTER = 1 << 15, RECORD_DEFERRED_CHAIN = 22 };

enum { MOST_LOST_PERCENT = 1 };

struct replay {
    struct profile *profile;
    struct perf_header header;
    struct perf_columns columns;
    struct symbolizer *symbolizer;
    struct recorded_tasks tasks;
    struct recorded_kernel kernel;
    struct recorded_stacks stacks;
    struct map readings; /* a counter -> its latest value */
    uint64_t first_ns, last_ns;
    /* The kernel tells of a loss in the buffer, and newer versions of perf again at the end. */
    uint64_t lost_records, lost_samples;
    uint64_t damaged_samples, read_samples;
};

static void replay_deinit(struct replay *replay)
{
    stack_walker_destroy(replay->stacks.walker);
    recorded_stacks_deinit(&replay->stacks);
    recorded_kernel_deinit(&replay->kernel);
    symbolizer_destroy(replay->symbolizer);
    recorded_tasks_deinit(&replay->tasks);
    perf_columns_deinit(&replay->columns);
    perf_header_deinit(&replay->header);
    map_deinit(&replay->readings);
    profile_destroy(replay->profile);
}

/* Each counter that was read gets what it has counted since its last reading. */
static struct error *count_readings(struct replay *replay, struct recorded_sample *recorded,
                                    struct profile_sample sample)
{
    const bool is_per_thread = replay->header.events.items[recorded->event].attributes.inherit;
    for (struct recorded_counter counter;
         recorded_sample_next_counter(&replay->header, recorded, &counter);) {
        const struct map_entry *const event =
            counter.id == MAP_NO_KEY ? NULL : map_find(&replay->header.event_of_id, counter.id);
        if (!event)
            continue;
        const uint32_t thread = is_per_thread ? (uint32_t)recorded->tid & INT32_MAX : 0;
        uint64_t *const last =
            &map_insert(&replay->readings, map_pair(thread, (uint32_t)counter.id))->value;
        const uint64_t amount = counter.value - (counter.value < *last ? 0 : *last);
        *last = counter.value;
        if (amount)
            TRY(perf_columns_count(&replay->columns, event->value, sample, amount));
    }
    return NULL;
}

static struct error *add_sample(struct replay *replay, const struct perf_frame *frame)
{
    struct recorded_sample recorded;
    if (!perf_fields_sample(&replay->header, frame, &recorded)) {
        replay->damaged_samples++;
        return NULL;
    }
    replay->read_samples++;
    if (recorded.time_ns && recorded.time_ns <= INT64_MAX) {
        replay->first_ns = MIN(replay->first_ns ?: UINT64_MAX, recorded.time_ns);
        replay->last_ns = MAX(replay->last_ns, recorded.time_ns);
    }
    const unsigned mode = frame->flags & PERF_RECORD_MISC_CPUMODE_MASK;
    struct thread *const thread = recorded_tasks_thread(&replay->tasks, recorded.pid, recorded.tid);
    const struct profile_sample sample = {
        recorded_stacks_intern(&replay->stacks, thread,
                               &replay->header.events.items[recorded.event].attributes, &recorded,
                               mode),
        recorded_tasks_labels(&replay->tasks, thread, mode != PERF_RECORD_MISC_USER)};
    if (replay->profile->stacks.count > PPROF_MOST_FRAMES ||
        replay->profile->samples.count >= PPROF_MOST_RECORDS)
        return error_new("it is too large: it has more distinct stacks than a profile can hold");
    return recorded.counters.left
               ? count_readings(replay, &recorded, sample)
               : perf_columns_count(&replay->columns, recorded.event, sample, recorded.period);
}

static struct error *add_mapping(struct replay *replay, const struct perf_frame *frame)
{
    struct recorded_mapping mapping;
    if (!perf_fields_mapping(frame, &mapping) || !mapping.is_code)
        return NULL;
    if (!mapping.is_kernel)
        return recorded_tasks_map(&replay->tasks, &mapping);
    recorded_kernel_map(&replay->kernel, &mapping);
    return NULL;
}

static void note_loss(struct replay *replay, struct perf_frame frame)
{
    if (frame.type == PERF_RECORD_LOST) {
        cursor_u64(&frame.body); /* the event's id */
        replay->lost_records += cursor_u64(&frame.body);
    } else if (!(frame.flags & DROPPED_BY_FILTER)) {
        replay->lost_samples += cursor_u64(&frame.body);
    }
}

static struct error *visit(void *context, const struct perf_frame *frame)
{
    struct replay *const replay = context;
    switch (frame->type) {
    case PERF_RECORD_SAMPLE:
        return add_sample(replay, frame);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return add_mapping(replay, frame);
    case PERF_RECORD_FORK:
        return recorded_tasks_fork(&replay->tasks, *frame);
    case PERF_RECORD_EXIT:
        recorded_tasks_exit(&replay->tasks, *frame);
        break;
    case PERF_RECORD_COMM:
        recorded_tasks_rename(&replay->tasks, *frame);
        break;
    case PERF_RECORD_KSYMBOL:
        recorded_kernel_add_symbol(&replay->kernel, frame->body);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        note_loss(replay, *frame);
        break;
    case PERF_RECORD_THROTTLE:
        profile_warn(replay->profile, "The kernel throttled the sampling, so totals are too low. "
                                      "Record at a lower frequency.");
        break;
    case RECORD_DEFERRED_CHAIN:
        profile_warn(replay->profile, "Deferred call chains are not read, so user stacks are "
                                      "missing. Record without them.");
        break;
    default:
        break;
    }
    return NULL;
}

static bool is_native(const struct perf_header *header)
{
    struct utsname system = {0};
    uname(&system);
    return !header->machine || text_equal(header->machine, system.machine);
}

static struct error *prepare(struct replay *replay, const struct perf_recording *recording)
{
    struct profile *const profile = replay->profile;
    TRY(perf_header_read(&replay->header, recording->file.at, recording->file.left));
    if (replay->header.is_directory && !recording->part_count)
        return error_remedy(error_new("it is one file of a recording that is a directory"),
                            "Name the directory.");
    TRY(perf_columns_init(&replay->columns, profile, &replay->header));
    TRY(symbolizer_create(profile, &(struct symbolizer_options){0}, &replay->symbolizer));
    replay->tasks.profile = profile;
    replay->tasks.files = (struct recorded_files){&replay->header, recording->times};
    replay->kernel = (struct recorded_kernel){&replay->header, profile, replay->symbolizer};
    replay->stacks =
        (struct recorded_stacks){profile, stack_walker_create_for_replay(&replay->tasks.tree),
                                 &replay->kernel, is_native(&replay->header)};
    stack_walker_write_to(replay->stacks.walker, profile, replay->symbolizer);
    return NULL;
}

static void warn_of_unread_stacks(const struct replay *replay)
{
    vector_for_each (event, &replay->header.events) {
        const struct perf_event_attr *const attributes = &event->attributes;
        if (attributes->sample_type & PERF_SAMPLE_STACK_USER && !replay->stacks.is_native)
            profile_warn(replay->profile, "Stacks that were copied on %s cannot be unwound here.",
                         replay->header.machine);
        if (attributes->sample_type & PERF_SAMPLE_BRANCH_STACK &&
            attributes->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
            profile_warn(replay->profile, "Call graphs from the branch recorder (lbr) are not "
                                          "read. Record with --call-graph dwarf or fp.");
    }
}

/* A run that lacks samples looks fast, so the gate must hear of it. */
static void record_shortfall(const struct replay *replay, double lost)
{
    const double percent = 100 * lost / (lost + (double)replay->read_samples);
    if (percent > MOST_LOST_PERCENT)
        profile_set_property(replay->profile, PROPERTY_SHORTFALL, "lost %.1f%% of its samples",
                             percent);
    vector_for_each (event, &replay->header.events)
        if (event->attributes.write_backward)
            profile_set_property(replay->profile, PROPERTY_SHORTFALL,
                                 "was recorded with --overwrite");
}

static void record_losses(const struct replay *replay, enum perf_stream_end end)
{
    struct profile *const profile = replay->profile;
    const uint64_t lost = MAX(replay->lost_records, replay->lost_samples);
    if (lost)
        profile_set_property(profile, PROPERTY_LOST_PREFIX "dropped by the kernel", "%" PRIu64,
                             lost);
    if (replay->damaged_samples)
        profile_set_property(profile, PROPERTY_LOST_PREFIX "damaged in the file", "%" PRIu64,
                             replay->damaged_samples);
    record_shortfall(replay, (double)lost + (double)replay->damaged_samples);
    if (end != PERF_STREAM_WHOLE) {
        profile_set_property(profile, PROPERTY_CUT_SHORT, "1");
        profile_warn(profile, "The recording is %s: this is only its start.",
                     end == PERF_STREAM_DAMAGED ? "damaged" : "cut short, or perf has not ended");
    } else if (replay->header.lacks_features) {
        profile_warn(profile, "The recording is cut short after its last sample: build ids and the "
                              "names of events may be missing.");
    }
    warn_of_unread_stacks(replay);
}

/* Where perf attached to one process, that is what the profile is of. */
static void name_only_process(struct profile *profile)
{
    const uint32_t first = profile->samples.items[0].labels;
    const int64_t pid = profile_label_number(profile, first, LABEL_PID);
    vector_for_each (sample, &profile->samples)
        if (profile_label_number(profile, sample->labels, LABEL_PID) != pid)
            return;
    profile_set_property(profile, PROPERTY_PID, "%" PRId64, pid);
    profile_set_property(profile, PROPERTY_PROCESS, "%s",
                         profile_label_text(profile, first, LABEL_PROCESS));
}

static void record_origin(const struct replay *replay, double written_ns)
{
    struct profile *const profile = replay->profile;
    profile->duration_ns = (int64_t)(replay->last_ns - replay->first_ns);
    if (written_ns > (double)profile->duration_ns && written_ns < (double)INT64_MAX)
        profile->time_ns = (int64_t)written_ns - profile->duration_ns;
    if (replay->header.host)
        profile_set_property(profile, PROPERTY_HOST, "%s", replay->header.host);
    if (replay->header.release)
        profile_set_property(profile, PROPERTY_OS, "Linux %s", replay->header.release);
    if (!replay->tasks.command)
        name_only_process(profile);
}

static struct error *explain_no_samples(const struct replay *replay, enum perf_stream_end end)
{
    if (end != PERF_STREAM_WHOLE || replay->damaged_samples)
        return error_new("it is cut short or damaged before its first sample");
    if (replay->header.has_hardware_trace)
        return error_remedy(error_new("it holds a hardware trace, and no samples"),
                            "'perf inject --itrace' makes samples of it.");
    struct error *const error = error_new("it holds no samples");
    error->errnum = ENODATA;
    return error;
}

struct error *perf_import(const struct perf_recording *recording, struct profile **out)
{
    CLEANUP(replay_deinit) struct replay replay = {profile_create()};
    TRY(prepare(&replay, recording));
    enum perf_stream_end end = PERF_STREAM_WHOLE;
    TRY(perf_stream_read(&replay.header, recording->parts, recording->part_count,
                         &(struct perf_visitor){visit, &replay}, &end));
    if (!replay.profile->samples.count)
        return explain_no_samples(&replay, end);
    record_origin(&replay, recording->times.written_ns);
    record_losses(&replay, end);
    perf_columns_finish(&replay.columns);
    recorded_kernel_name_frames(&replay.kernel);
    symbolizer_finish(replay.symbolizer);
    *out = TAKE(replay.profile);
    return NULL;
}
