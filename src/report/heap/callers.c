#include "report/heap/callers.h"

#include "profile/own_code.h"
#include "report/heap/wording.h"
#include "report/short_name.h"

#include <math.h>

enum { LONGEST_CHAIN = 32, MOST_NAMELESS = 8, LEAST_BRANCH_PERCENT = 5, WRAPPER_WIDTH = 32 };

/* A sample, on its way outwards. */
struct walker {
    struct heap_frame frame;
    struct heap_place place;
    double value;
};

struct group {
    struct walker *items;
    size_t count;
    double value;
};

struct walk {
    const struct heap_frames *frames;
    struct heap_widths widths;
    bool shows_system; /* since the site itself is the system's */
    const char *image; /* the site's, which goes without saying */
};

static const struct named_function *function_at(const struct walk *walk, struct heap_frame frame)
{
    return &walk->frames->tree.functions.items[heap_frame_place(walk->frames, frame).function];
}

/* Callers without a name are passed over, if one with a name is near. */
static struct heap_frame next_shown(const struct walk *walk, struct heap_frame frame)
{
    if (walk->shows_system)
        return heap_frame_caller(walk->frames, frame);
    const struct heap_frame nearest = heap_frame_own_caller(walk->frames, frame);
    frame = nearest;
    for (int i = 0; frame.stack && i <= MOST_NAMELESS; i++) {
        if (!own_code_is_nameless(function_at(walk, frame)))
            return frame;
        frame = heap_frame_own_caller(walk->frames, frame);
    }
    return nearest;
}

static char *describe(const struct walk *walk, const struct walker *walker)
{
    const struct named_function *const function = function_at(walk, walker->frame);
    return walker->place.line || function->image != walk->image
               ? heap_wording_place(walk->frames, walker->place, walk->widths.name)
               : short_name(function->name, walk->widths.name ?: SIZE_MAX);
}

static void step_out(const struct walk *walk, struct group group)
{
    vector_for_each (walker, &group) {
        walker->frame = next_shown(walk, walker->frame);
        walker->place = heap_frame_place(walk->frames, walker->frame);
    }
}

static int compare_walkers(const void *left, const void *right, void *context)
{
    const struct walker *const a = left, *const b = right;
    const struct walk *const walk = context;
    return heap_place_compare(walk->frames, a->place, b->place);
}

static bool is_together(const struct walk *walk, struct group group)
{
    vector_for_each (walker, &group)
        if (heap_place_compare(walk->frames, walker->place, group.items->place) != 0)
            return false;
    return true;
}

/* Moves the group out until its stacks part or end. The result is `lead` and the places passed, or
 * NULL if there were none. */
static char *follow(const struct walk *walk, struct group group, const char *lead, bool is_last)
{
    AUTO_FREE char *line = NULL;
    bool is_full = false;
    for (int i = 0; i < LONGEST_CHAIN && group.items->frame.stack && is_together(walk, group);
         i++) {
        AUTO_FREE char *place = describe(walk, group.items);
        is_full |= line && strlen(line) + strlen(place) + strlen(" <  < .") > walk->widths.line;
        if (!is_full) {
            AUTO_FREE char *before = line;
            line = string_format("%s%s%s", before ?: lead, before ? " < " : "", place);
        }
        step_out(walk, group);
    }
    const bool goes_on = group.items->frame.stack || !is_together(walk, group);
    return line && (is_full || (is_last && goes_on)) ? string_format("%s < …", line) : TAKE(line);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *const a = left, *const b = right;
    return COMPARE(b->value, a->value) ?: COMPARE(a->items, b->items);
}

static void add_branches(struct heap_callers *callers, struct walk *walk, struct group all)
{
    qsort_r(all.items, all.count, sizeof *all.items, compare_walkers, walk);
    AUTO_VECTOR(struct group) groups = {0};
    vector_for_each (walker, &all) {
        if (!groups.count || compare_walkers(walker, walker - 1, walk) != 0)
            vector_push(&groups, {walker});
        vector_last(&groups).count++;
        vector_last(&groups).value += walker->value;
    }
    vector_sort(&groups, compare_groups);
    for (size_t i = 0; groups.count > 1 && i < MIN(groups.count, HEAP_MOST_BRANCHES); i++) {
        const double percent = format_percent(groups.items[i].value, all.value);
        if (i && percent < LEAST_BRANCH_PERCENT)
            break;
        AUTO_FREE char *lead = string_format("%3.0f%% from ", percent);
        char *const line = follow(walk, groups.items[i], lead, true);
        if (line)
            callers->lines[callers->line_count++] = line;
    }
}

static char *name_wrapper(const struct walk *walk, uint32_t stack)
{
    const struct heap_frame frame = heap_frame_within_owner(walk->frames, stack);
    const size_t width = walk->widths.name ? WRAPPER_WIDTH : SIZE_MAX;
    return frame.stack ? short_name(function_at(walk, frame)->name, width) : NULL;
}

void heap_callers_init(struct heap_callers *callers, const struct heap_sites *sites, uint32_t site,
                       enum heap_metric metric, struct heap_widths widths)
{
    *callers = (struct heap_callers){0};
    const struct heap_frames *const frames = &sites->frames;
    const struct heap_site *const chosen = &sites->list.items[site];
    struct walk walk = {frames, widths, frames->roles[chosen->place.function] == HEAP_ROLE_SYSTEM,
                        frames->tree.functions.items[chosen->place.function].image};
    AUTO_VECTOR(struct walker) walkers = {0};
    size_t column = 0;
    heap_profile_column(sites->profile, metric, &column);
    double sum = 0, heaviest = 0;
    uint32_t heaviest_stack = 0;
    for (uint32_t link = chosen->first_sample; link; link = sites->next_sample[link]) {
        const uint32_t stack = sites->profile->samples.items[link - 1].stack;
        const double value = fabs((double)profile_sample_values(sites->profile, link - 1)[column]);
        if (value > 0)
            vector_push(&walkers, {frames->owners[stack], .value = value});
        heaviest_stack = value > heaviest ? stack : heaviest_stack;
        heaviest = fmax(heaviest, value);
        sum += value;
    }
    if (!walkers.count)
        return;
    callers->via = name_wrapper(&walk, heaviest_stack);
    const struct group all = {walkers.items, walkers.count, sum};
    step_out(&walk, all);
    callers->lines[0] = follow(&walk, all, "from ", false);
    callers->line_count = callers->lines[0] != NULL;
    add_branches(callers, &walk, all);
}

void heap_callers_deinit(struct heap_callers *callers)
{
    free(callers->via);
    for (size_t i = 0; i < callers->line_count; i++)
        free(callers->lines[i]);
}
