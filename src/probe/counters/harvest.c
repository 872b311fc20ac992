/* Reads a thread's block into the tree of all calls. */
#include "probe/counters/harvest.h"

#include "base/file.h"

enum { RECORDS_AT_ONCE = 64 };

/* More may have been taken off for the probes than they cost. */
static struct call_totals totals_of(const struct block_node *node)
{
    return (struct call_totals){node->calls, MAX(node->self, MAX(node->off, 0)), node->off};
}

static struct block_node with_bounded_times(struct block_node node)
{
    node.self = call_tree_bounded(node.self);
    node.off = call_tree_bounded(node.off);
    node.inclusive = call_tree_bounded(node.inclusive);
    node.inclusive_off = call_tree_bounded(node.inclusive_off);
    return node;
}

/* If the thread's CPU clock has gone with it, it is taken to have been waiting. */
static int64_t final_time_off_cpu(const struct block_state *state, pid_t tid, uint64_t gap)
{
    AUTO_CLOSE int fd = proc_open_thread(tid, "schedstat");
    char text[96] = "";
    struct proc_schedule schedule;
    if (read(fd, text, sizeof text - 1) <= 0 || !proc_parse_schedule(text, &schedule) ||
        schedule.running_ns < state->synced_cpu_ns)
        return (int64_t)gap;
    return block_time_off_cpu(state->last + gap - state->synced_at,
                              schedule.running_ns - state->synced_cpu_ns, state->ticks_per_ns, gap);
}

static void charge_final_gap(struct harvest *harvest, uint32_t context, pid_t tid, uint64_t now)
{
    struct block_state *const state = &harvest->state;
    const int64_t gap = call_tree_bounded(MAX((int64_t)(now - state->last), 0));
    const struct block_node last = {gap, harvest->file->settings->measures_cpu
                                             ? final_time_off_cpu(state, tid, (uint64_t)gap)
                                             : 0};
    state->clock = call_tree_bounded(state->clock) + last.self;
    state->off = call_tree_bounded(state->off) + last.off;
    if (context_at(harvest, context) != UINT32_MAX) {
        harvest->contexts[context_at(harvest, context)].self += last.self;
        harvest->contexts[context_at(harvest, context)].off += last.off;
    } else if (counter_at(harvest, context) != UINT32_MAX) {
        call_tree_add(harvest->tree, CONTEXT_UNPLACED, counter_at(harvest, context),
                      totals_of(&last));
    }
}

static void add_inclusive(const struct harvest *harvest, uint32_t counter, int64_t ticks,
                          int64_t off)
{
    struct call_record *const record = call_tree_record(harvest->tree, counter);
    record->inclusive = call_tree_bounded(record->inclusive + ticks);
    record->inclusive_off_cpu = call_tree_bounded(record->inclusive_off_cpu + off);
}

static void end_open_calls(struct harvest *harvest, pid_t tid, uint64_t now)
{
    const struct block_state *const state = &harvest->state;
    const size_t count = MIN(state->top / FRAME_SIZE, FRAME_LIMIT - 1U);
    if (!count)
        return;
    AUTO_FREE struct block_frame *frames = memory_zeroed(count, sizeof *frames);
    counters_read(harvest->file, harvest->block, BLOCK_FRAMES + FRAME_SIZE, frames,
                  count * FRAME_SIZE);
    if (harvest->file->settings->measures_latency)
        harvest_open_lengths(harvest, frames, count, now);
    charge_final_gap(harvest, frames[count - 1].context, tid, now);
    for (const struct block_frame *frame = frames; frame < frames + count; frame++) {
        const uint32_t counter = counter_at(harvest, frame->record);
        if (counter != UINT32_MAX && !map_insert(&harvest->ended, counter)->value++)
            add_inclusive(harvest, counter, state->clock - call_tree_bounded(frame->clock),
                          state->off - call_tree_bounded(frame->off));
    }
}

