#include "collect/runtimes/runtime_gaps.h"

#include "base/text.h"
#include "profile/columns_and_labels.h"

/* A runtime that is starting or ending may always cost a few samples. */
enum { FEW_SAMPLES = 10 };

static const double LEAST_SHARE = 0.01;

/* In samples: [0] running, [1] waiting. */
struct weights {
    int64_t of[2];
};

void runtime_gaps_mark(struct runtime_gaps *gaps, uint32_t stack, const char *runtime,
                       enum runtime_gap kind)
{
    if (kind == GAP_NONE) {
        map_remove(&gaps->by_stack, stack);
        return;
    }
    size_t index = 0;
    while (index < gaps->runtimes.count && gaps->runtimes.items[index] != runtime)
        index++;
    if (index == gaps->runtimes.count)
        vector_push(&gaps->runtimes, runtime);
    uint64_t *const mark = &map_insert(&gaps->by_stack, stack)->value;
    if (kind >= *mark % GAP_KINDS)
        *mark = index * GAP_KINDS + kind;
}

static uint32_t without_kernel(const struct profile *profile, uint32_t stack)
{
    while (stack) {
        const struct profile_stack top = profile->stacks.items[stack];
        if (profile->mappings.items[profile->locations.items[top.location].mapping].kind !=
            MAPPING_KERNEL)
            break;
        stack = top.caller;
    }
    return stack;
}

/* One entry for each mark. The first, which is no gap, has all samples. */
static struct weights *weigh(const struct runtime_gaps *gaps, const struct profile *profile)
{
    struct weights *const weights =
        memory_zeroed(gaps->runtimes.count * GAP_KINDS + 1, sizeof *weights);
    for (size_t i = 0; gaps->by_stack.count && i < profile->samples.count; i++) {
        const struct profile_sample sample = profile->samples.items[i];
        const bool is_waiting = profile_is_waiting(profile, sample.labels);
        const int64_t count = *profile_sample_values(profile, i);
        const struct map_entry *const mark =
            map_find(&gaps->by_stack, without_kernel(profile, sample.stack));
        weights[0].of[is_waiting] += count;
        if (mark)
            weights[mark->value].of[is_waiting] += count;
    }
    return weights;
}

static bool matters(int64_t part, int64_t whole)
{
    return part && (double)part >= LEAST_SHARE * (double)whole &&
           (part >= FEW_SAMPLES || 2 * part > whole);
}

/* `amount` is the subject of the sentence. */
static char *describe(enum runtime_gap kind, const char *runtime, const char *amount,
                      const char *remedy)
{
    if (kind == GAP_NO_STOP)
        return string_format("%s has no %s frames, which can be read only while a thread is "
                             "stopped.%s",
                             amount, runtime, remedy);
    if (kind == GAP_SOME_FRAMES)
        return string_format("%s has some %s frames that failed profkit's checks, and so have no "
                             "names.",
                             amount, runtime);
    return string_format("%s has native frames alone, since its %s frames failed profkit's checks.",
                         amount, runtime);
}

void runtime_gaps_warn(const struct runtime_gaps *gaps, struct profile *profile, bool may_stop)
{
    AUTO_FREE struct weights *weights = weigh(gaps, profile);
    for (size_t mark = 1; mark < gaps->runtimes.count * GAP_KINDS; mark++) {
        for (size_t state = 0; state < COUNT_OF(weights->of); state++) {
            const int64_t part = weights[mark].of[state], whole = weights[0].of[state];
            if (!matters(part, whole))
                continue;
            AUTO_FREE char *amount =
                string_format("%.1f%% of the %s time", 100 * (double)part / (double)whole,
                              state ? "waiting" : "running");
            AUTO_FREE char *text =
                describe(mark % GAP_KINDS, gaps->runtimes.items[mark / GAP_KINDS], amount,
                         may_stop ? "" : " Leave out --no-stop to get them.");
            profile_warn(profile, "%s", text);
        }
    }
}

const char *runtime_gaps_warn_in_epoch(const struct runtime_gaps *gaps, struct profile *profile)
{
    AUTO_FREE struct weights *weights = weigh(gaps, profile);
    const char *of_stops = NULL;
    for (size_t mark = 1; mark < gaps->runtimes.count * GAP_KINDS; mark++) {
        const enum runtime_gap kind = mark % GAP_KINDS;
        const int64_t part = weights[mark].of[0];
        /* However small a part of the machine it is, all of that process's frames are missing. */
        if (kind == GAP_NO_STOP ? !part : !matters(part, weights[0].of[0]))
            continue;
        AUTO_FREE char *text =
            describe(kind, gaps->runtimes.items[mark / GAP_KINDS], "Some of the time",
                     " dcpid stops none where it has perf: use sample, or dcpid -p PID --source "
                     "ptrace.");
        profile_warn(profile, "%s", text);
        of_stops = kind == GAP_NO_STOP ? profile_string(profile, text) : of_stops;
    }
    return of_stops;
}

void runtime_gaps_deinit(struct runtime_gaps *gaps)
{
    map_deinit(&gaps->by_stack);
    vector_deinit(&gaps->runtimes);
}
