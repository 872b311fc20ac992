/* What one site held over time, and whether that looks like a leak or like a cache. */
#pragma once

#include "profile/heap/sites.h"

enum heap_trend {
    HEAP_TREND_UNCLEAR,
    HEAP_TREND_GROWING, /* all through the second half of the run, and beyond the noise */
    HEAP_TREND_STEADY,  /* through its last three eighths */
    HEAP_TREND_FREED,   /* to under a tenth of the most that it held */
};

enum { HEAP_COURSE_POINTS = 64 };

struct heap_course {
    double levels[HEAP_MOST_STEPS];    /* bytes held at the end of each step */
    double points[HEAP_COURSE_POINTS]; /* the same at even times, of which the last is the end */
    double highest;
    enum heap_trend trend;
    double bytes_per_second; /* of growth, in the second half */
};

/* The profile must have steps. */
void heap_course_of(const struct heap_sites *sites, uint32_t site, struct heap_course *out);
/* One word, or "" if it is unclear. */
const char *heap_trend_name(enum heap_trend trend);
