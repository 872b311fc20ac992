/* Compares two sets of profiles by function, and tells change from noise.
 *
 * Each file is a run, as is each epoch of a database. A side's value is its mean for a launch, or
 * for a second. The variance of that mean is the larger of two: what counting samples gives
 * (Poisson), and what the runs show among themselves. A change is real when Welch's t test finds
 * it, at a level that is shared out over the total and all functions above 1% (Bonferroni), so
 * that unchanged programs raise an alarm at most once in a hundred comparisons.
 *
 * Every function is compared twice, by its own value and with its callees. The gate judges one,
 * unless latency_changes.h adds a third comparison for it to judge. */
#pragma once

#include "profile/diff/latency_statistic.h"
#include "profile/function_tree.h"

#define COMPARE_FALSE_ALARM_RATE 0.01
/* The gate passes over a function with less of the total. */
#define COMPARE_LEAST_SHARE 0.01
/* Lengths differ between runs of one program, and one run a side cannot show by how much. So there
 * only a growth above this fails the gate. */
#define COMPARE_SINGLE_RUNS_PERCENT 50

enum side { SIDE_OLD, SIDE_NEW, SIDE_COUNT };

struct compare_input {
    const struct profile *profile;
    size_t column;
    enum side side;
};

/* Whether a function's latency can be compared. A side that has no figure has NAN. */
enum standing {
    STANDING_COMPARED,
    STANDING_FEW_CALLS, /* only a gross change can be real */
    STANDING_NEW,
    STANDING_GONE,
    STANDING_NO_MAXIMUM, /* since its times are estimated */
};

struct change {
    uint32_t function;             /* of the tree; 0 for the total */
    double self[SIDE_COUNT];       /* means */
    double total[SIDE_COUNT];      /* with callees */
    bool with_callees;             /* which of the two is compared */
    double noise;                  /* a difference up to this is not to be believed */
    bool is_estimated[SIDE_COUNT]; /* from the part of the calls that --light timed */
    bool is_of_latency;
    bool is_large; /* the total, or a function above 1% of it */
    enum standing standing;
};

/* The largest difference first. */
struct changes {
    struct change *items;
    size_t count, capacity;
};

struct compared_side {
    size_t runs;
    double weight;       /* launches or seconds: divides sums into means */
    double sample_count; /* 0 if the values were not sampled */
    double sample_size;  /* the variance that counting adds for each unit of value */
    bool has_blocks;     /* of a heap: any were seen, in whichever metric */
    VECTOR(int64_t) node_sums;
    VECTOR(struct histogram) histograms; /* for each function, of all runs; only for latency */
};

struct compared_latency {
    struct latency_statistic statistic;
    struct changes changes; /* the real ones first */
    /* Lengths have no total. In its place the gate must be sure of the function with the most time
     * among those with enough calls. If there is none, this is all zeroes. */
    struct change heaviest;
    double counting_noise; /* the part of its noise that more calls would lessen */
};

struct comparison {
    struct profile_value_type metric;
    bool is_per_second;
    bool is_exact; /* counts of calls: no noise */
    bool is_sampled;
    bool is_of_own_heap; /* from `profkit heap` */
    bool judges_callees; /* the gate judges `changes_with_callees` */
    struct function_tree tree;
    struct compared_side sides[SIDE_COUNT];
    struct change total;
    struct changes changes, changes_with_callees;
    bool is_of_latency; /* the gate judges `latency` alone */
    struct compared_latency latency;
};

/* Each side needs an input. The first input's profile outlives `out`, which starts as zeroes but
 * for `judges_callees`, and needs `comparison_deinit` whatever the result. */
MUST_USE struct error *comparison_init(struct comparison *out, const struct compare_input *inputs,
                                       size_t count, bool per_second);
void comparison_deinit(struct comparison *comparison);

static inline const struct changes *comparison_judged(const struct comparison *comparison)
{
    if (comparison->is_of_latency)
        return &comparison->latency.changes;
    return comparison->judges_callees ? &comparison->changes_with_callees : &comparison->changes;
}

static inline double change_value(const struct change *change, enum side side)
{
    return change->with_callees ? change->total[side] : change->self[side];
}

static inline double change_difference(const struct change *change)
{
    return change_value(change, SIDE_NEW) - change_value(change, SIDE_OLD);
}

static inline bool change_is_estimated(const struct change *change)
{
    return change->is_estimated[SIDE_OLD] || change->is_estimated[SIDE_NEW];
}

static inline const struct histogram *change_histogram(const struct comparison *comparison,
                                                       const struct change *change, enum side side)
{
    return &comparison->sides[side].histograms.items[change->function];
}

bool change_is_real(const struct change *change);
/* Whether it is judged and large, and grew by over `percent`, beyond noise. */
bool change_fails(const struct comparison *comparison, const struct change *change, double percent);
/* The largest change of latency that only the lack of runs keeps from failing, or NULL. */
const struct change *comparison_needs_runs(const struct comparison *comparison, double percent);

/* The values are exit statuses. */
enum verdict { VERDICT_PASS = 0, VERDICT_GROWN = 3, VERDICT_UNSURE = 4 };

enum verdict comparison_judge(const struct comparison *comparison, double percent);
