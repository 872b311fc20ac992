#include "probe/counters.h"

#include "base/file.h"
#include "probe/runtime/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* Leaving the CPU and coming back takes longer than this. */
static const double SHORTEST_SWITCH_NS = 4000;

static off_t place_in(uint32_t block, uint64_t offset)
{
    return (off_t)((uint64_t)block * BLOCK_SIZE + offset);
}

/* Under a limit on its address space, the target gives up a quarter at most. */
static uint64_t affordable_size(pid_t pid)
{
    struct rlimit limit = {RLIM_INFINITY};
    prlimit(pid, RLIMIT_AS, NULL, &limit);
    const uint64_t blocks = MIN(limit.rlim_cur / 4 / BLOCK_SIZE, COUNTERS_THREAD_LIMIT + 1U);
    return MAX(blocks, 2U) * BLOCK_SIZE;
}

static struct error *share(const struct injector *injector, uint64_t remote_fd, bool replaces,
                           struct counter_file *file)
{
    AUTO_FREE char *name = string_format("fd/%d", (int)remote_fd);
    file->fd = proc_open(injector->thread->tid, name, O_RDWR);
    /* Threads of an earlier run may still point at any block of a mapping that is replaced. */
    const uint64_t size = (uint64_t)file->block_limit * BLOCK_SIZE;
    if (file->fd < 0 || ftruncate(file->fd, replaces ? (off_t)size : place_in(2, 0)) != 0)
        return error_errno(errno, "cannot share memory with it");
    const struct system_call map = {SYS_mmap,
                                    {file->address, size, PROT_READ | PROT_WRITE,
                                     MAP_SHARED | MAP_NORESERVE | (replaces ? MAP_FIXED : 0),
                                     remote_fd}};
    TRY(injector_call(injector, "mmap", map, NULL, &file->address));
    uint64_t ignored = 0;
    error_destroy(injector_call(
        injector, "madvise",
        (struct system_call){SYS_madvise, {file->address, size, MADV_DONTDUMP}}, NULL, &ignored));
    return NULL;
}

struct error *counters_create(const struct injector *injector,
                              const struct counter_settings *settings, uint64_t address,
                              uint64_t old_size, struct counter_file **out)
{
    uint64_t remote_fd = 0, ignored = 0;
    TRY(injector_call(injector, "memfd_create",
                      (struct system_call){SYS_memfd_create, {0, MFD_CLOEXEC}}, COUNTERS_FILE_NAME,
                      &remote_fd));
    const uint64_t size = old_size ?: affordable_size(injector->thread->pid);
    struct counter_file *const file = memory_zeroed(1, sizeof *file);
    *file = (struct counter_file){1,
                                  -1,
                                  old_size || address < size ? address : address - size,
                                  (uint32_t)(size / BLOCK_SIZE),
                                  1,
                                  .settings = settings};
    struct error *const error = share(injector, remote_fd, old_size, file);
    error_destroy(injector_call(injector, "close", (struct system_call){SYS_close, {remote_fd}},
                                NULL, &ignored));
    if (error)
        counters_release(file);
    else
        *out = file;
    return error;
}

void counters_release(struct counter_file *file)
{
    if (!file || --file->users)
        return;
    file_close(&file->fd);
    vector_deinit(&file->unused_blocks);
    free(file);
}

static uint32_t take_block(struct counter_file *file)
{
    if (file->unused_blocks.count)
        return file->unused_blocks.items[--file->unused_blocks.count];
    const off_t end = place_in(file->block_count + 1, 0);
    if (file->block_count >= file->block_limit ||
        (lseek(file->fd, 0, SEEK_END) < end && ftruncate(file->fd, end) != 0))
        return SPILL_BLOCK;
    return file->block_count++;
}

static bool write_state(const struct counter_file *file, uint32_t block,
                        const struct block_state *state)
{
    const off_t place = place_in(block, offsetof(struct block_head, state));
    return pwrite(file->fd, state, sizeof *state, place) == sizeof *state;
}

/* What cannot be read is zeroes. */
static void read_block(const struct counter_file *file, uint32_t block, uint64_t offset, void *out,
                       size_t size)
{
    if (pread(file->fd, out, size, place_in(block, offset)) != (ssize_t)size)
        memset(out, 0, size);
}

