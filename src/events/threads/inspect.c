#include "events/threads/inspect.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "base/file.h"
#include "target/find.h"

#include <errno.h>
#include <sys/syscall.h>

enum { LINE_SIZE = 256 };

/* The descriptor is kept for the next tick, while there are descriptors to spare. */
static bool read_line(struct sampler *sampler, pid_t tid, const char *name, int *kept,
                      char line[LINE_SIZE])
{
    const int fd = *kept >= 0 ? *kept : proc_open_thread(tid, name);
    if (fd < 0)
        return false;
    const ssize_t size = pread(fd, line, LINE_SIZE - 1, 0);
    const int errnum = errno;
    if (*kept < 0 && sampler->open_files < sampler->most_open_files) {
        *kept = fd;
        sampler->open_files++;
    } else if (*kept < 0) {
        close(fd);
    }
    line[MAX(size, 0)] = '\0';
    errno = errnum;
    return size >= 0;
}

void look_close_files(struct sampler *sampler, struct watch *watch)
{
    sampler->open_files -= (size_t)(watch->syscall_fd >= 0) + (size_t)(watch->schedule_fd >= 0);
    file_close(&watch->syscall_fd);
    file_close(&watch->schedule_fd);
}

bool look_read_schedule(struct sampler *sampler, struct watch *watch, struct proc_schedule *out)
{
    char line[LINE_SIZE];
    *out = (struct proc_schedule){0};
    return read_line(sampler, watch->thread->tid, "schedstat", &watch->schedule_fd, line) &&
           proc_parse_schedule(line, out);
}

static enum look_result explain_failure(struct sampler *sampler, struct watch *watch, int errnum,
                                        struct sighting *out)
{
    struct proc_status status;
    if (!proc_read_status(watch->thread->tid, &status) || status.state == 'Z' ||
        status.state == 'X')
        return LOOK_GONE;
    /* Ending threads and those in mid-exec are closed to everybody for a moment. */
    if (++watch->denials == 3)
        sampler_note_limit(sampler, "The stacks of waiting threads are missing",
                           explain_ptrace_refusal(watch->thread->tid, errnum));
    *out = (struct sighting){.state = status.state == 'R' ? THREAD_RUNNING : THREAD_BLOCKED};
    return LOOK_DENIED;
}

static enum look_result read_call(struct sampler *sampler, struct watch *watch,
                                  struct proc_syscall *call, struct sighting *out)
{
    char line[LINE_SIZE];
    if (!read_line(sampler, watch->thread->tid, "syscall", &watch->syscall_fd, line))
        return explain_failure(sampler, watch, errno, out);
    if (!proc_parse_syscall(line, call))
        return LOOK_AWAKE;
    if (!call->pc)
        return LOOK_GONE;
    *out = (struct sighting){0, THREAD_BLOCKED, call->number,
                             call->number == SYS_futex ? call->arguments[0] : 0};
    return LOOK_ASLEEP;
}

enum look_result look_at_call(struct sampler *sampler, struct watch *watch, struct sighting *out)
{
    struct proc_syscall call;
    return read_call(sampler, watch, &call, out);
}

/* Going back into a restarted wait takes one turn on a CPU. */
static bool is_wait_that_was_stopped(struct sampler *sampler, struct watch *watch, uint32_t partial)
{
    struct proc_schedule schedule;
    return watch->stopped_wait.token && watch->stopped_wait_partial == partial &&
           (!look_read_schedule(sampler, watch, &schedule) ||
            schedule.runs <= watch->stopped_wait_runs + 1);
}

enum look_result look_at_sleeper(struct sampler *sampler, struct watch *watch, struct sighting *out)
{
    struct proc_syscall call;
    const enum look_result result = read_call(sampler, watch, &call, out);
    if (result != LOOK_ASLEEP || sampler->options->cpu_only)
        return result;
    struct snapshot snapshot = {watch->thread, clock_now_ns(), .in_kernel = true, .is_still = true};
    registers_from_sleeper(call.sp, call.pc, call.number < 0 ? NULL : call.arguments,
                           &snapshot.registers);
    const struct capture capture = sampler->sink->capture(sampler->sink->context, &snapshot);
    out->token = capture.token;
    if (!capture.needs_stop)
        return LOOK_ASLEEP;
    if (is_wait_that_was_stopped(sampler, watch, capture.token)) {
        *out = watch->stopped_wait;
        return LOOK_ASLEEP;
    }
    if (stopper_is_following(sampler->stopper, watch->thread->tid) ||
        !sampler_ask_for_stop(sampler, watch))
        return LOOK_ASLEEP;
    watch->stop_is_for_sleeper = true;
    watch->stopped_wait_partial = capture.token;
    return LOOK_STOPPING;
}

struct sighting look_at_stopped(struct sampler *sampler, struct watch *watch,
                                const struct stopped_thread *stopped)
{
    const struct snapshot snapshot = {watch->thread, clock_now_ns(), stopped->registers,
                                      stopped->in_kernel, .is_still = true};
    struct sighting sighting = {
        sampler->sink->capture(sampler->sink->context, &snapshot).token,
        stopped->in_kernel ? THREAD_IN_KERNEL : THREAD_RUNNING, stopped->syscall,
        stopped->syscall == SYS_futex ? registers_first_argument(&stopped->registers) : 0};
    if (watch->stop_is_for_sleeper) {
        struct proc_schedule schedule;
        look_read_schedule(sampler, watch, &schedule);
        sighting.state = stopped->in_kernel ? THREAD_BLOCKED : THREAD_RUNNING;
        watch->stopped_wait = stopped->in_kernel ? sighting : (struct sighting){0};
        watch->stopped_wait_runs = schedule.runs;
    }
    watch->stop_is_for_sleeper = false;
    return sighting;
}
