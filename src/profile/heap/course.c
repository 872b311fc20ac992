#include "profile/heap/course.h"

#include "base/clock.h"
#include "profile/keys.h"

#include <math.h>

enum { PARTS = 8, POINTS_IN_PART = HEAP_COURSE_POINTS / PARTS };

struct second_half {
    double start_ns, length_ns;
    double allocated;
    size_t step_count;
};

static void add_changes(const struct heap_sites *sites, uint32_t site, struct second_half *half,
                        struct heap_course *course)
{
    const struct heap_history *const history = &sites->profile->heap;
    for (uint32_t link = sites->list.items[site].first_change; link;
         link = sites->next_change[link]) {
        const struct heap_change *const change = &history->changes.items[link - 1];
        course->levels[change->step] += change->amounts.held_bytes;
        if ((double)history->steps.items[change->step].end_ns > half->start_ns)
            half->allocated += change->amounts.allocated_bytes;
    }
    double held = 0;
    for (size_t step = 0; step < history->steps.count; step++) {
        held += course->levels[step];
        course->levels[step] = fmax(round(held), 0);
        course->highest = fmax(course->highest, course->levels[step]);
        half->step_count += (double)history->steps.items[step].end_ns > half->start_ns;
    }
}

/* A point has the level that its step ended with. */
static void place_points(const struct heap_history *history, double length_ns,
                         struct heap_course *course)
{
    const uint64_t end_ns = vector_last(&history->steps).end_ns;
    size_t step = 0;
    for (size_t i = 0; i + 1 < HEAP_COURSE_POINTS; i++) {
        const double left_ns =
            length_ns * (double)(HEAP_COURSE_POINTS - 1 - i) / HEAP_COURSE_POINTS;
        while ((double)(end_ns - history->steps.items[step].end_ns) > left_ns)
            step++;
        course->points[i] = course->levels[step];
    }
    course->points[HEAP_COURSE_POINTS - 1] = course->levels[history->steps.count - 1];
}

/* A single jump raises the means of two parts at most. */
static bool keeps_rising(const double *means, double level, double deviation)
{
    const double least_rise = 0.01 * level;
    int rises = 0;
    for (int part = PARTS / 2; part < PARTS; part++) {
        if (means[part] < means[part - 1] - least_rise - deviation)
            return false;
        rises += means[part] > means[part - 1] + least_rise;
    }
    return rises >= 3 && means[PARTS - 1] > means[PARTS - 2] + least_rise &&
           means[PARTS - 1] - means[PARTS / 2 - 1] > 2.5 * deviation;
}

/* A few samples of a slow leak may all come early, so it takes about ten. */
static bool stays_level(const double *means, double level, double deviation, double variance)
{
    for (int part = PARTS - 3; part < PARTS; part++)
        if (fabs(means[part] - level) > 0.03 * level + 2 * deviation)
            return false;
    return deviation <= 0.15 * level && sqrt(variance) <= 0.3 * level;
}

static void judge(const struct heap_sum *sum, const struct second_half *half,
                  struct heap_course *course)
{
    double means[PARTS] = {0};
    for (size_t i = 0; i < HEAP_COURSE_POINTS; i++)
        means[i / POINTS_IN_PART] += course->points[i] / POINTS_IN_PART;
    const double level = course->points[HEAP_COURSE_POINTS - 1];
    const double halfway = course->points[HEAP_COURSE_POINTS / 2 - 1];
    const double held = (double)sum->values[HEAP_INUSE_SPACE];
    if (half->step_count < PARTS / 2 || held > 2 * level) /* too short, or its process has gone */
        return;
    course->bytes_per_second = (level - halfway) * NS_PER_SECOND / half->length_ns;
    /* Only the blocks that came or went bring noise into the change of the level. */
    const double moved = fmin(fabs(2 * half->allocated - (level - halfway)), level + halfway);
    const double deviation = held > 0 ? sqrt(moved * sum->variances[HEAP_INUSE_SPACE] / held) : 0;
    if (level <= 0.1 * course->highest)
        course->trend = HEAP_TREND_FREED;
    else if (keeps_rising(means, level, deviation))
        course->trend = HEAP_TREND_GROWING;
    else if (stays_level(means, level, deviation, sum->variances[HEAP_INUSE_SPACE]))
        course->trend = HEAP_TREND_STEADY;
}

void heap_course_of(const struct heap_sites *sites, uint32_t site, struct heap_course *out)
{
    const struct heap_history *const history = &sites->profile->heap;
    const uint64_t end_ns = vector_last(&history->steps).end_ns;
    const double length_ns = fmax(
        (double)time_between(profile_property_number(sites->profile, PROPERTY_FROM_NS), end_ns), 1);
    struct second_half half = {(double)end_ns - length_ns / 2, length_ns / 2};
    *out = (struct heap_course){0};
    add_changes(sites, site, &half, out);
    place_points(history, length_ns, out);
    if (sites->list.items[site].sum.values[HEAP_ALLOC_OBJECTS] || out->highest > 0)
        judge(&sites->list.items[site].sum, &half, out);
}

const char *heap_trend_name(enum heap_trend trend)
{
    static const char *const names[] = {[HEAP_TREND_UNCLEAR] = "",
                                        [HEAP_TREND_GROWING] = "growing",
                                        [HEAP_TREND_STEADY] = "steady",
                                        [HEAP_TREND_FREED] = "freed"};
    return names[trend];
}
