#include "collect/sample/tally.h"

#include "base/clock.h"
#include "profile/keys.h"
#include "profile/wait_keys.h"

#include <inttypes.h>

/* A thread's distinct waits. Beyond the first number only long ones and those for locks are told
 * apart, and beyond the second only those that may be part of a deadlock. */
enum { MOST_SLIGHT_WAITS = 64, MOST_WAITS = 512, LONG_WAIT_PERIODS = 10 };

static const uint64_t ALWAYS_NAMED_NS = 50 * NS_PER_MS;

struct tallied_activity {
    struct activity activity; /* its token means nothing */
    uint64_t held;
    uint32_t context;
};

/* A thread's `data`. */
struct tally {
    VECTOR(struct tallied_activity) activities;
    struct map times_ns; /* by the activity's index and the stack */
};

void tallies_init(struct tallies *tallies, struct wait_objects *objects)
{
    *tallies = (struct tallies){objects->recorder, objects};
    for (size_t state = 0; state < THREAD_STATE_COUNT; state++)
        tallies->carry_ns[state] = (uint64_t)objects->recorder->profile->period / 2;
}

void tallies_deinit(struct tallies *tallies)
{
    vector_deinit(&tallies->late_labels);
    vector_deinit(&tallies->late_samples);
    map_deinit(&tallies->task_names);
}

uint32_t tallies_marker(struct tallies *tallies, const char *marker)
{
    struct profile *const profile = tallies->recorder->profile;
    return profile_intern_stack(profile, 0, profile_intern_marker(profile, marker));
}

static size_t most_waits(const struct tallies *tallies, const struct stretch *stretch)
{
    const struct wait_object *const object =
        &tallies->objects->list.items[stretch->activity.object];
    if (stretch->length_ns >= ALWAYS_NAMED_NS && stretch->activity.object)
        return SIZE_MAX;
    const bool is_long =
        stretch->length_ns >= LONG_WAIT_PERIODS * (uint64_t)tallies->recorder->profile->period;
    return is_long || wait_kind_is_lock(object->kind ?: "") ? MOST_WAITS : MOST_SLIGHT_WAITS;
}

static uint32_t activity_index(struct tallies *tallies, struct thread *thread,
                               struct tallied_activity wanted, size_t most)
{
    struct tally *const tally = thread->data;
    struct activity *const activity = &wanted.activity;
    for (uint32_t i = 0; i < tally->activities.count; i++) {
        const struct tallied_activity *const known = &tally->activities.items[i];
        if (known->activity.state == activity->state && known->activity.futex == activity->futex &&
            known->activity.syscall == activity->syscall &&
            known->activity.object == activity->object && known->held == wanted.held)
            return i;
    }
    if ((activity->futex || activity->object) && tally->activities.count >= most) {
        if (most == MOST_WAITS && activity->object)
            profile_warn(
                tallies->recorder->profile,
                "A thread waited for hundreds of different things. Its later waits have no "
                "names or holders unless they were long; a shorter run has them.");
        activity->futex = activity->object = 0;
        return activity_index(tallies, thread, wanted, most);
    }
    wanted.context = recorder_add_context(tallies->recorder,
                                          identities_place(tallies->objects->identities, thread),
                                          activity->state, wanted.held);
    vector_push(&tally->activities, wanted);
    return (uint32_t)tally->activities.count - 1;
}

static const char *marker_for(const struct activity *activity)
{
    if (activity->is_exit)
        return MARKER_EXIT;
    return activity->state == THREAD_IN_KERNEL ? MARKER_KERNEL_UNKNOWN : MARKER_STACK_UNKNOWN;
}

void tallies_count(struct tallies *tallies, struct thread *thread, const struct stretch *stretch,
                   uint64_t held)
{
    if (!thread->data)
        thread->data = memory_zeroed(1, sizeof(struct tally));
    struct tally *const tally = thread->data;
    const struct activity *const activity = &stretch->activity;
    const uint32_t index = activity_index(
        tallies, thread, (struct tallied_activity){*activity, held}, most_waits(tallies, stretch));
    const uint32_t stack = activity->token ?: tallies_marker(tallies, marker_for(activity));
    recorder_add(tallies->recorder, tally->activities.items[index].context, stack, stretch->extent,
                 stretch->length_ns);
    if (!held)
        map_insert(&tally->times_ns, map_pair(index, stack))->value += stretch->length_ns;
}

