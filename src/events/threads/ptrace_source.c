/* The source that needs no perf: it sweeps over the threads in /proc. It is not told of new threads
 * or programs either, so it finds them there too, as cheaply as it can. */
#include "base/file.h"
#include "base/text.h"
#include "events/threads/discovery.h"
#include "events/threads/displacement.h"
#include "events/threads/dormancy.h"
#include "events/threads/holders.h"
#include "events/threads/inspect.h"
#include "events/threads/kernel_share.h"
#include "events/threads/polled_time.h"
#include "events/threads/search.h"
#include "events/threads/unseen_run.h"
#include "target/cpu_time.h"
#include "target/find.h"

#include <errno.h>

enum {
    FEW_THREADS = 4,
    MANY_THREADS = 100,
    VISITS_BETWEEN_COLLECTIONS = 16,
};

static const uint64_t CHECK_SHARE_EVERY_NS = 50 * NS_PER_MS;
static const uint64_t RENAME_EVERY_NS = 16 * NS_PER_MS;
/* Before it can become dormant. */
static const uint64_t NAMED_BY_CREATOR_NS = 90 * NS_PER_MS;

/* A process's `source_data`. */
struct process_watch {
    struct dormancy dormancy;
    struct kernel_share kernel_share;
    struct cpu_ticks first_ticks;
    uint64_t checked_ns; /* the kernel's share; 0 before the first sighting */
};

struct ptrace_source {
    struct discovery discovery;
    struct pid_list with_dormant; /* processes */
    struct pid_list swept;
    size_t next_visit; /* among the active threads */
    bool is_stalled;   /* they have all been in one wait each since the sweep before the last */
};

static struct process_watch *watch_of(const struct process *process)
{
    return process->source_data;
}

/* A new name for the main thread may mean a new program. */
static void refresh_name(struct sampler *sampler, struct thread *thread)
{
    AUTO_CLOSE int fd = proc_open_thread(thread->tid, "comm");
    char name[THREAD_NAME_SIZE + 1];
    const ssize_t size = read(fd, name, THREAD_NAME_SIZE);
    if (size <= 0)
        return;
    name[size - 1] = '\0';
    if (text_equal(name, thread->name))
        return;
    process_tree_rename(thread, name);
    if (thread->tid != thread->process->pid)
        return;
    address_space_load(&thread->process->space, &sampler->tree->files, thread->tid);
    sampler_forget_program(thread->source_data, sampler->time_ns);
}

static void wake_all_dormant(struct sampler *sampler, uint64_t now_ns)
{
    struct pid_list *const pids = &((struct ptrace_source *)sampler->backend_data)->with_dormant;
    for (size_t i = pids->count; i-- > 0;) {
        struct process *const process = process_tree_process(sampler->tree, pids->items[i]);
        if (process)
            dormancy_check(&watch_of(process)->dormancy, sampler, process, now_ns);
        if (!process || !watch_of(process)->dormancy.dormant)
            pids->items[i] = pids->items[--pids->count];
    }
}

/* Its creator may have named it after it fell asleep. */
static bool is_name_in_doubt(const struct watch *watch, uint64_t now_ns)
{
    const uint64_t due_ns = watch->born_ns + NAMED_BY_CREATOR_NS;
    return !watch->polled.is_older_than_run && watch->polled.named_ns < due_ns && now_ns >= due_ns;
}

static void attend(struct sampler *sampler, struct watch *watch, uint64_t now_ns, uint64_t gap_ns)
{
    struct thread *const thread = watch->thread;
    /* Without `schedstat` a brief run leaves no trace. */
    const uint64_t ran_ns = sampler->has_schedules ? watch->polled.ran_ns : now_ns;
    /* Threads are mostly named as they start, and a short one may not be there later. */
    if (ran_ns >= watch->polled.named_ns + (watch->polled.namings < 4 ? 0 : RENAME_EVERY_NS) ||
        (ran_ns >= watch->polled.named_ns && now_ns >= ran_ns + RENAME_EVERY_NS) ||
        is_name_in_doubt(watch, now_ns)) {
        refresh_name(sampler, thread);
        watch->polled.named_ns = now_ns + 1;
        watch->polled.namings++;
    }
    struct ptrace_source *const source = sampler->backend_data;
    struct dormancy *const dormancy = &watch_of(thread->process)->dormancy;
    const bool is_alive = polled_visit(sampler, watch, gap_ns);
    if (is_alive && displacement_is_behind_one(&sampler->displacement, sampler))
        unseen_run_note(sampler, watch, gap_ns);
    if (!is_alive && !may_change_hands(watch))
        process_tree_remove_thread(sampler->tree, thread);
    if (is_alive && dormancy_begin(dormancy, sampler, watch, now_ns) && dormancy->dormant == 1)
        vector_push(&source->with_dormant, thread->process->pid);
}

