/* Reads a thread's block into the tree of all calls. */
#include "base/file.h"
#include "probe/counters/counters.h"

enum { RECORDS_AT_ONCE = 64 };

/* A copy of a block's contexts, in which the target could have left anything. */
struct harvest {
    const struct counter_file *file;
    uint32_t block, counter_count;
    struct call_tree *tree;
    struct block_state state;
    struct block_node *contexts;
    struct map ended; /* counter -> how many of its calls were still open */
};

static struct call_totals totals_of(const struct block_node *node)
{
    return (struct call_totals){node->calls, node->self, node->off};
}

/* Each gives UINT32_MAX for an offset that is none. */
static uint32_t counter_at(const struct harvest *harvest, uint64_t offset)
{
    const uint64_t counter = (offset - BLOCK_RECORDS) / NODE_SIZE;
    return counter < harvest->counter_count ? (uint32_t)counter : UINT32_MAX;
}

static uint32_t context_at(const struct harvest *harvest, uint64_t offset)
{
    const uint64_t index = (offset - BLOCK_CONTEXTS) / NODE_SIZE;
    return index < harvest->state.context_count ? (uint32_t)index : UINT32_MAX;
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
    const int64_t gap = MAX((int64_t)(now - state->last), 0);
    const struct block_node last = {gap, harvest->file->settings->measures_cpu
                                             ? final_time_off_cpu(state, tid, (uint64_t)gap)
                                             : 0};
    state->clock += last.self;
    state->off += last.off;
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
    record->inclusive += ticks;
    record->inclusive_off_cpu += off;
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
    charge_final_gap(harvest, frames[count - 1].context, tid, now);
    for (const struct block_frame *frame = frames; frame < frames + count; frame++) {
        const uint32_t counter = counter_at(harvest, frame->record);
        if (counter != UINT32_MAX && !map_insert(&harvest->ended, counter)->value++)
            add_inclusive(harvest, counter, state->clock - frame->clock, state->off - frame->off);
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

static void add_record(const struct harvest *harvest, uint32_t counter,
                       const struct block_node *node)
{
    if (node->calls)
        call_tree_add(harvest->tree, CONTEXT_UNPLACED, counter, totals_of(node));
    if (node->untimed)
        call_tree_record(harvest->tree, counter)->untimed += node->untimed;
    if (node->inclusive)
        add_inclusive(harvest, counter, node->inclusive, node->inclusive_off);
}

/* Reads only the pages that the thread has touched. */
static void add_records(const struct harvest *harvest)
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
            add_record(harvest, first + i, &page[i]);
    }
}

void counters_harvest(struct counter_file *file, uint32_t block, pid_t tid, uint64_t now,
                      uint32_t counter_count, struct call_tree *tree)
{
    if (block == SPILL_BLOCK)
        return;
    tree->ticks_per_ns = file->settings->calibration.ticks_per_ns;
    struct harvest harvest = {file, block, counter_count, tree};
    counters_read(file, block, offsetof(struct block_head, state), &harvest.state,
                  sizeof harvest.state);
    tree->has_revived |= harvest.state.revivals != 0;
    tree->has_unreturned |= harvest.state.asides > harvest.state.revivals;
    const size_t count = harvest.state.context_count =
        MIN(harvest.state.context_count, CONTEXT_LIMIT);
    AUTO_FREE struct block_node *contexts = harvest.contexts = memory_zeroed(count + 1, NODE_SIZE);
    counters_read(file, block, BLOCK_CONTEXTS, contexts, count * NODE_SIZE);
    end_open_calls(&harvest, tid, now);
    add_contexts(&harvest);
    add_records(&harvest);
    map_deinit(&harvest.ended);
    counters_give_back(file, block);
}
