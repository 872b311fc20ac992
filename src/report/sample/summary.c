/* The first screen: what a run of `sample` prints as it ends. */
#include "base/text.h"
#include "profile/keys.h"
#include "profile/own_code.h"
#include "report/books.h"
#include "report/facts.h"
#include "report/format.h"
#include "report/report.h"
#include "report/sample/heavy_path.h"
#include "report/sample/idle_threads.h"
#include "report/timeline/findings.h"

#include <inttypes.h>

/* Waiting threads mostly stand in a few functions, so they need the fewer lines. */
enum { RUNNING_LINES = 5, BLOCKED_LINES = 3, IDLE_LINES = 2, NAME_ADVICE_LINES = 2 };
enum { NOTABLE_PERCENT = 5, COUNTS_WIDTH = 19, SHORTEST_NAME = 24 };

enum part_kind { PART_RUNNING, PART_RUNNABLE, PART_BLOCKED, PART_IDLE, PART_COUNT };

struct part {
    int64_t total;
    int64_t *counts; /* for each node */
};

struct screen {
    struct function_tree tree;
    uint32_t *nearest_own_code;
    struct part parts[PART_COUNT];
    size_t idle_threads;
};

/* In the kernel every wait ends in the scheduler, so it is counted where the program entered it. */
static void leave_kernel(const struct function_tree *tree, int64_t *counts)
{
    for (size_t id = tree->nodes.count - 1; id > 0; id--) {
        const struct function_node node = tree->nodes.items[id];
        if (node.parent && tree->functions.items[node.function].is_kernel) {
            counts[node.parent] += counts[id];
            counts[id] = 0;
        }
    }
}

static enum part_kind kind_of(const struct profile *profile, uint32_t labels,
                              bool is_of_idle_thread)
{
    if (!profile_is_waiting(profile, labels))
        return PART_RUNNING;
    if (text_equal(profile_label_text(profile, labels, LABEL_STATE), STATE_RUNNABLE))
        return PART_RUNNABLE;
    return is_of_idle_thread ? PART_IDLE : PART_BLOCKED;
}

static void screen_init(struct screen *screen, const struct profile *profile)
{
    *screen = (struct screen){0};
    function_tree_add(&screen->tree, profile, NULL, NULL);
    screen->nearest_own_code = own_code_nearest(&screen->tree);
    CLEANUP(profile_threads_deinit) struct profile_threads threads;
    profile_threads_init(&threads, profile);
    AUTO_FREE bool *is_idle = idle_threads_find(profile, &screen->tree, &threads);
    for (size_t i = 0; i < threads.list.count; i++)
        screen->idle_threads += is_idle[i];
    for (size_t kind = 0; kind < PART_COUNT; kind++)
        screen->parts[kind].counts = memory_zeroed(screen->tree.nodes.count, sizeof(int64_t));
    size_t column = 0;
    profile_find_value_type(profile, VALUE_SAMPLES, &column);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample sample = profile->samples.items[i];
        const int64_t count = profile_sample_values(profile, i)[column];
        struct part *const part = &screen->parts[kind_of(
            profile, sample.labels, is_idle[threads.of_labels[sample.labels]])];
        part->counts[screen->tree.node_of_stack[sample.stack]] += count;
        part->total += count;
    }
    leave_kernel(&screen->tree, screen->parts[PART_BLOCKED].counts);
    leave_kernel(&screen->tree, screen->parts[PART_IDLE].counts);
}

static void screen_deinit(struct screen *screen)
{
    for (size_t kind = 0; kind < PART_COUNT; kind++)
        free(screen->parts[kind].counts);
    free(screen->nearest_own_code);
    function_tree_deinit(&screen->tree);
}

/* The function of the program's own from which most of the `self` samples of `function` came, or 0.
 */
static uint32_t usual_caller(const struct screen *screen, const struct part *part,
                             uint32_t function, int64_t self)
{
    const struct function_tree *const tree = &screen->tree;
    AUTO_FREE int64_t *counts = memory_zeroed(tree->functions.count, sizeof *counts);
    for (size_t id = 1; id < tree->nodes.count; id++) {
        const uint32_t caller = tree->nodes.items[screen->nearest_own_code[id]].function;
        if (tree->nodes.items[id].function == function && caller != function &&
            (counts[caller] += part->counts[id]) > self / 2)
            return caller;
    }
    return 0;
}

static void write_function(const struct screen *screen, uint32_t id, uint32_t caller, FILE *stream)
{
    static const char IN[] = "  (in )", FROM[] = "  mostly from ";
    const struct named_function *const function = &screen->tree.functions.items[id];
    const char *const from = screen->tree.functions.items[caller].name;
    const size_t taken =
        COUNTS_WIDTH + strlen(IN) + strlen(function->image) + (caller ? strlen(FROM) : 0);
    const size_t room = MAX(SCREEN_WIDTH - MIN(taken, SCREEN_WIDTH), 2 * SHORTEST_NAME);
    format_short_function(function, room - MIN(strlen(from), room / 2), stream);
    fputs(caller ? FROM : "", stream);
    format_short_name(from, room - MIN(strlen(function->name), room - room / 2), stream);
    fputc('\n', stream);
}

