#include "collect/dprof/probed_run.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/worker.h"
#include "collect/dprof/block_feed.h"
#include "events/threads/thread_sampler.h"
#include "probe/engine/region.h"

#include <stdio.h>

bool probed_run_covers(const struct probed_run *run, uint64_t time_ns)
{
    return run->from_ns && time_ns >= run->from_ns && (!run->until_ns || time_ns <= run->until_ns);
}

bool probed_run_goes_on(struct probed_run *run)
{
    if (run->uses_perf && !run->has_perf_begun) {
        run->has_perf_begun = true;
        sem_post(&run->perf_began);
    }
    return !run->until_ns;
}

bool probed_run_has_code_at(struct probed_run *run, const struct thread *thread, uint64_t address)
{
    const struct module *const module = address_space_find(&thread->process->space, address);
    if (!module || module->file)
        return false;
    const uint64_t key = hash_combine(hash_word(thread->process->instance), module->start) >> 1;
    uint64_t *const known = &map_insert(&run->is_probe_code, key)->value;
    if (!*known)
        *known = 1U + (region_is_at(thread->tid, module->start) ||
                       region_is_at(thread->process->pid, module->start));
    return *known - 1;
}

static void *sample_with_perf(void *context)
{
    struct probed_run *const run = context;
    const struct probed_request *const request = run->request;
    struct source_options options = *request->source;
    options.kind = SOURCE_PERF;
    options.no_stop = options.is_beside_tracer = true;
    options.duration_ns = 0;
    options.intercepted_signal = 0;
    run->perf_failure = thread_sampler_run(&options, request->sink, request->tree,
                                           request->probes.pid, NULL, run->result);
    if (!run->has_perf_begun)
        sem_post(&run->perf_began);
    return NULL;
}

/* A command waits meanwhile, so perf is attached to it as to any process. */
static struct error *start_perf(struct probed_run *run, pthread_t *out)
{
    run->uses_perf = true;
    sem_init(&run->perf_began, 0, 0);
    struct error *const error = worker_start(sample_with_perf, run, out);
    while (!error && sem_wait(&run->perf_began) != 0) {
    }
    if (!error && run->has_perf_begun)
        return NULL;
    if (!error)
        worker_join(*out, UINT64_MAX);
    run->uses_perf = false;
    return error ?: TAKE(run->perf_failure);
}

static struct error *choose_source(struct probed_run *run, pthread_t *perf_thread)
{
    const struct source_options *const source = run->request->source;
    struct error *const no_perf =
        source->kind == SOURCE_PTRACE ? NULL : start_perf(run, perf_thread);
    if (run->uses_perf || (no_perf && (source->kind == SOURCE_PERF || source->event)))
        return no_perf;
    *run->result = (struct source_result){"ptrace", .interval_ns = source->interval_ns};
    snprintf(run->result->note, sizeof run->result->note, "%s", no_perf ? no_perf->message : "");
    error_destroy(no_perf);
    run->glances = (struct glances){source, run->request->sink, run->request->tree, run->result};
    return NULL;
}

static uint64_t take_turn(void *context, struct tracer *tracer)
{
    struct probed_run *const run = context;
    if (!run->from_ns)
        run->from_ns = clock_now_ns();
    run->request->take_signals(run->request->sink->context);
    return run->uses_perf ? UINT64_MAX : glances_take_turn(&run->glances, tracer);
}

static void on_glanced(void *context, pid_t tid, const struct saved_registers *registers)
{
    glances_see(&((struct probed_run *)context)->glances, tid, registers);
}

static void on_executed(void *context, pid_t pid)
{
    struct probed_run *const run = context;
    if (!run->uses_perf && run->from_ns)
        glances_note_exec(&run->glances, pid);
}

static void on_signal_intercepted(void *context)
{
    const struct sample_sink *const sink = ((struct probed_run *)context)->request->sink;
    sink->signal_intercepted(sink->context);
}

static void warn(struct profile *profile, const struct probed_request *request,
                 const struct heap_probe_result *result)
{
    vector_for_each (warning, &result->warnings)
        profile_warn(profile, "%s", *warning);
    if (result->lost_allocations || result->lost_frees)
        profile_warn(profile, "Some blocks may therefore have no line, or that of an earlier block "
                              "at their address.");
    if (!launch_is_followed(request->probes.launch))
        profile_warn(profile, "Blocks from before the probes went in have no line, and are named "
                              "by their mapping.");
}

struct error *probed_run_sample(struct probed_run *run, const struct probed_request *request,
                                struct profile *profile, struct source_result *out)
{
    *run = (struct probed_run){request, profile_create(), .result = out};
    pthread_t perf_thread = 0;
    TRY(choose_source(run, &perf_thread));
    const struct tracer_guest guest = {.context = run,
                                       .take_turn = take_turn,
                                       .glanced = on_glanced,
                                       .executed = on_executed,
                                       .intercepted_signal = request->source->intercepted_signal,
                                       .signal_intercepted = on_signal_intercepted};
    struct probe_options probes = request->probes;
    probes.guest = &guest;
    CLEANUP(heap_probe_result_deinit) struct heap_probe_result result;
    struct error *const error =
        block_feed_run(&probes, request->history, run->sites, &run->until_ns, &result);
    if (run->uses_perf)
        worker_join(perf_thread, UINT64_MAX);
    else
        glances_finish(&run->glances);
    /* The kernel's totals would have the time in which the probes went in. */
    out->has_books = false;
    out->elapsed_ns = result.elapsed_ns;
    warn(profile, request, &result);
    return error ?: TAKE(run->perf_failure);
}

void probed_run_deinit(struct probed_run *run)
{
    profile_destroy(run->sites);
    map_deinit(&run->is_probe_code);
    error_destroy(run->perf_failure);
}
