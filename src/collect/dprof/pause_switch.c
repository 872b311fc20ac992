#include "collect/dprof/pause_switch.h"

#include "base/clock.h"
#include "image/range_index.h"

enum { ECHO_NS = 30 * NS_PER_MS };

bool pause_switch_throw(struct pause_switch *pause, enum signal_receiver receiver, uint64_t now_ns)
{
    pthread_mutex_lock(&pause->lock);
    const bool is_echo = pause->expects_echo && receiver != pause->last_receiver &&
                         now_ns - vector_last(&pause->times_ns) < ECHO_NS;
    pause->expects_echo = !is_echo;
    pause->last_receiver = receiver;
    if (!is_echo)
        vector_push(&pause->times_ns, now_ns);
    pthread_mutex_unlock(&pause->lock);
    return !is_echo;
}

bool pause_switch_is_on(struct pause_switch *pause, uint64_t time_ns)
{
    pthread_mutex_lock(&pause->lock);
    const bool is_on = vector_address_rank(&pause->times_ns, time_ns) % 2;
    pthread_mutex_unlock(&pause->lock);
    return is_on;
}