static void write_functions(const struct screen *screen, enum part_kind kind, size_t lines,
                            FILE *stream)
{
    const struct part *const part = &screen->parts[kind];
    AUTO_FREE struct function_value *values = function_tree_sum(&screen->tree, part->counts);
    AUTO_FREE uint32_t *order = function_tree_rank(&screen->tree, values);
    for (size_t i = 0; i < lines && values[order[i]].self; i++) {
        const int64_t count = values[order[i]].self;
        fprintf(stream, "  %5.1f%% %8" PRId64 "  ",
                format_percent((double)count, (double)part->total), count);
        write_function(screen, order[i], usual_caller(screen, part, order[i], count), stream);
    }
}

static void write_part(const struct screen *screen, enum part_kind kind, const char *title,
                       size_t lines, FILE *stream)
{
    const struct part *const part = &screen->parts[kind];
    if (!part->total)
        return;
    fprintf(stream, "%s, %" PRId64 " sample%s:\n", title, part->total,
            text_plural((size_t)part->total));
    write_functions(screen, kind, lines, stream);
    /* A few waits of a busy program lead nowhere. */
    if (kind != PART_IDLE &&
        part->total * 100 >= screen->parts[PART_RUNNING].total * NOTABLE_PERCENT)
        heavy_path_write(&screen->tree, part->counts, stream);
}

static void write_runnable(const struct screen *screen, FILE *stream)
{
    const int64_t count = screen->parts[PART_RUNNABLE].total;
    if (count)
        fprintf(stream,
                "Waiting for a CPU, %" PRId64
                " sample%s: %.1f%% of the time in which threads could run.\n",
                count, text_plural((size_t)count),
                format_percent((double)count, (double)(count + screen->parts[PART_RUNNING].total)));
}

/* The advice is sorted by running time, so this many pieces of it matter. */
static size_t count_nameless_images(const struct screen *screen)
{
    const struct part *const running = &screen->parts[PART_RUNNING];
    AUTO_FREE struct function_value *values = function_tree_sum(&screen->tree, running->counts);
    CLEANUP(map_deinit) struct map by_image = {0};
    for (size_t id = 1; id < screen->tree.functions.count; id++)
        if (own_code_is_nameless(&screen->tree.functions.items[id]))
            map_insert(&by_image, (uintptr_t)screen->tree.functions.items[id].image)->value +=
                (uint64_t)values[id].self;
    size_t count = 0;
    map_for_each (entry, &by_image)
        count += entry->value * 100 > (uint64_t)running->total;
    return count;
}

static void write_doubts(const struct screen *screen, const struct profile *profile, FILE *stream)
{
    int64_t total = 0;
    for (size_t kind = 0; kind < PART_COUNT; kind++)
        total += screen->parts[kind].total;
    const double estimated =
        format_percent((double)profile_property_number(profile, PROPERTY_ESTIMATED), (double)total);
    if (estimated > NOTABLE_PERCENT)
        fprintf(stream, "Estimated: %.1f%% of the samples got the nearest stack that was seen.\n",
                estimated);
    CLEANUP(facts_deinit) struct facts books = {0};
    books_add_totals(&books, profile);
    facts_add_warnings(&books, profile);
    const size_t most_advice = MIN(count_nameless_images(screen), NAME_ADVICE_LINES);
    size_t advice = 0;
    vector_for_each (fact, &books) {
        AUTO_FREE char *text = text_escaped(fact->text, NULL);
        if (!text_starts_with(text, NAMES_WARNING_PREFIX))
            fprintf(stream, "%s: %s\n", fact->label, text);
        else if (advice++ < most_advice)
            fprintf(stream, "%s\n", text);
    }
}

void report_sample_summary(const struct profile *profile, FILE *stream)
{
    CLEANUP(screen_deinit) struct screen screen;
    screen_init(&screen, profile);
    findings_write(profile, &screen.tree, stream);
    write_part(&screen, PART_RUNNING, "Running", RUNNING_LINES, stream);
    write_runnable(&screen, stream);
    write_part(&screen, PART_BLOCKED, "Blocked", BLOCKED_LINES, stream);
    AUTO_FREE char *idle = string_format("Idle or stuck, %zu thread%s", screen.idle_threads,
                                         text_plural(screen.idle_threads));
    write_part(&screen, PART_IDLE, idle, IDLE_LINES, stream);
    write_doubts(&screen, profile, stream);
}
