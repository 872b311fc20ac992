#include "probe/heap/heap_probes.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "probe/heap/allocator_client.h"
#include "probe/heap/log_drain.h"

#include <inttypes.h>

/* The stubs name their routines themselves, and none of those can be rewound. */
static const struct runtime_routines ROUTINES = {.entry_begun = runtime_end,
                                                 .entry_first_change = runtime_end};

struct heap_run {
    uint64_t every, seed;
    struct allocator_client client;
    struct log_drain *drain;
    uint64_t unseen_threads;
};

/* What a program shares with its forks. */
struct family {
    unsigned users;
    struct heap_area area;
    bool is_ambiguous; /* see heap_area_list_modules */
};

struct watched_process {
    struct family *family;
    struct drained_process *drained;
    allocator_set allocators;
};

static struct watched_process *start_process(const struct heap_run *run, struct family *family,
                                             struct drained_log *log, pid_t pid,
                                             const struct drained_process *parent)
{
    struct watched_process *const process = memory_zeroed(1, sizeof *process);
    *process = (struct watched_process){family, memory_zeroed(1, sizeof *process->drained)};
    process->drained->log = log;
    family->users++;
    struct proc_status status = {0};
    proc_read_status(pid, &status);
    log_drain_note(run->drain, (struct log_note){NOTE_STARTED, process->drained, pid, parent,
                                                 string_copy(status.name)});
    return process;
}

static struct error *on_begun(void *context, const struct injector *injector,
                              const struct counter_file *counters, void **data)
{
    const struct heap_run *const run = context;
    struct heap_area area;
    TRY(heap_area_create(injector, counters->address, run->every, &area));
    struct family *const family = memory_zeroed(1, sizeof *family);
    family->area = area;
    *data =
        start_process(run, family, log_drain_open(run->drain, &area), injector->thread->pid, NULL);
    return NULL;
}

static void *on_forked(void *context, void *data, pid_t child)
{
    const struct watched_process *const parent = data;
    parent->family->is_ambiguous = true;
    struct watched_process *const process =
        start_process(context, parent->family, parent->drained->log, child, parent->drained);
    process->allocators = parent->allocators;
    return process;
}

static const struct allocator_code *allocator_in(void *context, const struct mapped_file *file)
{
    return allocator_client_code(context, file);
}

static void on_surveyed(void *context, void *data, const struct injector *injector,
                        const struct address_space *space)
{
    struct heap_run *const run = context;
    struct watched_process *const process = data;
    struct family *const family = process->family;
    vector_for_each (module, &space->modules)
        process->allocators |= allocator_client_probed(&run->client, module->file);
    const struct module_source source = {space, &run->client, allocator_in};
    char *const maps =
        heap_area_list_modules(&family->area, injector, &source, &family->is_ambiguous)
            ? proc_read(injector->thread->tid, "maps")
            : NULL;
    if (maps)
        log_drain_note(run->drain, (struct log_note){NOTE_CODE, process->drained, .text = maps});
}

static void on_ended(void *context, void *data)
{
    const struct heap_run *const run = context;
    struct watched_process *const process = data;
    if (!--process->family->users) {
        heap_area_close(&process->family->area);
        free(process->family);
    }
    log_drain_note(run->drain, (struct log_note){NOTE_ENDED, process->drained,
                                                 .allocators = process->allocators});
    free(process);
}

static void *on_block_given(void *context, const struct thread_block *block)
{
    struct heap_run *const run = context;
    struct watched_process *const process = block->process;
    run->seed = hash_combine(run->seed, runtime_ticks());
    if (!process || !heap_area_give(&process->family->area, block, run->seed)) {
        run->unseen_threads += process != NULL;
        return NULL;
    }
    log_drain_note(run->drain,
                   (struct log_note){NOTE_THREAD_STARTED, process->drained, block->tid});
    /* A thread that execs may take another id first. */
    return (void *)(uintptr_t)block->tid;
}

static void on_block_ending(void *context, void *data, const struct thread_block *block,
                            uint64_t now)
{
    (void)now;
    const struct heap_run *const run = context;
    const struct watched_process *const process = block->process;
    heap_area_take_back(&process->family->area, block->index);
    log_drain_note(run->drain,
                   (struct log_note){NOTE_THREAD_ENDED, process->drained, (pid_t)(uintptr_t)data});
}