/* Visits the threads in turn, each at most once. */
static void attend_until(struct sampler *sampler, uint64_t now_ns, uint64_t until_ns)
{
    struct ptrace_source *const source = sampler->backend_data;
    for (size_t left = sampler->active.count; left && sampler->active.count; left--) {
        source->next_visit =
            (MIN(source->next_visit, sampler->active.count) ?: sampler->active.count) - 1;
        struct watch *const watch = sampler->active.items[source->next_visit];
        const uint64_t gap_ns = sampler->swept_ns - watch->polled.visited_ns;
        watch->polled.visited_ns = sampler->swept_ns;
        attend(sampler, watch, now_ns, MAX(gap_ns, sampler->options->interval_ns));
        if (left % VISITS_BETWEEN_COLLECTIONS == 0)
            stopper_collect(sampler->stopper);
        if (until_ns != UINT64_MAX && clock_now_ns() >= until_ns)
            break;
    }
}

static void sight_nothing(struct sampler *sampler, uint64_t now_ns, uint64_t gap_ns)
{
    static const struct {
        enum account_id id;
        enum thread_state state;
    } accounts[] = {{ACCOUNT_RUNNING, THREAD_RUNNING},
                    {ACCOUNT_RUNNABLE, THREAD_RUNNABLE},
                    {ACCOUNT_BLOCKED, THREAD_BLOCKED}};
    vector_for_each (watch, &sampler->active)
        for (size_t i = 0; i < COUNT_OF(accounts); i++)
            sampler_sight(
                *watch, accounts[i].id,
                (struct sighting){{0, accounts[i].state, -1}, now_ns - gap_ns, 0, gap_ns});
}

static bool has_stalled(const struct sampler *sampler, uint64_t since_ns)
{
    vector_for_each (watch, &sampler->active)
        if (!(*watch)->polled.is_in_wait || (*watch)->polled.ran_ns >= since_ns)
            return false;
    return sampler->active.count;
}

static void sweep(struct sampler *sampler, uint64_t now_ns, uint64_t gap_ns)
{
    struct ptrace_source *const source = sampler->backend_data;
    /* The running threads come first: what else profkit does disturbs them. */
    source->swept.count = 0;
    vector_for_each (watch, &sampler->active)
        vector_push(&source->swept, (*watch)->thread->tid);
    search_awake(sampler, &source->swept, gap_ns);
    discovery_step(&source->discovery, sampler, now_ns);
    sampler->searched_ns = now_ns;
    wake_all_dormant(sampler, now_ns);

    /* Once the budget binds, the sleepers get about a third of it. */
    sampler->swept_ns += gap_ns;
    const uint64_t slice_ns = (uint64_t)((double)gap_ns * BUDGET_FOR_SEVERAL / 3);
    attend_until(sampler, now_ns,
                 sampler_is_short_of_budget(sampler) ? clock_now_ns() + slice_ns : UINT64_MAX);
    holders_sweep(sampler, gap_ns);
    source->is_stalled = has_stalled(sampler, now_ns) &&
                         !budget_spend(&sampler->reserve, now_ns, 0, BUDGET_IN_RESERVE);
}

/* A pause would blur the stall's end. This is no sweep, or the sweeps would keep in step with each
 * waking, and favour what follows it. */
static void follow_stall(struct sampler *sampler, uint64_t now_ns)
{
    struct ptrace_source *const source = sampler->backend_data;
    if (now_ns >= sampler->end_ns)
        return;
    vector_for_each (watch, &sampler->active)
        source->is_stalled &= polled_is_still_waiting(sampler, *watch);
    const uint64_t spent_ns = clock_now_ns() - now_ns + WAKING_NS;
    sampler->unbudgeted_ns += spent_ns;
    if (budget_spend(&sampler->reserve, now_ns, spent_ns, BUDGET_IN_RESERVE))
        source->is_stalled = false;
}

static uint64_t tick(struct sampler *sampler, uint64_t now_ns)
{
    const struct ptrace_source *const source = sampler->backend_data;
    const uint64_t interval_ns = sampler->options->interval_ns;
    uint64_t gap_ns = sampler_take_sweep(sampler, now_ns,
                                         sampler->active.count > MANY_THREADS ? BUDGET_FOR_MANY
                                         : sampler->active.count > FEW_THREADS
                                             ? BUDGET_FOR_SEVERAL
                                             : sampler_budget_for_stops(sampler));
    sampler->time_ns = now_ns;
    if (gap_ns > LONGEST_GAP_NS + 2 * interval_ns) {
        sight_nothing(sampler, now_ns, gap_ns);
        gap_ns = interval_ns;
    }
    if (gap_ns)
        sweep(sampler, now_ns, gap_ns);
    else if (source->is_stalled)
        follow_stall(sampler, now_ns);
    const uint64_t next_ns = sampler_next_sweep(sampler, 1);
    return source->is_stalled && next_ns > now_ns + 2 * interval_ns ? now_ns + interval_ns
                                                                    : next_ns;
}

