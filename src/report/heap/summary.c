#include "report/heap/summary.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "profile/heap/course.h"
#include "profile/heap/peak_bias.h"
#include "profile/heap/sampling.h"
#include "profile/heap_keys.h"
#include "profile/sample_filter.h"
#include "report/heap/processes.h"
#include "report/heap/wording.h"
#include "report/timeline/wording.h"

#include <inttypes.h>

enum { NAME_WIDTH = 48, SITES_TRIED = 100 };

/* A smaller gap between the heap and resident memory is not worth a remark. */
static const double LEAST_GAP_BYTES = 16 << 20, LEAST_GAP_SHARE = 0.25;

/* An exact size is also given to the byte. */
static char *describe_size(const struct heap_sites *sites, enum heap_metric metric)
{
    AUTO_FREE char *estimate = heap_wording_estimate(&sites->total, metric);
    const int64_t bytes = sites->total.values[metric];
    if (sites->profile->period > 1 || bytes < 1024)
        return TAKE(estimate);
    return string_format("%s (%" PRId64 " bytes)", estimate, bytes);
}

static char *describe_blocks(const struct heap_sites *sites, enum heap_metric space,
                             enum heap_metric objects)
{
    const struct heap_sum *const total = &sites->total;
    const int64_t count = total->values[objects];
    if (!count && !total->values[space])
        return string_copy(heap_wording_nothing(sites->profile));
    AUTO_FREE char *size = describe_size(sites, space);
    return string_format("%s in %s%" PRId64 " block%s", size,
                         total->variances[objects] >= 0.25 ? "about " : "", count,
                         text_plural((size_t)count));
}

static size_t count_holders(const struct heap_sites *sites)
{
    AUTO_FREE struct heap_sum *sums = heap_process_sums(sites);
    size_t count = 0;
    for (size_t i = 0; i < sites->profile->heap.processes.count; i++)
        count += sums[i].values[HEAP_INUSE_SPACE] != 0;
    return count;
}

static char *describe_held(const struct heap_sites *sites)
{
    AUTO_FREE char *blocks = describe_blocks(sites, HEAP_INUSE_SPACE, HEAP_INUSE_OBJECTS);
    const size_t holders = count_holders(sites);
    return holders > 1 ? string_format("%s, by %zu processes, each at its own end", blocks, holders)
                       : TAKE(blocks);
}

static char *describe_highest_estimate(const struct heap_sites *sites)
{
    const struct profile *const profile = sites->profile;
    if (!sites->total.values[HEAP_PEAK_SPACE] && profile->period > 1)
        return string_copy(heap_wording_nothing(profile));
    AUTO_FREE char *size = describe_size(sites, HEAP_PEAK_SPACE);
    if (profile_runs(profile) > 1)
        return string_format("%s, the sum of the runs' peaks", size);
    if (!profile_property(profile, PROPERTY_PEAK_NS) || !sites->total.values[HEAP_PEAK_SPACE])
        return TAKE(size);
    return string_format("%s, at %s", size,
                         wording_moment(profile_property_number(profile, PROPERTY_PEAK_NS)).text);
}

static char *describe_peak(const struct heap_sites *sites)
{
    AUTO_FREE char *estimate = describe_highest_estimate(sites);
    return heap_wording_with_bias(estimate, heap_peak_bias(sites));
}

static char *describe_churn(const struct heap_sites *sites)
{
    AUTO_FREE char *blocks = describe_blocks(sites, HEAP_ALLOC_SPACE, HEAP_ALLOC_OBJECTS);
    const double bytes = (double)sites->total.values[HEAP_ALLOC_SPACE];
    const double seconds = (double)sites->profile->duration_ns / NS_PER_SECOND;
    if (bytes <= 0 || seconds <= 0)
        return TAKE(blocks);
    return string_format("%s, or %s a second", blocks, heap_wording_bytes(bytes / seconds).text);
}

void heap_add_totals(struct facts *facts, const struct heap_sites *sites)
{
    vector_push(facts, {"Still allocated", describe_held(sites)});
    vector_push(facts, {"At the peak", describe_peak(sites)});
    vector_push(facts, {"In all", describe_churn(sites)});
}

/* Of those whose resident memory is known, the one with the largest heap; or NULL. */
static const struct heap_process *find_largest(const struct heap_history *history)
{
    const struct heap_process *largest = NULL;
    vector_for_each (process, &history->processes)
        if (process->last_resident.total &&
            (!largest || process->peak_bytes >= largest->peak_bytes))
            largest = process;
    return largest;
}

