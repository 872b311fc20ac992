#include "cli/target_option.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/notice.h"
#include "base/number.h"
#include "cli/options.h"
#include "profile/epoch_keys.h"
#include "target/signals.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>

struct error *target_option_parse_delay(const struct option *option, const char *value,
                                        void *settings)
{
    uint64_t *const ns = (uint64_t *)((char *)settings + option->offset);
    return number_parse_time(value, NS_PER_SECOND, ns)
               ? NULL
               : options_parse_time("--delay", value, NS_PER_SECOND, ns);
}

static struct error *ended_too_soon(pid_t pid, const struct launch *launch)
{
    return error_remedy(launch ? error_new("the command ended during the delay, with status %d, so "
                                           "it was not profiled",
                                           launch->exit_status)
                               : error_new("process %d ended during the delay", pid),
                        "Give a shorter --delay.");
}

struct error *target_option_delay(const struct target_settings *settings, pid_t pid,
                                  struct launch *launch)
{
    if (!settings->delay_ns)
        return NULL;
    if (launch) {
        launch->delay_ns = settings->delay_ns;
        launch_release(launch);
        TRY(launch_confirm(launch));
    }
    const uint64_t end_ns = clock_now_ns() + settings->delay_ns;
    /* By the end of a long delay, the id alone might be another process's. */
    AUTO_CLOSE int process = pid && !launch ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    enum { SIGNALS, PROCESS };
    struct pollfd watched[] = {[SIGNALS] = {signals_hold(), POLLIN}, [PROCESS] = {process, POLLIN}};
    for (uint64_t left_ns = settings->delay_ns; left_ns;
         left_ns = time_between(clock_now_ns(), end_ns)) {
        const struct timespec left = clock_timespec(left_ns);
        ppoll(watched, COUNT_OF(watched), &left, NULL);
        if (signals_poll()) {
            if (launch)
                launch_wait(launch);
            return error_new("interrupted during the delay, before profiling began");
        }
        if (launch ? launch_poll(launch)
                   : watched[PROCESS].revents || (pid && kill(pid, 0) != 0 && errno == ESRCH))
            return ended_too_soon(pid, launch);
    }
    return NULL;
}

struct error *target_option_outlast(struct error *error, struct launch *launch, int *status)
{
    if (!error || !launch->delay_ns)
        return error;
    if (error->errnum == EPIPE) { /* the reader has had enough, which is no failure */
        *status = launch_wait(launch);
        return error;
    }
    *status = (int)error->kind;
    notice_error(error);
    launch_wait(launch);
    return NULL;
}

void target_option_record(const struct target_settings *settings, struct profile *profile)
{
    if (settings->no_children)
        profile_set_property(profile, PROPERTY_SCOPE, "the process without its children");
}
