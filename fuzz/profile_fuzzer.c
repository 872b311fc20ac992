/* A saved profile: whatever is accepted can be reported, merged, saved and read again. */
#include "fuzz.h"
#include "profile/heap/heap_profile.h"
#include "profile/heap/reshape.h"
#include "profile/latency/reshape.h"
#include "profile/merge.h"
#include "profile/pprof/drop_frames.h"
#include "profile/pprof/pprof.h"
#include "profile/sample_filter.h"
#include "profile/timeline/reshape.h"
#include "profile/units.h"
#include "report/heap/heap.h"
#include "report/report.h"
#include "report/tables.h"

static void report_all(const struct profile *profile)
{
    static FILE *nowhere;
    nowhere = nowhere ?: fopen("/dev/null", "w");
    report_text(profile, nowhere);
    report_top(profile, profile->default_value, REPORT_USUAL_ROWS, nowhere);
    const struct table_options table = {profile->default_value, REPORT_USUAL_ROWS, 20, true, 1};
    report_tree(profile, &table, nowhere);
    fuzz_succeeded(report_callers(profile, ".", &table, nowhere));
    report_folded(profile, profile->default_value, nowhere);
    report_json(profile, nowhere);
    report_waits(profile, REPORT_USUAL_ROWS, nowhere);
    if (!profile->timeline.resolution_ns && !profile->latency.is_measured)
        return;
    report_processes(profile, nowhere);
    report_trace(profile, nowhere);
    report_html(profile, &(struct source_access){0}, nowhere);
}

static void check_round_trip(const struct profile *profile)
{
    AUTO_FREE uint8_t *bytes = NULL;
    size_t size;
    pprof_encode(profile, &bytes, &size);
    AUTO_PROFILE struct profile *again = NULL;
    REQUIRE(fuzz_succeeded(pprof_decode(bytes, size, &again)));
    REQUIRE(again->value_types.count == profile->value_types.count);
    for (size_t column = 0; column < profile->value_types.count; column++)
        REQUIRE(profile_total(again, column) == profile_total(profile, column));
}

static void report_heap_views(const struct profile *profile)
{
    static FILE *nowhere;
    nowhere = nowhere ?: fopen("/dev/null", "w");
    report_heap(profile, nowhere);
    report_heap_processes(profile, nowhere);
    if (profile->heap.steps.count)
        report_heap_trace(profile, nowhere);
    report_html(profile, &(struct source_access){0}, nowhere);
    check_round_trip(profile);
}

static void reshape_heap(struct profile **profile)
{
    report_heap_views(*profile);
    fuzz_succeeded(profile_filter_apply(&(struct profile_filter){.ignore = "^[a-d]"}, profile));
    if ((*profile)->heap.steps.count)
        heap_cut(profile, (uint64_t)(*profile)->duration_ns / 3,
                 (uint64_t)(*profile)->duration_ns / 2);
    report_heap_views(*profile);
    heap_trim_wrappers(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_PROFILE struct profile *profile = NULL;
    if (!fuzz_succeeded(pprof_decode(data, size, &profile)))
        return 0;
    profile_drop_frames(&profile);
    if (!fuzz_succeeded(profile_convert_units(profile)))
        return 0;
    report_all(profile);
    check_round_trip(profile);
    AUTO_PROFILE struct profile *sum = profile_create();
    CLEANUP(profile_merger_cleanup) struct profile_merger *merger = profile_merger_create(sum);
    profile_copy_header(sum, profile);
    profile_merge_header(sum, profile);
    for (int i = 0; i < 2; i++)
        fuzz_succeeded(profile_merger_add(
            merger, profile, &(struct merge_options){.with_timeline = true, .with_latency = true}));
    if (profile->latency.is_measured) {
        latency_line_up(sum, profile);
        fuzz_succeeded(profile_filter_apply(&(struct profile_filter){.ignore = "^[a-m]"}, &sum));
        check_round_trip(sum);
    }
    if (heap_profile_is(profile))
        reshape_heap(&profile);
    if (!profile->timeline.resolution_ns)
        return 0;
    timeline_line_up(sum, profile);
    timeline_fit(sum);
    timeline_cut(&profile, (uint64_t)profile->period, TIMELINE_NEVER);
    timeline_turn_to_holders(&profile);
    check_round_trip(profile);
    return 0;
}
