#include "probe/counters/counters.h"

#include "base/file.h"
#include "probe/runtime/gauge.h"
#include "probe/runtime/light.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* Leaving the CPU and coming back takes longer than this. */
static const double SHORTEST_SWITCH_NS = 4000;

/* A light function's calls are shorter than the first on average. A gap beyond the second is too
 * rare to stand for others. */
static const double SHORT_CALL_NS = 1000, LONG_GAP_NS = 200000;

enum { FIRST_BLOCKS = 3 };

const struct runtime_routines *counters_choose_routines(const struct counter_settings *settings)
{
    if (settings->is_light)
        return settings->measures_latency ? &runtime_light_latency : &runtime_light;
    return settings->measures_latency ? &runtime_latency : &runtime_timing;
}

uint32_t counters_arena_start(const struct counter_settings *settings)
{
    return settings->is_light ? LIGHT_ARENA : BLOCK_SPARE;
}

/* Under a limit on its address space, the target gives up a quarter at most. */
static uint64_t affordable_blocks(pid_t pid)
{
    struct rlimit limit = {RLIM_INFINITY};
    prlimit(pid, RLIMIT_AS, NULL, &limit);
    return limit.rlim_cur / 4 / BLOCK_SIZE;
}

static struct error *share(const struct injector *injector, uint64_t remote_fd, bool replaces,
                           struct counter_file *file)
{
    AUTO_FREE char *name = string_format("fd/%d", (int)remote_fd);
    file->fd = proc_open(injector->thread->tid, name, O_RDWR);
    const uint64_t size = (uint64_t)file->first_mapped * BLOCK_SIZE;
    if (file->fd < 0 || ftruncate(file->fd, (off_t)size) != 0)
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
    if (affordable_blocks(injector->thread->pid) < FIRST_BLOCKS)
        return error_remedy(error_new("the limit on its address space leaves no room for counters"),
                            "Raise 'ulimit -v' to %d or more.",
                            4 * FIRST_BLOCKS * (BLOCK_SIZE >> 10));
    uint64_t remote_fd = 0, ignored = 0;
    TRY(injector_call(injector, "memfd_create",
                      (struct system_call){SYS_memfd_create, {0, MFD_CLOEXEC}}, COUNTERS_FILE_NAME,
                      &remote_fd));
    const uint64_t size = old_size ?: (uint64_t)FIRST_BLOCKS * BLOCK_SIZE;
    struct counter_file *const file = memory_zeroed(1, sizeof *file);
    *file = (struct counter_file){
        1, -1, address, (uint32_t)(size / BLOCK_SIZE), 1, .settings = settings};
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
    const off_t end = counters_place(file->block_count + 1, 0);
    if (file->block_count > COUNTERS_THREAD_LIMIT ||
        (lseek(file->fd, 0, SEEK_END) < end && ftruncate(file->fd, end) != 0))
        return SPILL_BLOCK;
    return file->block_count++;
}

static bool write_state(const struct counter_file *file, uint32_t block,
                        const struct block_state *state)
{
    const off_t place = counters_place(block, offsetof(struct block_head, state));
    return pwrite(file->fd, state, sizeof *state, place) == sizeof *state;
}

void counters_read(const struct counter_file *file, uint32_t block, uint64_t offset, void *out,
                   size_t size)
{
    if (pread(file->fd, out, size, counters_place(block, offset)) != (ssize_t)size)
        memset(out, 0, size);
}

static int64_t to_fine_units(double number)
{
    return llround(ldexp(number, FINE_BITS));
}

static bool write_light_state(const struct counter_file *file, uint32_t block)
{
    const struct calibration *const measured = &file->settings->calibration;
    const struct light_state state = {
        .long_gap = (int64_t)(LONG_GAP_NS * measured->ticks_per_ns),
        .trial_ticks = (int64_t)(TRIAL_CALLS * SHORT_CALL_NS * measured->ticks_per_ns),
        .skip_cost = to_fine_units(measured->skip_cost)};
    return pwrite(file->fd, &state, sizeof state, counters_place(block, LIGHT_STATE)) ==
           sizeof state;
}

uint32_t counters_take(struct counter_file *file, uint64_t stack_top)
{
    const struct counter_settings *const settings = file->settings;
    const struct calibration *const measured = &settings->calibration;
    struct block_state state = {.stack_top = stack_top,
                                .gap_limit = INT64_MAX,
                                .enter_cost = llround(measured->enter_cost),
                                .leave_cost = llround(measured->leave_cost),
                                .until_gauge = CALLS_PER_GAUGE,
                                .usual_gauge = (uint32_t)lround(measured->gauge),
                                .slowness = 1 << FINE_BITS,
                                .usual_enter_cost = to_fine_units(measured->enter_cost),
                                .usual_leave_cost = to_fine_units(measured->leave_cost)};
    if (settings->measures_cpu) {
        state.gap_limit = (uint64_t)(SHORTEST_SWITCH_NS * measured->ticks_per_ns);
        state.ticks_per_ns = (uint64_t)ldexp(measured->ticks_per_ns, 32);
    }
    if (settings->measures_latency) {
        state.arena_next = counters_arena_start(settings);
        state.slowest_count = MIN(settings->slowest_count, SLOWEST_LIMIT);
    }
    const uint32_t block = take_block(file);
    if (settings->is_light && block != SPILL_BLOCK && !write_light_state(file, block))
        return SPILL_BLOCK;
    return write_state(file, block, &state) ? block : SPILL_BLOCK;
}

void counters_give_back(struct counter_file *file, uint32_t block)
{
    if (fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, counters_place(block, 0),
                  file->keeps_spare ? BLOCK_SPARE : BLOCK_SIZE) == 0 &&
        !file->keeps_spare)
        vector_push(&file->unused_blocks, block);
}

uint64_t counters_address(const struct counter_file *file, uint32_t block)
{
    return file->address + (uint64_t)counters_place(block, 0);
}

uint32_t counters_extend(const struct counter_file *file, const struct injector *injector,
                         uint64_t size, uint32_t block)
{
    if (size > (uint64_t)counters_place(block, 0))
        return (uint32_t)(size / BLOCK_SIZE);
    const uint64_t affordable = affordable_blocks(injector->thread->pid);
    const uint32_t blocks =
        (uint32_t)MIN(MIN(block + block / 2, COUNTERS_THREAD_LIMIT) + 1, affordable);
    if (blocks <= block)
        return 0;
    const struct system_call call = {SYS_mremap,
                                     {file->address, size, (uint64_t)counters_place(blocks, 0)}};
    uint64_t ignored = 0;
    struct error *const error = injector_call(injector, "mremap", call, NULL, &ignored);
    const bool has_grown = !error;
    error_destroy(error);
    return has_grown ? blocks : 0;
}

void counters_forgive(const struct counter_file *file, uint32_t block, uint64_t ticks)
{
    struct block_head head;
    counters_read(file, block, 0, &head, sizeof head);
    if (!head.state.last)
        return;
    head.state.last += ticks;
    head.state.synced_at += ticks;
    write_state(file, block, &head.state);
}

void counters_end_probe(const struct counter_file *file, uint32_t block)
{
    struct block_head head;
    counters_read(file, block, 0, &head, sizeof head);
    head.state.busy = 0;
    write_state(file, block, &head.state);
}