static void add_contexts(const struct harvest *harvest)
{
    AUTO_FREE uint32_t *merged = memory_zeroed(harvest->state.context_count + 1U, sizeof *merged);
    for (uint32_t i = 0; i < harvest->state.context_count; i++) {
        const struct block_node *const node = &harvest->contexts[i];
        const uint32_t counter = counter_at(harvest, node->record);
        const uint32_t parent = context_at(harvest, node->parent);
        if (counter != UINT32_MAX)
            merged[i] = call_tree_add(harvest->tree, parent < i ? merged[parent] : 0, counter,
                                      totals_of(node));
    }
}

static void add_record(struct harvest *harvest, uint32_t counter, const struct block_node *node)
{
    if (node->calls || node->self > 0)
        call_tree_add(harvest->tree, CONTEXT_UNPLACED, counter, totals_of(node));
    if (node->untimed)
        call_tree_record(harvest->tree, counter)->untimed += node->untimed;
    if (node->inclusive)
        add_inclusive(harvest, counter, node->inclusive, node->inclusive_off);
    if (harvest->file->settings->measures_latency)
        harvest_lengths(harvest, counter, node);
}

/* Reads only the pages that the thread has touched. */
static void read_records(struct harvest *harvest)
{
    const off_t base = counters_place(harvest->block, 0);
    struct block_node page[RECORDS_AT_ONCE];
    for (off_t place = base + BLOCK_RECORDS;
         (place = lseek(harvest->file->fd, place, SEEK_DATA)) >= 0; place += (off_t)sizeof page) {
        const uint32_t first = counter_at(harvest, (uint64_t)(place - base));
        if (first == UINT32_MAX)
            return;
        counters_read(harvest->file, harvest->block, (uint64_t)(place - base), page, sizeof page);
        for (uint32_t i = 0; i < MIN(COUNT_OF(page), harvest->counter_count - first); i++)
            if (page[i].calls || page[i].untimed || page[i].inclusive || page[i].lengths)
                vector_push(&harvest->records, {first + i, with_bounded_times(page[i])});
    }
}

void counters_harvest(struct counter_file *file, uint32_t block, pid_t tid, uint64_t now,
                      uint32_t counter_count, struct call_tree *tree)
{
    if (block == SPILL_BLOCK)
        return;
    tree->ticks_per_ns = file->settings->calibration.ticks_per_ns;
    struct harvest harvest = {file, block, counter_count, tree, .tid = tid};
    counters_read(file, block, offsetof(struct block_head, state), &harvest.state,
                  sizeof harvest.state);
    tree->has_revived |= harvest.state.revivals != 0;
    tree->has_unreturned |= harvest.state.asides > harvest.state.revivals;
    tree->lacks_lengths |= harvest.state.lacks_lengths != 0;
    tree->lacks_slowest |= harvest.state.lacks_slowest != 0;
    const size_t count = harvest.state.context_count =
        MIN(harvest.state.context_count, CONTEXT_LIMIT);
    AUTO_FREE struct block_node *contexts = harvest.contexts = memory_zeroed(count + 1, NODE_SIZE);
    counters_read(file, block, BLOCK_CONTEXTS, contexts, count * NODE_SIZE);
    for (size_t i = 0; i < count; i++)
        contexts[i] = with_bounded_times(contexts[i]);
    if (file->settings->measures_latency)
        harvest_read_arena(&harvest);
    if (file->settings->is_light)
        harvest_pool_final_gap(&harvest, now);
    end_open_calls(&harvest, tid, now);
    read_records(&harvest);
    if (file->settings->is_light)
        harvest_estimate(&harvest);
    add_contexts(&harvest);
    vector_for_each (record, &harvest.records)
        add_record(&harvest, record->counter, &record->node);
    free(harvest.arena);
    vector_deinit(&harvest.records);
    map_deinit(&harvest.ended);
    counters_give_back(file, block);
}
