#include "report/books.h"

#include "base/clock.h"
#include "profile/columns_and_labels.h"
#include "profile/keys.h"
#include "report/format.h"

#include <inttypes.h>
#include <math.h>

enum { TOLERATED_PERCENT = 3, TOLERATED_SAMPLES = 3 };
enum { TOLERATED_START_PART = 10, TOLERATED_START_SAMPLES = 16 };

/* The kernel gives the time of ended children in steps of 10 ms, for user code and for itself. */
static const double TOLERATED_NS = 20 * NS_PER_MS;

static double amount(const struct profile *profile, const char *key)
{
    return (double)profile_property_number(profile, key);
}

#define TIME_OF(key) format_value(amount(profile, key), UNIT_NANOSECONDS).text

static bool has_pair(const struct profile *profile, const char *ours, const char *theirs)
{
    return profile_property(profile, ours) && profile_property(profile, theirs);
}

void books_add_totals(struct facts *facts, const struct profile *profile)
{
    const char *const scope =
        profile_property(profile, PROPERTY_FROM_NS) ? "in the whole run, " : "";
    if (has_pair(profile, PROPERTY_RUNNING_NS, PROPERTY_KERNEL_CPU_NS))
        vector_push(facts, {"CPU Time", string_format("%s%s in the samples; the kernel counted %s",
                                                      scope, TIME_OF(PROPERTY_RUNNING_NS),
                                                      TIME_OF(PROPERTY_KERNEL_CPU_NS))});
    if (has_pair(profile, PROPERTY_COUNTED_NS, PROPERTY_LIFETIMES_NS))
        vector_push(facts,
                    {"Thread Time",
                     string_format("%s%s counted and %s held by profkit; the threads lived %s",
                                   scope, TIME_OF(PROPERTY_COUNTED_NS),
                                   amount(profile, PROPERTY_HELD_NS) > 0 ? TIME_OF(PROPERTY_HELD_NS)
                                                                         : "none",
                                   TIME_OF(PROPERTY_LIFETIMES_NS))});
    const double stacks = amount(profile, PROPERTY_RUNNING_STACKS);
    if (profile_stacks_per_sample(profile) < 0.5)
        vector_push(facts,
                    {"Precision",
                     string_format("running time rests on %.0f independent stack%s, so a share "
                                   "may be off by %.1f points",
                                   stacks, stacks == 1 ? "" : "s", 100 / sqrt(stacks))});
}

/* By how many percent `ours` is too high, or 0 if the two agree. */
static double disagreement(const struct profile *profile, double ours, double theirs)
{
    const double tolerated = fmax(theirs * TOLERATED_PERCENT / 100,
                                  fmax(TOLERATED_NS, TOLERATED_SAMPLES * (double)profile->period));
    return fabs(ours - theirs) > tolerated ? 100 * (ours - theirs) / (theirs > 0 ? theirs : ours)
                                           : 0;
}

static void warn_of_unseen_starts(struct facts *facts, const struct profile *profile)
{
    if (amount(profile, PROPERTY_UNSEEN_STARTS_NS) >
        fmax(amount(profile, PROPERTY_RUNNING_NS) / TOLERATED_START_PART,
             TOLERATED_START_SAMPLES * (double)profile->period))
        vector_push(
            facts,
            {"Warning",
             string_copy("The shares may be far off: many threads or processes ran for only a few "
                         "intervals, and the start of each is never sampled. Use perf, with an "
                         "interval of a tenth of such a life or less."),
             true});
}

void books_add_warnings(struct facts *facts, const struct profile *profile)
{
    warn_of_unseen_starts(facts, profile);
    const double cpu = disagreement(profile, amount(profile, PROPERTY_RUNNING_NS),
                                    amount(profile, PROPERTY_KERNEL_CPU_NS));
    if (cpu != 0 && has_pair(profile, PROPERTY_RUNNING_NS, PROPERTY_KERNEL_CPU_NS))
        vector_push(
            facts,
            {"Warning",
             string_format("The samples stand for %.1f%% %s CPU time than the kernel "
                           "counted, so the shares may be off by as much.%s",
                           fabs(cpu), cpu < 0 ? "less" : "more",
                           cpu < 0 ? " The usual causes are many short-lived threads or processes, "
                                     "and a large one that frees its memory as it ends."
                                   : ""),
             true});
    const double total = disagreement(
        profile, amount(profile, PROPERTY_COUNTED_NS) + amount(profile, PROPERTY_HELD_NS),
        amount(profile, PROPERTY_LIFETIMES_NS));
    if (total != 0 && has_pair(profile, PROPERTY_COUNTED_NS, PROPERTY_LIFETIMES_NS))
        vector_push(facts, {"Warning",
                            string_format("The counted time is %.1f%% %s than the threads' "
                                          "lifetimes, so the shares may be off by as much.",
                                          fabs(total), total < 0 ? "less" : "more"),
                            true});
}
