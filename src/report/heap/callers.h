/* How the program came to a site, in a few lines. */
#pragma once

#include "profile/heap/sites.h"

/* The callers that all its stacks share; then the heaviest few ways in which they part. */
enum { HEAP_MOST_BRANCHES = 3, HEAP_MOST_CALLER_LINES = HEAP_MOST_BRANCHES + 1 };

struct heap_callers {
    char *via; /* the wrapper that the site called, or NULL */
    char *lines[HEAP_MOST_CALLER_LINES];
    size_t line_count;
};

struct heap_widths {
    size_t line, name; /* in characters; a name of 0 is whole */
};

/* The strings are not yet escaped. */
void heap_callers_init(struct heap_callers *callers, const struct heap_sites *sites, uint32_t site,
                       enum heap_metric metric, struct heap_widths widths);
void heap_callers_deinit(struct heap_callers *callers);