static void thread_beginning(struct sampler *sampler, struct watch *watch, bool is_new)
{
    struct process *const process = watch->thread->process;
    process->space.is_polled = true;
    if (!process->source_data)
        process->source_data = memory_zeroed(1, sizeof(struct process_watch));
    polled_begin(sampler, watch, is_new);
    watch->polled.visited_ns = sampler->swept_ns;
    sampler_set_active(sampler, watch, true);
}

static void check_kernel_share(const struct process *process, uint64_t now_ns)
{
    struct process_watch *const watch = watch_of(process);
    const struct cpu_ticks ticks = cpu_time_by_ticks(process->pid);
    if (!watch->checked_ns)
        watch->first_ticks = ticks;
    watch->checked_ns = now_ns;
    kernel_share_check(
        &watch->kernel_share, time_between(watch->first_ticks.user_ns, ticks.user_ns),
        time_between(watch->first_ticks.system_ns, ticks.system_ns), cpu_time_tick_ns());
}

static void thread_sighted(struct sampler *sampler, struct watch *watch,
                           const struct stop_finding *finding, struct sighting sighting,
                           bool was_running)
{
    const struct process *const process = watch->thread->process;
    const bool in_kernel = sighting.activity.state == THREAD_IN_KERNEL;
    if (finding->time_ns > watch_of(process)->checked_ns + CHECK_SHARE_EVERY_NS)
        check_kernel_share(process, finding->time_ns);
    if (was_running && !sighting.is_fallback && watch->stop.reason != STOP_DISPLACED)
        sighting.user_part =
            kernel_share_add(&watch_of(process)->kernel_share, in_kernel, sighting.weight_ns);
    if (was_running && !sighting.is_fallback)
        sighting.run_since_ns = unseen_run_end(sampler, watch);
    if (was_running)
        sampler_sight(watch, ACCOUNT_RUNNING, sighting);
    /* Only an interrupt takes a thread out of user code, at any moment and whatever the cause. */
    if (!in_kernel)
        sampler_sight(watch, ACCOUNT_USER,
                      (struct sighting){sighting.activity, sighting.time_ns, 0,
                                        sampler->options->interval_ns});
}

static uint64_t thread_ending(struct sampler *sampler, struct watch *watch)
{
    struct process *const process = watch->thread->process;
    if (!watch->active_index)
        dormancy_end(&watch_of(process)->dormancy, sampler, watch);
    if (process->threads.count == 1)
        free(TAKE(process->source_data));
    return polled_end(sampler, watch);
}

static void finish(struct sampler *sampler)
{
    struct ptrace_source *const source = TAKE(sampler->backend_data);
    discovery_deinit(&source->discovery);
    vector_deinit(&source->with_dormant);
    vector_deinit(&source->swept);
    free(source);
}

static struct error *start(struct sampler *sampler)
{
    const int refusal = sampler->options->no_stop ? 0 : ptrace_refusal(sampler->pid);
    if (refusal)
        return explain_ptrace_refusal(sampler->pid, refusal);
    if (launch_is_followed(sampler->launch))
        TRY(sampler_begin(sampler));
    struct ptrace_source *const source = memory_zeroed(1, sizeof *source);
    sampler->backend_data = source;
    discovery_init(&source->discovery, sampler);
    if (sampler->options->no_stop)
        sampler_note_limit(sampler, "The stacks of running threads are missing",
                           error_remedy(error_new("without perf only a stop can give them"),
                                        "Leave out --no-stop."));
    /* Finding thousands of threads takes a while, and is no part of the run. */
    return launch_is_followed(sampler->launch) ? NULL : sampler_begin(sampler);
}

const struct source_backend ptrace_backend = {
    .name = "ptrace",
    .start = start,
    .tick = tick,
    .thread_beginning = thread_beginning,
    .thread_read = polled_read,
    .thread_wait = polled_wait,
    .thread_stopped = polled_stopped,
    .thread_sighted = thread_sighted,
    .thread_released = polled_released,
    .thread_settling = polled_settle,
    .thread_closing = polled_close,
    .thread_ending = thread_ending,
    .finish = finish,
};