uint32_t counters_assign(struct counter_file *file, const struct tracee *thread, uint64_t stack_top)
{
    const struct counter_settings *const settings = file->settings;
    const struct calibration *const measured = &settings->calibration;
    struct block_state state = {.stack_top = stack_top,
                                .gap_limit = INT64_MAX,
                                .enter_cost = measured->enter_cost,
                                .leave_cost = measured->leave_cost};
    if (settings->measures_cpu) {
        state.gap_limit = (uint64_t)(SHORTEST_SWITCH_NS * measured->ticks_per_ns);
        state.ticks_per_ns = (uint64_t)ldexp(measured->ticks_per_ns, 32);
    }
    uint32_t block = take_block(file);
    if (!write_state(file, block, &state))
        block = SPILL_BLOCK;
    struct user_regs_struct registers;
    if (tracee_read_registers(thread, &registers)) {
        thread_set_block(&registers, file->address + (uint64_t)place_in(block, 0));
        tracee_write_registers(thread, &registers);
    }
    return block;
}

void counters_forgive(const struct counter_file *file, uint32_t block, uint64_t ticks)
{
    struct block_head head;
    read_block(file, block, 0, &head, sizeof head);
    if (!head.state.last)
        return;
    head.state.last += ticks;
    head.state.synced_at += ticks;
    write_state(file, block, &head.state);
}

/* A copy of a block's contexts, in which the target could have left anything. */
struct harvest {
    const struct counter_file *file;
    uint32_t block, counter_count;
    struct call_tree *tree;
    struct block_state state;
    struct block_node *contexts;
    struct map ended; /* counter -> how many of its calls were still open */
};

static int64_t to_ns(const struct harvest *harvest, int64_t ticks)
{
    const struct counter_settings *const settings = harvest->file->settings;
    return settings->measures_time ? llround((double)ticks / settings->calibration.ticks_per_ns)
                                   : 0;
}

static struct call_totals totals_of(const struct harvest *harvest, const struct block_node *node)
{
    return (struct call_totals){node->calls, to_ns(harvest, node->self), to_ns(harvest, node->off)};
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
                      totals_of(harvest, &last));
    }
}

static void add_inclusive(const struct harvest *harvest, uint32_t counter, int64_t ticks,
                          int64_t off)
{
    struct call_record *const record = call_tree_record(harvest->tree, counter);
    record->inclusive_ns += to_ns(harvest, ticks);
    record->inclusive_off_cpu_ns += to_ns(harvest, off);
}

static void end_open_calls(struct harvest *harvest, pid_t tid, uint64_t now)
{
    const struct block_state *const state = &harvest->state;
    const size_t count = MIN(state->top / FRAME_SIZE, FRAME_LIMIT - 1U);
    if (!count)
        return;
    AUTO_FREE struct block_frame *frames = memory_zeroed(count, sizeof *frames);
    read_block(harvest->file, harvest->block, BLOCK_FRAMES + FRAME_SIZE, frames,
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
                                      totals_of(harvest, node));
    }
}

static void add_record(const struct harvest *harvest, uint32_t counter,
                       const struct block_node *node)
{
    if (node->calls)
        call_tree_add(harvest->tree, CONTEXT_UNPLACED, counter, totals_of(harvest, node));
    if (node->untimed)
        call_tree_record(harvest->tree, counter)->untimed += node->untimed;
    if (node->inclusive)
        add_inclusive(harvest, counter, node->inclusive, node->inclusive_off);
}

/* Reads only the pages that the thread has touched. */
static void add_records(const struct harvest *harvest)
{
    const off_t base = place_in(harvest->block, 0);
    struct block_node page[PAGE_SIZE / NODE_SIZE];
    for (off_t place = base + BLOCK_RECORDS;
         (place = lseek(harvest->file->fd, place, SEEK_DATA)) >= 0; place += (off_t)sizeof page) {
        const uint32_t first = counter_at(harvest, (uint64_t)(place - base));
        if (first == UINT32_MAX)
            return;
        read_block(harvest->file, harvest->block, (uint64_t)(place - base), page, sizeof page);
        for (uint32_t i = 0; i < MIN(COUNT_OF(page), harvest->counter_count - first); i++)
            add_record(harvest, first + i, &page[i]);
    }
}

void counters_harvest(struct counter_file *file, uint32_t block, pid_t tid, uint64_t now,
                      uint32_t counter_count, struct call_tree *tree)
{
    if (block == SPILL_BLOCK)
        return;
    struct harvest harvest = {file, block, counter_count, tree};
    read_block(file, block, offsetof(struct block_head, state), &harvest.state,
               sizeof harvest.state);
    const size_t count = harvest.state.context_count =
        MIN(harvest.state.context_count, CONTEXT_LIMIT);
    AUTO_FREE struct block_node *contexts = harvest.contexts = memory_zeroed(count + 1, NODE_SIZE);
    read_block(file, block, BLOCK_CONTEXTS, contexts, count * NODE_SIZE);
    end_open_calls(&harvest, tid, now);
    add_contexts(&harvest);
    add_records(&harvest);
    map_deinit(&harvest.ended);
    if (fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, place_in(block, 0),
                  BLOCK_SIZE) == 0)
        vector_push(&file->unused_blocks, block);
}
