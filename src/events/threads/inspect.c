#include "events/threads/inspect.h"

#include "base/file.h"
#include "target/find.h"

#include <errno.h>

enum { LINE_SIZE = 4096, MOST_WAIT_ADDRESSES = 1 << 14, READ_ONCE = -2 };

/* From the second reading on the descriptor is kept, while there are descriptors to spare. An idle
 * thread is read only once, and closing a dead thread's file is dear. */
static bool read_line(struct sampler *sampler, pid_t tid, const char *name, int *kept,
                      char line[LINE_SIZE])
{
    const int fd = *kept >= 0 ? *kept : proc_open_thread(tid, name);
    if (fd < 0)
        return false;
    const ssize_t size = pread(fd, line, LINE_SIZE - 1, 0);
    const int errnum = errno;
    if (*kept == READ_ONCE && sampler->open_files < sampler->most_open_files) {
        *kept = fd;
        sampler->open_files++;
    } else if (*kept < 0) {
        close(fd);
        *kept = READ_ONCE;
    }
    line[MAX(size, 0)] = '\0';
    errno = errnum;
    return size >= 0;
}

void inspect_close_files(struct sampler *sampler, struct watch *watch)
{
    int *const fds[] = {&watch->call_fd, &watch->stat_fd, &watch->status_fd, &watch->sched_fd,
                        &watch->schedule_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        sampler->open_files -= *fds[i] >= 0;
        file_close(fds[i]);
    }
}

void inspect_machine(struct sampler *sampler)
{
    AUTO_CLOSE int call = proc_open_thread(getpid(), "syscall");
    sampler->has_calls = call >= 0 || errno != ENOENT;
    AUTO_CLOSE int schedule = proc_open_thread(getpid(), "schedstat");
    char line[LINE_SIZE] = {0};
    sampler->has_schedules = read(schedule, line, LINE_SIZE - 1) > 0 &&
                             proc_parse_schedule(line, &(struct proc_schedule){0});
}

static bool read_stat(struct sampler *sampler, struct watch *watch, struct proc_stat *out)
{
    char line[LINE_SIZE];
    return read_line(sampler, watch->thread->tid, "stat", &watch->stat_fd, line) &&
           proc_parse_stat(line, out);
}

bool inspect_schedule(struct sampler *sampler, struct watch *watch, struct proc_schedule *out)
{
    *out = (struct proc_schedule){0};
    if (!sampler->has_schedules) {
        struct proc_stat stat = {0};
        const bool is_there = read_stat(sampler, watch, &stat);
        out->running_ns = stat.cpu_ns;
        return is_there;
    }
    char line[LINE_SIZE];
    return read_line(sampler, watch->thread->tid, "schedstat", &watch->schedule_fd, line) &&
           proc_parse_schedule(line, out);
}

enum phase inspect_phase(struct sampler *sampler, struct watch *watch)
{
    /* The answer is stale within microseconds, so only the last lines are parsed. */
    char text[LINE_SIZE];
    struct proc_schedule *const schedule = &watch->stop.before;
    struct proc_status status;
    if (!read_line(sampler, watch->thread->tid, "status", &watch->status_fd, text) ||
        !inspect_schedule(sampler, watch, schedule))
        return PHASE_ASLEEP;
    const char *const counts = strstr(text, "\nvoluntary_ctxt_switches:");
    proc_parse_status(counts ?: "", &status);
    if (counts && schedule->runs == status.sleeps + status.preemptions + 1)
        return PHASE_ON_CPU;
    return strstr(text, "\nState:\tR") ? PHASE_PREEMPTED : PHASE_ASLEEP;
}

bool inspect_status(struct sampler *sampler, struct watch *watch, struct proc_status *out)
{
    char text[LINE_SIZE];
    if (!read_line(sampler, watch->thread->tid, "status", &watch->status_fd, text))
        return false;
    proc_parse_status(text, out);
    return true;
}

uint64_t inspect_switch_time(struct sampler *sampler, struct watch *watch)
{
    char text[LINE_SIZE];
    return read_line(sampler, watch->thread->tid, "sched", &watch->sched_fd, text)
               ? proc_parse_switch_time(text)
               : 0;
}

int inspect_cpu(struct sampler *sampler, struct watch *watch, int priority)
{
    struct proc_stat stat;
    return read_stat(sampler, watch, &stat) && stat.priority >= priority ? stat.cpu : -1;
}

bool inspect_is_before_exit(struct sampler *sampler, struct watch *watch)
{
    struct proc_stat stat;
    return read_stat(sampler, watch, &stat) && !stat.is_exiting;
}

bool inspect_is_killed(struct sampler *sampler, struct watch *watch)
{
    struct proc_stat stat;
    return read_stat(sampler, watch, &stat) && stat.is_killed;
}

static enum inspection inspect_stat(struct sampler *sampler, struct watch *watch)
{
    struct proc_stat stat;
    if (!read_stat(sampler, watch, &stat) || stat.state == 'Z' || stat.state == 'X')
        return FOUND_GONE;
    return stat.state == 'R' ? FOUND_AWAKE : FOUND_ASLEEP;
}

enum inspection inspect_state(struct sampler *sampler, struct watch *watch,
                              struct proc_syscall *out)
{
    *out = (struct proc_syscall){.number = -1};
    if (!sampler->has_calls)
        return inspect_stat(sampler, watch);
    char line[LINE_SIZE];
    if (!read_line(sampler, watch->thread->tid, "syscall", &watch->call_fd, line)) {
        const int errnum = errno;
        const enum inspection found = inspect_stat(sampler, watch);
        /* Ending threads and those in mid-exec are closed to everybody for a moment. */
        if (found != FOUND_GONE && ++watch->denials == 3)
            sampler_note_limit(sampler, "The stacks of waiting threads are missing",
                               explain_ptrace_refusal(watch->thread->tid, errnum));
        return found;
    }
    if (!proc_parse_syscall(line, out))
        return FOUND_AWAKE;
    if (out->number >= 0 && out->pc != MAP_NO_KEY &&
        sampler->wait_addresses.count < MOST_WAIT_ADDRESSES)
        map_insert(&sampler->wait_addresses, out->pc);
    return out->pc ? FOUND_ASLEEP : FOUND_GONE;
}
