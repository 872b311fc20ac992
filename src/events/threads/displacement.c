#include "events/threads/displacement.h"

#include "base/file.h"
#include "events/threads/inspect.h"

#include <sys/resource.h>

enum {
    SWEEPS_ON_ONE_CPU = 8,
    SWEEPS_OF_CHASING = 64,
    SWEEPS_BEFORE_LEAVING = 64,
    SWEEPS_BEFORE_RETRYING = 256,
    MOST_DOUBLINGS = 4, /* of that, one for each failure in a row */
    SWEEPS_OF_SUCCESS = 256,
    NICE_0 = 20,
    TOLERATED_NICE = 5, /* beside a thread that is so much ahead, profkit still gets a quarter */
    HITS_FADING = 128,
    SPARE_HITS = 6,  /* that chance may withhold */
    MOST_DUE = 8,    /* in one sweep; a running thread's time lags by a few ticks */
    TEXT_SIZE = 256, /* the first lines are enough */
};

static const uint64_t LONGEST_PROMPT_WAIT_NS = 2 * NS_PER_US;
static const double LEAST_FOUND_PART = 0.25;

static bool read_own(int fd, char text[TEXT_SIZE])
{
    const ssize_t size = pread(fd, text, TEXT_SIZE - 1, 0);
    text[MAX(size, 0)] = '\0';
    return size > 0;
}

static struct proc_schedule own_schedule(const struct displacement *displacement)
{
    char text[TEXT_SIZE];
    struct proc_schedule schedule = {0};
    if (read_own(displacement->schedule_fd, text))
        proc_parse_schedule(text, &schedule);
    return schedule;
}

static uint64_t own_switch_time(const struct displacement *displacement)
{
    char text[TEXT_SIZE];
    return read_own(displacement->sched_fd, text) ? proc_parse_switch_time(text) : 0;
}

void displacement_init(struct displacement *displacement, bool is_wanted, struct rescue *rescue)
{
    *displacement = (struct displacement){
        .sched_fd = proc_open_thread(gettid(), "sched"),
        .schedule_fd = proc_open_thread(gettid(), "schedstat"),
        .cpu = -1,
        .priority = MAX(NICE_0 + getpriority(PRIO_PROCESS, 0) - TOLERATED_NICE, 0),
        .rescue = rescue};
    displacement->is_possible =
        is_wanted && sched_getscheduler(0) == SCHED_OTHER && own_switch_time(displacement) &&
        own_schedule(displacement).runs &&
        sched_getaffinity(0, sizeof displacement->allowed, &displacement->allowed) == 0;
}

void displacement_before_sleep(struct displacement *displacement, uint64_t until_ns)
{
    rescue_expect(displacement->rescue, displacement->cpu >= 0 ? until_ns : 0);
    displacement->switch_ns = 0;
    if (displacement->cpu >= 0)
        displacement->before = own_schedule(displacement);
}

static bool was_prompt(const struct displacement *displacement)
{
    return displacement->switch_ns && displacement->waited_ns <= LONGEST_PROMPT_WAIT_NS;
}

void displacement_after_sleep(struct displacement *displacement, uint64_t woke_ns,
                              bool has_timed_out)
{
    if (displacement->cpu < 0)
        return;
    rescue_expect(displacement->rescue, woke_ns);
    if (!has_timed_out)
        return;
    const uint64_t switch_ns = own_switch_time(displacement);
    const struct proc_schedule now = own_schedule(displacement);
    if (now.runs != displacement->before.runs + 1)
        return;
    displacement->waited_ns = time_between(displacement->before.waiting_ns, now.waiting_ns);
    displacement->switch_ns = switch_ns;
}

bool displacement_works(const struct displacement *displacement)
{
    return displacement->cpu >= 0;
}

/* A lone thread is followed at odd sweeps, since it is not seen from another CPU. While it keeps
 * moving, only even sweeps look: to look whenever profkit has caught up would favour what the
 * thread does first after a sleep. */
static bool is_chasing(const struct displacement *displacement, uint64_t sweep)
{
    return sweep < displacement->chase_until && sweep % 2;
}

