#include "events/threads/dormancy.h"

#include "events/threads/inspect.h"
#include "events/threads/polled_time.h"
#include "target/cpu_time.h"

enum {
    FEW_THREADS = 16,       /* so many are looked at even if they have slept for long */
    CHECK_PAUSE_FACTOR = 8, /* checks of the dormant take at most this part of the time */
    DORMANCY_GROWTH = 4,    /* a thread that woke after a long sleep is watched through the next */
};

static const uint64_t DORMANT_AFTER_NS = 100 * NS_PER_MS;

bool dormancy_begin(struct dormancy *dormancy, struct sampler *sampler, struct watch *watch,
                    uint64_t now_ns)
{
    const struct polled_state *const polled = &watch->polled;
    if (watch->thread->process->threads.count <= FEW_THREADS || !polled->schedule.runs ||
        !polled->is_in_wait || watch->stop.is_pending ||
        now_ns <= polled->ran_ns + MAX(polled->dormant_after_ns, DORMANT_AFTER_NS))
        return false;
    sampler_set_active(sampler, watch, false);
    inspect_close_files(sampler, watch);
    dormancy->dormant_running_ns += polled->schedule.running_ns;
    dormancy->dormant++;
    return true;
}

void dormancy_end(struct dormancy *dormancy, struct sampler *sampler, struct watch *watch)
{
    struct polled_state *const polled = &watch->polled;
    sampler_set_active(sampler, watch, true);
    polled_confirm_wait(watch, dormancy->confirmed_ns);
    polled->visited_ns = sampler->swept_ns;
    polled->dormant_after_ns =
        DORMANCY_GROWTH * time_between(polled->ran_ns, dormancy->confirmed_ns);
    dormancy->dormant_running_ns -= polled->schedule.running_ns;
    dormancy->dormant--;
}

static uint64_t unexplained_time(const struct dormancy *dormancy, struct sampler *sampler,
                                 const struct process *process)
{
    uint64_t time_ns = cpu_time_of_process(process->pid);
    struct proc_schedule schedule;
    vector_for_each (watch, &sampler->active)
        if ((*watch)->thread->process == process && inspect_schedule(sampler, *watch, &schedule))
            time_ns -= schedule.running_ns;
    return time_ns - dormancy->dormant_running_ns;
}

static void check_dormant(struct dormancy *dormancy, struct sampler *sampler,
                          struct process *process)
{
    vector_for_each (thread, &process->threads) {
        struct watch *const watch = (*thread)->source_data;
        struct proc_schedule schedule;
        if (!watch->active_index && (!inspect_schedule(sampler, watch, &schedule) ||
                                     schedule.runs != watch->polled.schedule.runs))
            dormancy_end(dormancy, sampler, watch);
    }
}

void dormancy_check(struct dormancy *dormancy, struct sampler *sampler, struct process *process,
                    uint64_t now_ns)
{
    if (now_ns < dormancy->no_check_until_ns)
        return;
    /* A running thread's time may move on between the readings, so a mismatch is tried again. */
    uint64_t unexplained_ns = unexplained_time(dormancy, sampler, process);
    if (unexplained_ns != dormancy->unexplained_ns)
        unexplained_ns = unexplained_time(dormancy, sampler, process);
    if (unexplained_ns != dormancy->unexplained_ns) {
        const size_t dormant_before = dormancy->dormant;
        check_dormant(dormancy, sampler, process);
        if (dormancy->dormant == dormant_before)
            dormancy->unexplained_ns = unexplained_ns;
        dormancy->no_check_until_ns = now_ns + (clock_now_ns() - now_ns) * CHECK_PAUSE_FACTOR;
    }
    dormancy->confirmed_ns = now_ns;
}
