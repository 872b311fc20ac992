#include "report/heap/limits.h"

#include "base/text.h"
#include "profile/heap/heap_profile.h"
#include "profile/heap/sampling.h"
#include "profile/heap_keys.h"
#include "report/format.h"
#include "report/heap/wording.h"

void heap_add_caveats(struct facts *facts, const struct profile *profile)
{
    if (heap_profile_began_unseen(profile))
        vector_push(facts, {"Not seen",
                            string_copy("blocks from before the attach; code that replaces such "
                                        "blocks may seem to grow"),
                            true});
    size_t unwatched = 0;
    const char *name = "";
    vector_for_each (process, &profile->heap.processes)
        if (!*process->allocator && !text_equal(process->ending, ENDING_EXEC) && !unwatched++)
            name = process->name;
    if (!unwatched)
        return;
    AUTO_FREE char *others = string_format(" and of %zu more", unwatched - 1);
    vector_push(facts, {"Not seen",
                        string_format("the heap of the process %s%s, which could not be watched",
                                      name, unwatched > 1 ? others : ""),
                        true});
}

void heap_add_limits(struct facts *facts, const struct profile *profile)
{
    if (profile->period > 1)
        vector_push(
            facts,
            {"Estimates", string_format("± holds 19 times out of 20. A site of under %s may be "
                                        "missed; a smaller --every sees more.",
                                        format_value(3 * (double)profile->period, "bytes").text)});
    vector_push(facts, {"Pools", string_copy("A program's own pool counts whole, for the line that "
                                             "grew it. What is inside is not seen.")});
}

char *heap_describe_error(const struct profile *profile, size_t column)
{
    struct heap_sampling sampling;
    if (!heap_sampling_init(&sampling, profile, column) || !sampling.is_own)
        return NULL;
    struct heap_estimate sum = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct heap_estimate estimate = heap_sampling_estimate(&sampling, i);
        sum.sample_count += estimate.sample_count;
        sum.variance += estimate.variance;
    }
    if (sum.variance <= 0)
        return NULL;
    const struct profile_value_type type = profile->value_types.items[column];
    AUTO_FREE char *error = string_format(
        "±%s in the total, which rests on about %.0f samples",
        format_value(round(heap_margin(sum.variance)), type.unit).text, sum.sample_count);
    return text_equal(type.name, VALUE_PEAK_SPACE)
               ? heap_wording_with_bias(error, heap_peak_bias_of_profile(profile))
               : TAKE(error);
}
