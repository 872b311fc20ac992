#include "collect/provenance.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/ending.h"
#include "profile/keys.h"
#include "target/signals.h"

#include <inttypes.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NAPS_WORTH_A_WARNING = 20 };

void provenance_record_run(struct profile *profile, const char *tool)
{
    profile->time_ns = (int64_t)clock_read_ns(CLOCK_REALTIME);
    profile_set_property(profile, PROPERTY_TOOL, "%s", tool);
    struct utsname system = {0};
    uname(&system);
    profile_set_property(profile, PROPERTY_HOST, "%s", system.nodename);
    profile_set_property(profile, PROPERTY_OS, "%s %s", system.sysname, system.release);
    profile_set_property(profile, PROPERTY_ARCH, ARCH_NAME);

    const time_t now = time(NULL);
    struct tm local = {0};
    char offset[16] = "+0000";
    if (localtime_r(&now, &local))
        strftime(offset, sizeof offset, "%z", &local);
    profile_set_property(profile, PROPERTY_UTC_OFFSET, "%s", offset);
}

void provenance_record_process(struct profile *profile, pid_t pid, const struct launch *launch)
{
    struct proc_status status = {0};
    struct proc_status parent = {0};
    proc_read_status(pid, &status);
    proc_read_status(status.parent, &parent);
    AUTO_FREE char *path = launch ? realpath(launch->path, NULL) : proc_executable(pid);
    const char *const named_by = launch ? launch->path : path;
    profile_set_property(profile, PROPERTY_PID, "%d", pid);
    profile_set_property(profile, PROPERTY_PROCESS, "%s",
                         named_by ? text_base_name(named_by) : status.name);
    profile_set_property(profile, PROPERTY_PATH, "%s", path ?: "");
    profile_set_property(profile, PROPERTY_PARENT_PID, "%d", status.parent);
    profile_set_property(profile, PROPERTY_PARENT, "%s", parent.name);
    profile_set_property(profile, PROPERTY_LAUNCH_TIME, "%" PRId64,
                         launch_is_followed(launch) ? (int64_t)clock_read_ns(CLOCK_REALTIME)
                                                    : proc_start_time(pid));
}

char *provenance_describe_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return string_format("exit %d", WEXITSTATUS(wait_status));
    const int signal = WTERMSIG(wait_status);
    return sigabbrev_np(signal) ? string_format("SIG%s", sigabbrev_np(signal))
                                : string_format("signal %d", signal);
}

/* A command may answer Ctrl-C with any status, so only a crash tells more than the interruption. */
static char *describe_ending(struct launch *launch)
{
    const bool has_ended = launch_poll(launch);
    if (has_ended && WIFSIGNALED(launch->wait_status))
        return provenance_describe_status(launch->wait_status);
    if (signals_end_requested())
        return string_copy(ENDING_INTERRUPTED);
    return has_ended ? string_format("exit %d", launch->exit_status) : string_copy(ENDING_RUNNING);
}

void provenance_record_ending(struct profile *profile, struct launch *launch)
{
    if (!launch || !launch->is_released)
        return;
    if (launch->delay_ns)
        profile_set_property(profile, PROPERTY_DELAY_NS, "%" PRIu64, launch->delay_ns);
    AUTO_FREE char *text = describe_ending(launch);
    profile_add_ending(profile, text);
    const struct ending ending = profile_ending(profile);
    AUTO_FREE char *words = ending_in_words(ending);
    if (ending.kind >= ENDING_IS_INTERRUPTION)
        profile_warn(profile, "The command %s, so it may have done only a part of its work.",
                     words);
}

static void add_to_property(struct profile *profile, const char *key, uint64_t amount)
{
    profile_set_property(profile, key, "%" PRIu64, profile_property_number(profile, key) + amount);
}

static void record_books(struct profile *profile, const struct source_books *books,
                         uint64_t interval_ns)
{
    add_to_property(profile, PROPERTY_RUNNING_NS, books->running_ns);
    add_to_property(profile, PROPERTY_KERNEL_CPU_NS, books->kernel_cpu_ns);
    add_to_property(profile, PROPERTY_COUNTED_NS, books->counted_ns);
    add_to_property(profile, PROPERTY_HELD_NS, books->held_ns);
    add_to_property(profile, PROPERTY_LIFETIMES_NS, books->lifetimes_ns);
    add_to_property(profile, PROPERTY_RUNNING_STACKS, books->running_stacks);
    if (books->unseen_starts_ns)
        add_to_property(profile, PROPERTY_UNSEEN_STARTS_NS, books->unseen_starts_ns);
    if (books->estimated_ns >= interval_ns)
        add_to_property(profile, PROPERTY_ESTIMATED, books->estimated_ns / interval_ns);
}

void provenance_record_source(struct profile *profile, const struct source_result *result)
{
    profile->duration_ns += (int64_t)result->elapsed_ns;
    profile_set_property(profile, PROPERTY_SOURCE, "%s", result->name);
    if (*result->note)
        profile_set_property(profile, PROPERTY_SOURCE_NOTE, "%s", result->note);
    if (*result->limit)
        profile_warn(profile, "%s", result->limit);
    if (result->is_skewed)
        profile_warn(
            profile,
            "System calls, above all those that wait, may have too much of the running "
            "time: the threads run very briefly, and profkit could not share a CPU with "
            "them. Give it their CPUs and priority, or let perf sample the kernel, as root.");
    if (result->naps >= NAPS_WORTH_A_WARNING)
        profile_warn(profile, "Threads that call nanosleep wake very often. If they sleep for less "
                              "than 0.25 ms, then without perf those sleeps are often missed, and "
                              "their time goes to longer waits.");
    if (result->has_dear_switches)
        profile_warn(profile,
                     "The threads switch very often, and perf makes each switch dearer. Calls that "
                     "wait may therefore have some 10 points too much of the running time. "
                     "--source ptrace leaves the switches alone.");
    if (result->has_fleeting_holders)
        profile_warn(
            profile,
            "Locks often changed hands before their holders could be seen. Code that holds one for "
            "under some 0.2 ms may therefore have too small a share among the holders.");
    add_to_property(profile, PROPERTY_STOPS, result->stops);
    if (result->lost_records)
        add_to_property(profile, PROPERTY_LOST_PREFIX "dropped by the kernel",
                        result->lost_records);
    if (result->has_books)
        record_books(profile, &result->books, result->interval_ns);
    if (result->calls_cut_short)
        profile_warn(profile,
                     "A stop made %" PRIu64 " system call%s return early, as Ctrl-Z can; "
                     "--no-stop avoids that.",
                     result->calls_cut_short, text_plural(result->calls_cut_short));
}