bool displacement_is_behind_one(const struct displacement *displacement,
                                const struct sampler *sampler)
{
    return displacement_works(displacement) && sampler->active.count == 1;
}

bool displacement_hit(const struct displacement *displacement, struct sampler *sampler,
                      struct watch *watch)
{
    return was_prompt(displacement) && !is_chasing(displacement, sampler->sweeps) &&
           inspect_switch_time(sampler, watch) == displacement->switch_ns;
}

bool displacement_was_kept_out(const struct displacement *displacement, struct sampler *sampler,
                               struct watch *watch)
{
    return !was_prompt(displacement) && displacement_is_behind_one(displacement, sampler) &&
           inspect_phase(sampler, watch) == PHASE_PREEMPTED &&
           inspect_cpu(sampler, watch, displacement->priority) == displacement->cpu;
}

static void move_to(struct displacement *displacement, int cpu)
{
    if (cpu == displacement->cpu)
        return;
    if (displacement->cpu < 0)
        displacement->trial = (struct displacement_trial){0};
    cpu_set_t one;
    CPU_ZERO(&one);
    if (cpu >= 0)
        CPU_SET((size_t)cpu, &one);
    rescue_expect(displacement->rescue, cpu >= 0 ? clock_now_ns() : 0);
    const bool has_moved =
        sched_setaffinity(0, sizeof one, cpu >= 0 ? &one : &displacement->allowed) == 0;
    displacement->cpu = has_moved ? cpu : -1;
}

void displacement_deinit(struct displacement *displacement)
{
    /* This thread's end lets the last tracees go, and nobody would rescue it by then. */
    move_to(displacement, -1);
    file_close(&displacement->sched_fd);
    file_close(&displacement->schedule_fd);
}

void displacement_note(struct displacement *displacement, bool has_hit, uint64_t ran_ns,
                       uint64_t gap_ns)
{
    struct displacement_trial *const trial = &displacement->trial;
    const double due = (double)ran_ns / (double)gap_ns;
    trial->sweeps++;
    trial->due += MIN(due, MOST_DUE) - trial->due / HITS_FADING;
    trial->hits += has_hit - trial->hits / HITS_FADING;
    if (trial->sweeps > SWEEPS_OF_SUCCESS)
        displacement->failures = 0;
}

/* Either this scheduler lets a running thread finish its turn, or the target moves to an idle CPU
 * after each stop. In both cases the few hits would be no fair sample. */
static bool has_failed(const struct displacement_trial *trial)
{
    return trial->hits + SPARE_HITS < MIN(trial->due, HITS_FADING) * LEAST_FOUND_PART;
}

void displacement_follow(struct displacement *displacement, struct sampler *sampler,
                         struct watch *watch)
{
    const uint64_t sweep = sampler->sweeps;
    const bool has_starved = atomic_exchange(&displacement->rescue->has_happened, false);
    if (has_starved || (displacement_works(displacement) && has_failed(&displacement->trial))) {
        move_to(displacement, -1);
        displacement->next_move =
            sweep + ((uint64_t)SWEEPS_BEFORE_RETRYING << displacement->failures);
        displacement->failures = MIN(displacement->failures + 1, MOST_DOUBLINGS);
    } else if (!displacement->is_possible || sweep < displacement->next_move ||
               (displacement_is_behind_one(displacement, sampler) && sweep % 2 == 0)) {
        return;
    } else if (watch) {
        const int cpu = inspect_cpu(sampler, watch, displacement->priority);
        if (displacement_is_behind_one(displacement, sampler) && cpu != displacement->cpu)
            displacement->chase_until = sweep + SWEEPS_OF_CHASING;
        move_to(displacement,
                cpu >= 0 && CPU_ISSET((size_t)cpu, &displacement->allowed) ? cpu : -1);
        displacement->next_move =
            sweep + (displacement_is_behind_one(displacement, sampler) ? 1 : SWEEPS_ON_ONE_CPU);
    } else if (sweep >= displacement->next_move + SWEEPS_BEFORE_LEAVING) {
        move_to(displacement, -1);
    }
}