static void warn_of_losses(const struct heap_run *run, const struct stream_totals *totals,
                           uint64_t spilled_threads, struct heap_probe_result *out)
{
    const uint64_t threads = run->unseen_threads + spilled_threads;
    if (totals->lost_allocations)
        vector_push(&out->warnings,
                    string_format("%" PRIu64 " allocation%s missing, as profkit could not keep up. "
                                  "Raise --every.",
                                  totals->lost_allocations,
                                  totals->lost_allocations == 1 ? " is" : "s are"));
    if (totals->lost_frees)
        vector_push(&out->warnings,
                    string_format("Blocks that were freed may be shown as held: %" PRIu64
                                  " free%s lost, as profkit could not keep up. Raise --every.",
                                  totals->lost_frees, totals->lost_frees == 1 ? " was" : "s were"));
    if (threads)
        vector_push(&out->warnings,
                    string_format("Blocks that were freed may be shown as held: %" PRIu64
                                  " thread%s not followed.",
                                  threads, threads == 1 ? " was" : "s were"));
    if (totals->unseen_results)
        vector_push(&out->warnings,
                    string_format("%" PRIu64 " call%s of the allocator ended where there is no "
                                  "probe, so some blocks are missing or wrongly shown as held.",
                                  totals->unseen_results, text_plural(totals->unseen_results)));
    if (totals->discards)
        vector_push(&out->warnings,
                    string_format("Blocks that were freed may be shown as held: %" PRIu64
                                  " call%s of mi_heap_destroy did not say which.",
                                  totals->discards, text_plural(totals->discards)));
    if (totals->cut_stacks)
        vector_push(
            &out->warnings,
            string_format("The stacks of %" PRIu64 " block%s end early, at code without "
                          "plain unwind rules, as profkit could not keep up. Raise --every.",
                          totals->cut_stacks, text_plural(totals->cut_stacks)));
    if (totals->saw_damage)
        vector_push(&out->warnings,
                    string_copy("The program has overwritten the probes' memory, so the figures "
                                "may be wrong, and blocks that were freed may be shown as held."));
}

static struct probe_options engine_options(struct heap_run *run, const struct probe_options *asked)
{
    struct probe_options options = *asked;
    options.routines = &ROUTINES;
    options.blocks = (struct block_watcher){run, on_block_given, on_block_ending};
    options.processes = (struct process_watcher){run, on_begun, on_forked, on_surveyed, on_ended};
    return options;
}

struct error *heap_probes_run(const struct heap_probe_options *options,
                              const struct heap_consumer *consumer, struct heap_probe_result *out)
{
    struct heap_run run = {options->every, clock_now_ns()};
    *out = (struct heap_probe_result){0};
    TRY(log_drain_create(consumer, &run.drain));
    const struct probe_options probes = engine_options(&run, &options->probes);
    const struct probe_client client = allocator_client_hooks(&run.client);
    struct probe_engine *const engine = probe_engine_create(&probes, &client);
    run.client.engine = engine;
    struct error *const error = probe_engine_run(engine);
    struct stream_totals totals;
    log_drain_finish(run.drain, &totals);

    const struct probe_result *const result = probe_engine_result(engine);
    *out = (struct heap_probe_result){result->started_ns, result->elapsed_ns,
                                      .lost_allocations = totals.lost_allocations,
                                      .lost_frees = totals.lost_frees};
    vector_for_each (name, &run.client.names)
        vector_push(&out->allocators, TAKE(*name));
    warn_of_losses(&run, &totals, result->spilled_threads, out);
    vector_for_each (warning, &run.client.warnings)
        vector_push(&out->warnings, TAKE(*warning));
    vector_for_each (warning, &result->warnings)
        vector_push(&out->warnings, string_copy(*warning));
    allocator_client_deinit(&run.client);
    probe_engine_destroy(engine);
    return error;
}

void heap_probe_result_deinit(struct heap_probe_result *result)
{
    vector_for_each (name, &result->allocators)
        free(*name);
    vector_deinit(&result->allocators);
    vector_for_each (warning, &result->warnings)
        free(*warning);
    vector_deinit(&result->warnings);
}
