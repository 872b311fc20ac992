/* The source that needs no perf: it looks at every thread at every tick. It is not told of new
 * threads or programs either, so it finds them in /proc, as cheaply as it can. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "events/threads/inspect.h"
#include "target/find.h"

#include <errno.h>
#include <fcntl.h>

enum {
    MOST_IDS_EXAMINED = 16,
    FEW_THREADS = 16,       /* so many are looked at even if they have slept for long */
    SWEEP_PAUSE_FACTOR = 8, /* sweeps take at most this part of the time */
};

static const uint64_t RESCAN_EVERY_NS = 250 * NS_PER_MS;
static const uint64_t DORMANT_AFTER_NS = 100 * NS_PER_MS;
static const uint64_t RENAME_EVERY_NS = 16 * NS_PER_MS;

/* A process's `source_data`. Its CPU clock is the sum of its threads' times, so while that sum
 * holds, none of the dormant ones has run. */
struct ledger {
    uint64_t unexplained_ns; /* the clock less the threads' times: that of the threads that ended */
    uint64_t confirmed_ns;   /* the dormant threads are known to have slept until here */
    uint64_t no_sweep_until_ns;
    size_t dormant;
    uint64_t dormant_running_ns;
};

struct ptrace_source {
    int last_id_fd;
    pid_t last_id;
    struct pid_list unborn; /* ids that were taken, but not yet in /proc */
    uint64_t rescan_ns;
    struct pid_list with_dormant; /* processes */
};

/* The last field of /proc/loadavg: the id that was last given to any thread. */
static pid_t read_last_id(const struct ptrace_source *source)
{
    char line[128] = {0};
    const char *const field =
        pread(source->last_id_fd, line, sizeof line - 1, 0) > 0 ? strrchr(line, ' ') : NULL;
    return field ? (pid_t)strtol(field, NULL, 10) : 0;
}

/* False if /proc does not know the id. */
static bool examine_id(struct sampler *sampler, pid_t id)
{
    struct proc_status status;
    if (!proc_read_status(id, &status))
        return false;
    if (status.pid != getpid() && (process_tree_process(sampler->tree, status.pid) ||
                                   process_tree_process(sampler->tree, status.parent)))
        process_tree_adopt_thread(sampler->tree, id, &status);
    return true;
}

static void discover(struct sampler *sampler, uint64_t now_ns)
{
    struct ptrace_source *const source = sampler->backend_data;
    const pid_t last_id = read_last_id(source);
    vector_for_each (id, &source->unborn)
        examine_id(sampler, *id);
    source->unborn.count = 0;
    if (!last_id || last_id < source->last_id || last_id - source->last_id > MOST_IDS_EXAMINED ||
        now_ns >= source->rescan_ns) {
        sampler_adopt_all(sampler);
        source->rescan_ns = now_ns + MAX(RESCAN_EVERY_NS, (clock_now_ns() - now_ns) * 200);
    } else {
        for (pid_t id = source->last_id + 1; id <= last_id; id++)
            if (!examine_id(sampler, id))
                vector_push(&source->unborn, id);
    }
    source->last_id = last_id;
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
    sampler_forget_program(thread->source_data);
}

static void set_dormant(struct sampler *sampler, struct watch *watch, bool is_dormant)
{
    struct ptrace_source *const source = sampler->backend_data;
    struct process *const process = watch->thread->process;
    struct ledger *const ledger = process->source_data;
    sampler_set_active(sampler, watch, !is_dormant);
    if (is_dormant) {
        look_close_files(sampler, watch);
        ledger->dormant_running_ns += watch->look.schedule.running_ns;
        if (ledger->dormant++ == 0)
            vector_push(&source->with_dormant, process->pid);
    } else {
        watch->look.confirmed_ns = MAX(watch->look.confirmed_ns, ledger->confirmed_ns);
        ledger->dormant_running_ns -= watch->look.schedule.running_ns;
        ledger->dormant--;
    }
}

static uint64_t unexplained_time(struct sampler *sampler, const struct process *process)
{
    const struct ledger *const ledger = process->source_data;
    clockid_t clock = 0;
    uint64_t time_ns = clock_getcpuclockid(process->pid, &clock) == 0 ? clock_read_ns(clock) : 0;
    struct proc_schedule schedule;
    vector_for_each (watch, &sampler->active)
        if ((*watch)->thread->process == process && look_read_schedule(sampler, *watch, &schedule))
            time_ns -= schedule.running_ns;
    return time_ns - ledger->dormant_running_ns;
}

static void sweep(struct sampler *sampler, struct process *process)
{
    vector_for_each (thread, &process->threads) {
        struct watch *const watch = (*thread)->source_data;
        struct proc_schedule schedule;
        if (!watch->active_index && (!look_read_schedule(sampler, watch, &schedule) ||
                                     schedule.runs != watch->look.schedule.runs))
            set_dormant(sampler, watch, false);
    }
}

