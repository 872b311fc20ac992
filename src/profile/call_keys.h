/* The names in a profile of probed calls. They are part of the saved format.
 *
 * A sample is one calling context. It has only the value types that were measured, and its times
 * are self times, so that sums over stacks are right. */
#pragma once

#include "profile/keys.h"

/* Values of PROPERTY_TOOL. */
#define TOOL_DAPPPROF "dappprof"
#define TOOL_DAPPTRACE "dapptrace"
#define TOOL_PERFCNT "perfcnt"

/* Value types, with VALUE_CPU. */
#define VALUE_CALLS "calls"     /* unit "count" */
#define VALUE_ELAPSED "elapsed" /* unit "nanoseconds" */

/* Present only if some calls are not under their callers in the tree, which then cannot give the
 * times with callees. Each function's is on the sample whose stack is that function alone. */
#define VALUE_ELAPSED_INCLUSIVE "elapsed_inclusive"
#define VALUE_CPU_INCLUSIVE "cpu_inclusive"

/* Labels. */
#define LABEL_FROM "from" /* perfcnt: the base name of the calling object */
#define LABEL_TO "to"     /* perfcnt: that of the called one */
#define LABEL_UNTIMED \
    "untimed" /* 1: these calls were counted, and their time is their caller's \
               */

#define LABEL_ESTIMATED "estimated" /* 1: under --light, only a part of these calls was timed */

/* Properties that choose the report's layout; each is 1 or absent. */
#define PROPERTY_SHOW_COUNTS "show_counts"
#define PROPERTY_SHOW_ELAPSED "show_elapsed"
#define PROPERTY_SHOW_CPU "show_cpu"
#define PROPERTY_SHOW_TOTALS "show_totals"
#define PROPERTY_SHOW_MODULES "show_modules"
#define PROPERTY_SHOW_SELF "show_self"
#define PROPERTY_BY_CALLER "by_caller"

/* Where the latency table stands. A reader that has no latency shows the classic tables. */
#define PROPERTY_SHOW_LATENCY "show_latency"
#define LATENCY_ALONE "alone"
#define LATENCY_BESIDE "beside"

/* 1 if a function's calls of itself have a context of their own, below that of the first call. */
#define PROPERTY_RECURSION_APART "recursion_apart"

/* How many functions (for perfcnt, call sites) got which probe. */
#define PROPERTY_PROBES_TIMED "probes.timed"
#define PROPERTY_PROBES_COUNTED "probes.counted"
#define PROPERTY_PROBES_SKIPPED "probes.skipped"
/* + a cause in words = how many of those that are not timed it accounts for */
#define PROPERTY_PROBES_CAUSE_PREFIX "probes.because."

/* Repeats, if asked for: "NAME (in MODULE): what it lacks, and why". */
#define PROPERTY_PROBES_DETAIL "probes.detail"

/* Repeats: a binding whose address the code takes, so that it may have calls that are not counted.
 */
#define PROPERTY_PROBES_ADDRESS_TAKEN "probes.address_taken"

/* Of a trace: the calls that got lines, those that were dropped instead, and any --min. */
#define PROPERTY_TRACED_CALLS "trace.calls"
#define PROPERTY_DROPPED_CALLS "trace.dropped"
#define PROPERTY_SHORTEST_TRACED_NS "trace.min_ns"

/* In the timeline of a trace, one or more callers that were dropped. */
#define MARKER_DROPPED_CALLERS "[dropped callers]"

/* The caller of the calls whose own context found no room in the tree. */
#define MARKER_OTHER_CALLERS "[other callers]"
