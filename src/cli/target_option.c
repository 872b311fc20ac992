#include "cli/target_option.h"

#include "base/clock.h"
#include "target/signals.h"

#include <poll.h>

struct error *target_option_delay(const struct target_settings *settings, struct launch *launch)
{
    if (!settings->delay_ns)
        return NULL;
    if (launch) {
        launch->is_delayed = true;
        launch_release(launch);
        TRY(launch_confirm(launch));
    }
    const uint64_t end_ns = clock_now_ns() + settings->delay_ns;
    struct pollfd signals = {.fd = signals_hold(), .events = POLLIN};
    for (uint64_t left_ns = settings->delay_ns; left_ns;
         left_ns = time_between(clock_now_ns(), end_ns)) {
        const struct timespec left = clock_timespec(left_ns);
        ppoll(&signals, 1, &left, NULL);
        if (signals_poll()) {
            if (launch)
                launch_wait(launch);
            return error_new("interrupted during the delay, so nothing was profiled");
        }
        if (launch && launch_poll(launch))
            return error_remedy(error_new("the command ended during the delay, with status %d, so "
                                          "nothing was profiled",
                                          launch->exit_status),
                                "Give a shorter --delay.");
    }
    return NULL;
}