static void wake_dormant(struct sampler *sampler, struct process *process, uint64_t now_ns)
{
    struct ledger *const ledger = process->source_data;
    if (now_ns < ledger->no_sweep_until_ns)
        return;
    /* A running thread's time may move on between the readings, so a mismatch is tried again. */
    uint64_t unexplained_ns = unexplained_time(sampler, process);
    if (unexplained_ns != ledger->unexplained_ns)
        unexplained_ns = unexplained_time(sampler, process);
    if (unexplained_ns != ledger->unexplained_ns) {
        const size_t dormant_before = ledger->dormant;
        sweep(sampler, process);
        if (ledger->dormant == dormant_before)
            ledger->unexplained_ns = unexplained_ns;
        ledger->no_sweep_until_ns = now_ns + (clock_now_ns() - now_ns) * SWEEP_PAUSE_FACTOR;
    }
    ledger->confirmed_ns = now_ns;
}

static void wake_all_dormant(struct sampler *sampler, uint64_t now_ns)
{
    struct pid_list *const pids = &((struct ptrace_source *)sampler->backend_data)->with_dormant;
    for (size_t i = pids->count; i-- > 0;) {
        struct process *const process = process_tree_process(sampler->tree, pids->items[i]);
        if (process)
            wake_dormant(sampler, process, now_ns);
        if (!process || !((struct ledger *)process->source_data)->dormant)
            pids->items[i] = pids->items[--pids->count];
    }
}

static void attend(struct sampler *sampler, struct watch *watch, uint64_t now_ns)
{
    struct thread *const thread = watch->thread;
    const uint64_t ran_ns = watch->look.ran_ns;
    /* Threads are mostly named as they start, and a short one may not be there later. */
    if (ran_ns >= watch->named_ns + (watch->namings < 4 ? 0 : RENAME_EVERY_NS) ||
        (ran_ns >= watch->named_ns && now_ns >= ran_ns + RENAME_EVERY_NS)) {
        refresh_name(sampler, thread);
        watch->named_ns = now_ns + 1;
        watch->namings++;
    }
    if (!looking_tick(sampler, watch, now_ns)) {
        sampler->time_ns = watch->look.confirmed_ns;
        process_tree_remove_thread(sampler->tree, thread);
    } else if (thread->process->threads.count > FEW_THREADS && watch->look.schedule.runs &&
               watch->look.last.state == THREAD_BLOCKED && !watch->stop_is_pending &&
               now_ns > watch->look.ran_ns + DORMANT_AFTER_NS) {
        set_dormant(sampler, watch, true);
    }
}

static uint64_t tick(struct sampler *sampler, uint64_t now_ns)
{
    /* A thread found now is counted from this tick on. */
    sampler->time_ns = sampler_tick_after(sampler, now_ns, 0) - 1;
    discover(sampler, now_ns);
    wake_all_dormant(sampler, now_ns);
    for (size_t i = sampler->active.count; i-- > 0;)
        attend(sampler, sampler->active.items[i], now_ns);
    return sampler_tick_after(sampler, now_ns, 1);
}

static void thread_started(struct sampler *sampler, struct watch *watch)
{
    struct process *const process = watch->thread->process;
    process->space.is_polled = true;
    if (!process->source_data)
        process->source_data = memory_zeroed(1, sizeof(struct ledger));
    looking_begin(sampler, watch, sampler->time_ns);
}

static void thread_ending(struct sampler *sampler, struct watch *watch)
{
    struct process *const process = watch->thread->process;
    if (!watch->active_index)
        set_dormant(sampler, watch, false);
    looking_end(sampler, watch, sampler->time_ns);
    if (process->threads.count == 1)
        free(TAKE(process->source_data));
}

static void finish(struct sampler *sampler)
{
    struct ptrace_source *const source = TAKE(sampler->backend_data);
    file_close(&source->last_id_fd);
    vector_deinit(&source->unborn);
    vector_deinit(&source->with_dormant);
    free(source);
}

static struct error *start(struct sampler *sampler)
{
    const int refusal = sampler->options->no_stop ? 0 : ptrace_refusal(sampler->pid);
    if (refusal)
        return explain_ptrace_refusal(sampler->pid, refusal);
    if (sampler->launch)
        TRY(sampler_begin(sampler));
    struct ptrace_source *const source = memory_zeroed(1, sizeof *source);
    source->last_id_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    source->last_id = read_last_id(source);
    sampler->backend_data = source;
    sampler_adopt_all(sampler);
    source->rescan_ns = clock_now_ns() + RESCAN_EVERY_NS;
    if (sampler->options->no_stop)
        sampler_note_limit(sampler, "The stacks of running threads are missing",
                           error_remedy(error_new("without perf only a stop can give them"),
                                        "Leave out --no-stop."));
    /* Finding thousands of threads takes a while, and is no part of the run. */
    return sampler->launch ? NULL : sampler_begin(sampler);
}

const struct source_backend ptrace_backend = {
    .name = "ptrace",
    .start = start,
    .tick = tick,
    .thread_started = thread_started,
    .thread_ending = thread_ending,
    .finish = finish,
};