static uint32_t labels_of(struct tallies *tallies, const struct thread *thread,
                          const struct tallied_activity *tallied)
{
    static const char *const states[THREAD_STATE_COUNT] = {STATE_RUNNING, STATE_KERNEL,
                                                           STATE_RUNNABLE, STATE_BLOCKED};
    const struct activity activity = tallied->activity;
    const struct identity identity = identities_of(tallies->objects->identities, thread);
    char number[32];
    snprintf(number, sizeof number, "syscall %" PRId64, activity.syscall);
    struct profile_label labels[8] = {
        {LABEL_PID, NULL, identity.pid},           {LABEL_TID, NULL, identity.tid},
        {LABEL_THREAD, thread_shown_name(thread)}, {LABEL_PROCESS, thread->process->name},
        {LABEL_STATE, states[activity.state]},
    };
    size_t count = 5;
    if (activity.syscall >= 0)
        labels[count++] =
            (struct profile_label){LABEL_SYSCALL, syscall_name(activity.syscall) ?: number};
    if (activity.syscall >= 0 && activity.futex)
        labels[count++] = (struct profile_label){LABEL_FUTEX, NULL, (int64_t)activity.futex};
    if (tallied->held)
        labels[count++] = (struct profile_label){LABEL_HOLDS, NULL, (int64_t)tallied->held};
    return profile_intern_labels(tallies->recorder->profile, labels, count);
}

static void add_sample(struct tallies *tallies, struct late_sample sample)
{
    struct profile *const profile = tallies->recorder->profile;
    int64_t *const values = profile_intern_sample(profile, sample.stack,
                                                  tallies->recorder->labels.items[sample.context]);
    values[0] += (int64_t)sample.count;
    values[1] += (int64_t)sample.count * profile->period;
}

void tallies_end_thread(struct tallies *tallies, struct thread *thread)
{
    struct profile *const profile = tallies->recorder->profile;
    const struct identity identity = identities_of(tallies->objects->identities, thread);
    map_insert(&tallies->task_names, (uint32_t)identity.tid)->pointer =
        (void *)profile_string(profile, thread_shown_name(thread));
    AUTO_FREE struct tally *tally = TAKE(thread->data);
    if (!tally)
        return;
    vector_for_each (tallied, &tally->activities) {
        const uint32_t labels = labels_of(tallies, thread, tallied);
        tallies->recorder->labels.items[tallied->context] = labels;
        if (tallied->activity.object)
            vector_push(&tallies->late_labels,
                        {tallied->context, labels, tallied->activity.object});
    }
    map_for_each (entry, &tally->times_ns) {
        const struct tallied_activity *const tallied = &tally->activities.items[entry->key >> 32];
        const enum thread_state state = tallied->activity.state;
        const struct late_sample sample = {
            tallied->context, (uint32_t)entry->key,
            samples_in(entry->value, (uint64_t)profile->period, &tallies->carry_ns[state])};
        tallies->running_samples += state < THREAD_RUNNABLE ? sample.count : 0;
        if (sample.count && tallied->activity.object)
            vector_push(&tallies->late_samples, sample);
        else if (sample.count)
            add_sample(tallies, sample);
    }
    vector_deinit(&tally->activities);
    map_deinit(&tally->times_ns);
}

void tallies_finish(struct tallies *tallies)
{
    struct profile *const profile = tallies->recorder->profile;
    AUTO_VECTOR(struct profile_label) labels = {0};
    vector_for_each (late, &tallies->late_labels) {
        const struct wait_object *const object = &tallies->objects->list.items[late->object];
        labels.count = 0;
        vector_for_each (label, &profile->label_sets.items[late->labels])
            vector_push(&labels, *label);
        vector_push(&labels, {LABEL_WAIT, object->kind});
        vector_push(&labels, {LABEL_WAIT_FOR, object->name});
        vector_push(&labels, {LABEL_WAIT_ID, NULL, (int64_t)object->id});
        tallies->recorder->labels.items[late->context] =
            profile_intern_labels(profile, labels.items, labels.count);
    }
    vector_for_each (sample, &tallies->late_samples)
        add_sample(tallies, *sample);
}
