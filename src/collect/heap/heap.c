#include "collect/heap/heap.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/heap/allocating_stacks.h"
#include "collect/heap/books.h"
#include "collect/heap/program_watch.h"
#include "collect/provenance.h"
#include "profile/keys.h"

#include <inttypes.h>
#include <math.h>

/* A server that forks for each request must not make the profile grow for ever. */
enum { MOST_LISTED_PROGRAMS = 500 };

struct program {
    struct program_code code;
    struct heap_account account;
    uint64_t started_ns;
    pid_t forked_from;
    bool has_owner, is_listed;
};

enum { QUEUE_LENGTH = 64, DENSE_EVERY = 64 * 1024 };

/* A thread may change its name at any time. */
static const uint64_t NAMES_LAST_NS = 100 * NS_PER_MS;

struct queued_block {
    struct heap_account *account;
    struct block_origin origin; /* without a stack if it was freed */
    uint64_t address, size, time_ns;
};

struct collector {
    const struct heap_probe_options *options;
    struct profile *profile;
    struct allocating_stacks stacks;
    struct heap_books books;
    struct program_watch watch;
    uint64_t origin_ns; /* when the first program started */
    size_t listed_count, unlisted_count;
    VECTOR(allocator_set) allocators; /* of each process in the history */
    struct queued_block queue[QUEUE_LENGTH];
    size_t queued_count;
    struct map threads; /* by id: 1 + its number in the books */
    uint64_t threads_until_ns;
};

static uint64_t run_time(const struct collector *collector, uint64_t time_ns)
{
    return time_between(collector->origin_ns, time_ns);
}

static void advance(struct collector *collector, uint64_t time_ns)
{
    struct heap_books *const books = &collector->books;
    collector->stacks.time_ns = time_ns;
    if (run_time(collector, time_ns) >= books->step_due_ns)
        program_watch_pass(&collector->watch, time_ns, &books->resident);
    heap_books_advance(books, run_time(collector, time_ns));
}

static bool is_root(const struct collector *collector, const struct program *program)
{
    return program->code.process.pid == collector->options->probes.pid;
}

/* A program is listed once it has something to show. The later ones share their name's sites. */
static struct heap_account *account_of(struct collector *collector, struct program *program)
{
    if (program->has_owner)
        return &program->account;
    program->has_owner = true;
    program->is_listed = collector->listed_count < MOST_LISTED_PROGRAMS;
    *(program->is_listed ? &collector->listed_count : &collector->unlisted_count) += 1;
    program->account.owner.pid = program->is_listed ? program->code.process.pid : 0;
    return &program->account;
}

static void *on_started(void *context, pid_t pid, const char *name, void *parent_data,
                        uint64_t time_ns)
{
    struct collector *const collector = context;
    const struct program *const parent = parent_data;
    collector->origin_ns = collector->origin_ns ?: time_ns;
    struct program *const program = memory_zeroed(1, sizeof *program);
    program_code_init(&program->code, &collector->stacks, pid, parent ? &parent->code : NULL);
    program->account.owner.process = profile_string(collector->profile, name);
    program->started_ns = time_ns;
    program->forked_from = parent ? parent->code.process.pid : 0;
    if (is_root(collector, program))
        account_of(collector, program);
    return program;
}

static void on_code_changed(void *context, void *data, char *maps)
{
    program_code_load(&((struct program *)data)->code, &((struct collector *)context)->stacks,
                      maps);
}

static uint32_t name_stack(void *context, void *data, const struct heap_stack *stack)
{
    return allocating_stacks_name(&((struct collector *)context)->stacks,
                                  &((struct program *)data)->code, stack);
}

static void empty_queue(struct collector *collector)
{
    for (size_t i = 0; i < collector->queued_count; i++) {
        const struct queued_block *const queued = &collector->queue[i];
        advance(collector, queued->time_ns);
        if (queued->origin.stack)
            heap_books_allocate(&collector->books, queued->account, queued->origin, queued->address,
                                queued->size);
        else
            heap_books_free(&collector->books, queued->account, queued->address);
    }
    collector->queued_count = 0;
}

/* Among millions of live blocks each look-up misses the cache, and a few dozen misses take little
 * longer than one. Without that, --every 1 would fall behind the program. */
