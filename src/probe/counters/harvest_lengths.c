/* Adds a thread's histograms and slowest calls to those of all threads. */
#include "probe/counters/harvest.h"
#include "probe/runtime/lengths.h"

_Static_assert(LENGTH_STEPS == LATENCY_STEPS, "the buckets are the same");

void harvest_read_arena(struct harvest *harvest)
{
    const uint32_t start = counters_arena_start(harvest->file->settings);
    harvest->arena_size = MIN(MAX(harvest->state.arena_next, start), (uint32_t)BLOCK_SIZE) - start;
    harvest->arena = memory_resize(NULL, harvest->arena_size + 1, 1);
    counters_read(harvest->file, harvest->block, start, harvest->arena, harvest->arena_size);
}

/* What lies outside it is zeroes. */
static void read_arena(const struct harvest *harvest, uint32_t offset, void *out, size_t size)
{
    const size_t at = offset - counters_arena_start(harvest->file->settings);
    if (at + size <= harvest->arena_size)
        memcpy(out, harvest->arena + at, size);
    else
        memset(out, 0, size);
}

static void name_thread(struct harvest *harvest)
{
    struct proc_status status;
    harvest->clocks = calibration_read_clocks();
    harvest->thread.pid = harvest->thread.tid = harvest->tid;
    if (!proc_read_status(harvest->tid, &status))
        return;
    harvest->thread.pid = status.pid;
    memcpy(harvest->thread.thread_name, status.name, SLOW_CALL_NAME_SIZE - 1);
}

static void add_caller(const struct harvest *harvest, uint32_t record, struct long_call *call)
{
    const uint32_t counter = counter_at(harvest, record);
    if (counter != UINT32_MAX)
        vector_push(&call->callers, counter);
}

static void keep(struct harvest *harvest, struct call_latency *latency,
                 const struct block_long_call *kept, enum call_ending ending)
{
    const struct counter_settings *const settings = harvest->file->settings;
    if (!call_latency_would_keep(latency, kept->length, settings->slowest_count))
        return;
    if (!harvest->thread.tid)
        name_thread(harvest);
    struct long_call call = harvest->thread;
    call.length = kept->length;
    call.start_ns = calibration_time_of(&settings->calibration, harvest->clocks, kept->start);
    call.ending = ending;
    for (size_t i = 0; i < MIN(kept->caller_count, KEPT_CALLERS); i++)
        add_caller(harvest, kept->callers[i], &call);
    add_caller(harvest, kept->outer_context, &call); /* if it is a record */
    for (uint32_t at = context_at(harvest, kept->outer_context), child = UINT32_MAX; at < child;
         child = at, at = context_at(harvest, harvest->contexts[at].parent))
        add_caller(harvest, harvest->contexts[at].record, &call);
    call.lacks_callers = call.callers.count < (size_t)kept->caller_count + kept->outer_count;
    call_latency_keep(latency, call, settings->slowest_count);
}

static void add_slowest(struct harvest *harvest, uint32_t offset, struct call_latency *latency)
{
    struct block_long_call calls[SLOWEST_LIMIT];
    const size_t count = MIN(harvest->file->settings->slowest_count, SLOWEST_LIMIT);
    read_arena(harvest, offset, calls, count * sizeof *calls);
    for (const struct block_long_call *call = calls; call < calls + count; call++)
        if (call->start && call->length <= INT64_MAX)
            keep(harvest, latency, call, call->was_left ? CALL_LEFT : CALL_RETURNED);
}

static void add_histogram(const struct harvest *harvest, const struct block_lengths *lengths,
                          struct call_latency *latency)
{
    const uint64_t before = latency->count;
    uint32_t first = 0, last = 0;
    for (uint32_t row = 0; row < LENGTH_ROWS; row++) {
        if (!lengths->rows[row])
            continue;
        uint64_t counts[LENGTH_STEPS];
        read_arena(harvest, lengths->rows[row], counts, sizeof counts);
        for (uint32_t step = 0; step < LENGTH_STEPS; step++) {
            if (lengths->rows[row] + step * sizeof *counts == harvest->state.owed_bucket)
                counts[step] += harvest->state.owed_calls;
            if (!counts[step])
                continue;
            last = row * LENGTH_STEPS + step;
            first = latency->count == before ? last : first;
            vector_resize(&latency->buckets, MAX(latency->buckets.count, (size_t)last + 1));
            latency->buckets.items[last] += counts[step];
            latency->count += counts[step];
        }
    }
    if (latency->count == before)
        return;
    /* The thread may have been stopped between the two, or a call retracted. */
    const uint64_t min =
        length_bucket(lengths->min) == first ? lengths->min : latency_bucket_start(first);
    const uint64_t max =
        length_bucket(lengths->max) == last ? lengths->max : latency_bucket_start(last + 1) - 1;
    latency->min = before ? MIN(latency->min, min) : min;
    latency->max = MAX(latency->max, max);
    latency->sum += lengths->sum;
    latency->left += lengths->left;
}

void harvest_lengths(struct harvest *harvest, uint32_t counter, const struct block_node *record)
{
    if (!record->lengths)
        return;
    struct call_latency *const latency = &call_tree_record(harvest->tree, counter)->latency;
    struct block_lengths lengths;
    read_arena(harvest, record->lengths, &lengths, sizeof lengths);
    add_slowest(harvest, lengths.slowest, latency);
    if (record->lengths == LENGTHS_HAD_NO_ROOM || lengths.is_partial || latency->is_partial)
        call_latency_spoil(latency);
    else
        add_histogram(harvest, &lengths, latency);
}

void harvest_open_lengths(struct harvest *harvest, const struct block_frame *frames, size_t count,
                          uint64_t now)
{
    for (size_t i = 0; i < count; i++) {
        const uint32_t counter = counter_at(harvest, frames[i].record);
        if (counter == UINT32_MAX || !frames[i].start || frames[i].start > now)
            continue;
        struct block_long_call call = {now - frames[i].start, frames[i].start};
        size_t outer = i;
        while (outer && call.caller_count < KEPT_CALLERS)
            call.callers[call.caller_count++] = frames[--outer].record;
        call.outer_context = outer ? frames[outer - 1].context : 0;
        call.outer_count = (uint16_t)outer;
        struct call_latency *const latency = &call_tree_record(harvest->tree, counter)->latency;
        latency->open++;
        keep(harvest, latency, &call, CALL_OPEN);
    }
}