static char *describe_resident(const struct heap_process *process, bool is_one_of_several)
{
    const struct heap_resident last = process->last_resident;
    AUTO_FREE char *who = string_format("%s (%" PRId64 "): ", process->name, process->pid);
    AUTO_FREE char *first = string_format(
        "; %s at the start", heap_wording_bytes((double)process->first_resident.total).text);
    AUTO_FREE char *peak =
        string_format("; at most %s", heap_wording_bytes((double)process->peak_resident).text);
    return string_format("%s%s at the end, %s of it anonymous%s%s", is_one_of_several ? who : "",
                         heap_wording_bytes((double)last.total).text,
                         heap_wording_bytes((double)last.anonymous).text,
                         process->has_earlier_blocks && process->first_resident.total ? first : "",
                         (double)process->peak_resident > 1.05 * (double)last.total ? peak : "");
}

/* What the live blocks and mappings leave unexplained, or the other way round; NULL if little. */
static char *describe_gap(const struct heap_process *process, const struct heap_sum *sum,
                          double every)
{
    const double anonymous = (double)process->last_resident.anonymous;
    const double earlier =
        process->has_earlier_blocks ? (double)process->first_resident.anonymous : 0;
    const double held = (double)sum->values[HEAP_INUSE_SPACE];
    /* Blocks that no sample has hit are in no margin. */
    const double least = heap_margin(sum->variances[HEAP_INUSE_SPACE]) + 3 * every +
                         fmax(LEAST_GAP_BYTES, LEAST_GAP_SHARE * (anonymous - earlier));
    const double gap = anonymous - earlier - held - (double)sum->values[HEAP_MMAP_INUSE_SPACE];
    if (!*process->allocator || (process->has_earlier_blocks && !process->first_resident.total))
        return NULL;
    if (gap > least)
        return string_format("%s of %s is in no live block: freed memory that the allocator "
                             "keeps, its overhead, stacks or static data",
                             heap_wording_bytes(gap).text,
                             earlier > 0 ? "its growth" : "anonymous memory");
    if (held - anonymous > least)
        return string_format("%s of the heap is not resident: never written, or swapped out",
                             heap_wording_bytes(held - anonymous).text);
    return NULL;
}

void heap_add_other_memory(struct facts *facts, const struct heap_sites *sites)
{
    const struct profile *const profile = sites->profile;
    const struct heap_process *const process = find_largest(&profile->heap);
    if (process)
        vector_push(facts,
                    {"Resident", describe_resident(process, profile->heap.processes.count > 1)});
    if (process && !profile_property(profile, PROPERTY_FILTER) && profile_runs(profile) == 1) {
        AUTO_FREE struct heap_sum *sums = heap_process_sums(sites);
        char *const gap = describe_gap(process, &sums[process - profile->heap.processes.items],
                                       (double)profile->period);
        if (gap)
            vector_push(facts, {"Difference", gap});
    }
    const int64_t *const values = sites->total.values;
    if (values[HEAP_MMAP_ALLOC_SPACE])
        vector_push(
            facts, {"Own mmap",
                    string_format("%s still mapped, of %s in all; no part of the heap's figures",
                                  heap_wording_bytes((double)values[HEAP_MMAP_INUSE_SPACE]).text,
                                  heap_wording_bytes((double)values[HEAP_MMAP_ALLOC_SPACE]).text)});
}

char *heap_describe_growth(const struct heap_sites *sites)
{
    if (!sites->profile->heap.steps.count)
        return NULL;
    AUTO_FREE uint32_t *order = heap_sites_rank(sites, HEAP_INUSE_SPACE);
    uint32_t fastest = 0;
    size_t count = 0;
    double most = 0, sum = 0;
    for (size_t i = 0; order[i] && i < SITES_TRIED; i++) {
        struct heap_course course;
        heap_course_of(sites, order[i], &course);
        if (course.trend != HEAP_TREND_GROWING)
            continue;
        count++;
        sum += course.bytes_per_second;
        fastest = course.bytes_per_second > most ? order[i] : fastest;
        most = fmax(most, course.bytes_per_second);
    }
    if (!fastest)
        return NULL;
    AUTO_FREE char *place =
        heap_wording_place(&sites->frames, sites->list.items[fastest].place, NAME_WIDTH);
    AUTO_FREE char *others =
        string_format("; %zu more site%s by %s", count - 1, text_plural(count - 1),
                      heap_wording_bytes(sum - most).text);
    return string_format("%s, by %s a second%s", place, heap_wording_bytes(most).text,
                         count > 1 ? others : "");
}