static void enqueue(struct collector *collector, struct queued_block queued)
{
    map_prefetch(&queued.account->blocks.by_address, queued.address);
    collector->queue[collector->queued_count++] = queued;
    if (collector->queued_count == QUEUE_LENGTH)
        empty_queue(collector);
}

static struct block_origin origin_of(struct collector *collector, const struct program *program,
                                     const struct heap_block *block)
{
    if (block->tid == program->code.process.pid)
        return (struct block_origin){block->stack};
    if (block->time_ns > collector->threads_until_ns) {
        map_deinit(&collector->threads);
        collector->threads_until_ns = block->time_ns + NAMES_LAST_NS;
    }
    uint64_t *const known = &map_insert(&collector->threads, (uint32_t)block->tid)->value;
    if (!*known) {
        char name[THREAD_NAME_SIZE];
        thread_names_find(&collector->watch.threads, block->tid, block->time_ns, name);
        const bool has_own = *name && !text_equal(name, program->account.owner.process);
        *known = 1U + (has_own ? heap_books_thread(&collector->books, name) : 0);
    }
    return (struct block_origin){block->stack, (uint32_t)*known - 1};
}

static void on_allocated(void *context, void *program, const struct heap_block *block)
{
    enqueue(context,
            (struct queued_block){account_of(context, program), origin_of(context, program, block),
                                  block->address, block->size, block->time_ns});
}

static void on_freed(void *context, void *data, uint64_t address, uint64_t time_ns)
{
    enqueue(context, (struct queued_block){&((struct program *)data)->account, .address = address,
                                           .time_ns = time_ns});
}

static void on_mapped(void *context, void *program, const struct heap_block *block)
{
    struct collector *const collector = context;
    heap_books_map(&collector->books, account_of(collector, program),
                   origin_of(collector, program, block), block->address,
                   block->address + block->size);
}

static bool on_unmapped(void *context, void *data, uint64_t address, uint64_t size,
                        uint64_t time_ns)
{
    (void)time_ns;
    return heap_books_unmap(&((struct collector *)context)->books,
                            &((struct program *)data)->account, address, address + size);
}

static char *describe_ending(const struct program_facts *facts)
{
    if (facts->state == PROGRAM_HAS_EXITED && facts->wait_status >= 0)
        return provenance_describe_status(facts->wait_status);
    return string_copy(facts->state == PROGRAM_WAS_REPLACED ? ENDING_EXEC : "");
}

/* A program that execs one of the same name shares its labels, so the two are listed as one.
 * Returns its place. */
static size_t add_to_list(struct heap_history *history, struct heap_process process)
{
    vector_for_each (earlier, &history->processes) {
        if (earlier->pid == process.pid && earlier->name == process.name &&
            text_equal(earlier->ending, ENDING_EXEC)) {
            process.start_ns = earlier->start_ns;
            process.peak_bytes = MAX(process.peak_bytes, earlier->peak_bytes);
            process.peak_resident = MAX(process.peak_resident, earlier->peak_resident);
            *earlier = process;
            return (size_t)(earlier - history->processes.items);
        }
    }
    vector_push(&history->processes, process);
    return history->processes.count - 1;
}

static void list_program(struct collector *collector, const struct program *program,
                         const struct program_facts *facts, allocator_set allocators)
{
    struct profile *const profile = collector->profile;
    AUTO_FREE char *ending = describe_ending(facts);
    const size_t place = add_to_list(
        &profile->heap,
        (struct heap_process){.pid = facts->pid,
                              .parent_pid = program->forked_from ?: facts->parent,
                              .name = program->account.owner.process,
                              .command = profile_string(profile, facts->command ?: ""),
                              .ending = profile_string(profile, ending),
                              .start_ns = run_time(collector, program->started_ns),
                              .end_ns = collector->books.now_ns,
                              .has_earlier_blocks = !facts->is_seen_from_exec,
                              .peak_bytes = (uint64_t)llround(program->account.level.peak_bytes),
                              .first_resident = facts->first,
                              .last_resident = facts->last,
                              .peak_resident = facts->peak_resident});
    vector_resize(&collector->allocators, profile->heap.processes.count);
    collector->allocators.items[place] = allocators;
}

static enum account_fate fate_of(const struct collector *collector, const struct program *program,
                                 enum program_state state)
{
    if (state == PROGRAM_WAS_REPLACED)
        return ACCOUNT_IS_WIPED;
    /* The run ends with its first process. */
    return state == PROGRAM_RUNS || is_root(collector, program) ? ACCOUNT_LASTS : ACCOUNT_IS_LEFT;
}

static void on_ended(void *context, void *data, allocator_set allocators, uint64_t time_ns)
{
    struct collector *const collector = context;
    AUTO_FREE struct program *program = data;
    empty_queue(collector);
    const struct program_facts facts =
        program_watch_take(&collector->watch, program->code.process.pid, program->started_ns);
    advance(collector, time_ns);
    if (program->is_listed)
        list_program(collector, program, &facts, allocators);
    heap_books_close(&collector->books, &program->account,
                     fate_of(collector, program, facts.state));
    program_code_deinit(&program->code);
    free(facts.command);
}

static void on_caught_up(void *context, uint64_t time_ns)
{
    struct collector *const collector = context;
    empty_queue(collector);
    program_watch_pass(&collector->watch, time_ns, &collector->books.resident);
    advance(collector, time_ns);
}

static int by_start(const void *left, const void *right)
{
    const struct heap_process *const a = left, *const b = right;
    return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->pid, b->pid);
}

static const char *list_allocators(struct profile *profile, const struct heap_probe_result *result,
                                   allocator_set set)
{
    const char *list = profile_string(profile, "");
    for (size_t i = 0; i < result->allocators.count; i++) {
        if (!(set >> (i + 1) & 1))
            continue;
        AUTO_FREE char *longer =
            string_format("%s%s%s", list, *list ? ", " : "", result->allocators.items[i]);
        list = profile_string(profile, longer);
    }
    return list;
}

static void record_loss(struct profile *profile, const char *key, uint64_t count)
{
    if (count)
        profile_set_property(profile, key, "%" PRIu64, count);
}

static void describe_run(const struct collector *collector, const struct heap_probe_result *result)
{
    struct profile *const profile = collector->profile;
    profile->duration_ns = (int64_t)collector->books.now_ns;
    for (size_t i = 0; i < collector->allocators.count; i++)
        profile->heap.processes.items[i].allocator =
            list_allocators(profile, result, collector->allocators.items[i]);
    vector_sort(&profile->heap.processes, by_start);
    record_loss(profile, PROPERTY_LOST_PREFIX "allocations", result->lost_allocations);
    record_loss(profile, PROPERTY_LOST_PREFIX "frees", result->lost_frees);
    vector_for_each (warning, &result->warnings)
        profile_warn(profile, "%s", *warning);
    if (collector->unlisted_count)
        profile_warn(profile,
                     "Only the first %d processes are listed. The blocks of %zu more are counted, "
                     "under their programs' names and the process id 0.",
                     MOST_LISTED_PROGRAMS, collector->unlisted_count);
}

struct error *collect_heap(const struct heap_request *request, struct profile *profile)
{
    const struct heap_probe_options *const options = &request->probing;
    struct collector collector = {options, profile,
                                  .watch = {options->probes.pid, options->probes.no_children,
                                            request->no_arguments, options->every < DENSE_EVERY}};
    allocating_stacks_init(&collector.stacks, profile, request->runtimes);
    heap_books_init(&collector.books, profile, options->every);
    const struct heap_consumer consumer = {.context = &collector,
                                           .started = on_started,
                                           .code_changed = on_code_changed,
                                           .name_stack = name_stack,
                                           .allocated = on_allocated,
                                           .freed = on_freed,
                                           .mapped = on_mapped,
                                           .unmapped = on_unmapped,
                                           .ended = on_ended,
                                           .caught_up = on_caught_up};
    const struct tracer_guest guest = program_watch_guest(&collector.watch);
    struct heap_probe_options watched = *options;
    watched.probes.guest = &guest;
    CLEANUP(heap_probe_result_deinit) struct heap_probe_result result;
    struct error *const error = heap_probes_run(&watched, &consumer, &result);

    program_watch_pass(&collector.watch, UINT64_MAX, &collector.books.resident);
    program_watch_deinit(&collector.watch);
    map_deinit(&collector.threads);
    heap_books_finish(&collector.books);
    describe_run(&collector, &result);
    vector_deinit(&collector.allocators);
    allocating_stacks_finish(&collector.stacks);
    return error;
}
