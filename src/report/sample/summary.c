#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "profile/keys.h"
#include "report/books.h"
#include "report/facts.h"
#include "report/format.h"
#include "report/report.h"
#include "report/timeline/findings.h"

#include <inttypes.h>

/* Waiting threads mostly stand in a few functions, so they need the fewer lines. */
enum { SUMMARY_LINES = 10, WAITING_LINES = 3 };
enum { NOTABLE_PERCENT = 5 };

struct part {
    int64_t total;
    int64_t *counts; /* for each node */
    struct function_value *values;
    uint32_t *order;
    size_t leaf_count;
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

static void part_init(struct part *part, const struct function_tree *tree,
                      const struct profile *profile, bool is_waiting)
{
    size_t column = 0;
    profile_find_value_type(profile, VALUE_SAMPLES, &column);
    *part = (struct part){.counts = memory_zeroed(tree->nodes.count, sizeof(int64_t))};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample sample = profile->samples.items[i];
        if (profile_is_waiting(profile, sample.labels) != is_waiting)
            continue;
        part->counts[tree->node_of_stack[sample.stack]] +=
            profile_sample_values(profile, i)[column];
        part->total += profile_sample_values(profile, i)[column];
    }
    if (is_waiting)
        leave_kernel(tree, part->counts);
    part->values = function_tree_sum(tree, part->counts);
    part->order = function_tree_rank(tree, part->values);
    while (part->values[part->order[part->leaf_count]].self)
        part->leaf_count++;
}

static void part_deinit(struct part *part)
{
    free(part->counts);
    free(part->values);
    free(part->order);
}

/* Every wait ends in the same few library functions; what tells them apart is who called into that
 * library. Returns the function that did so for most of `function`'s samples, or 0. */
static uint32_t usual_caller(const struct function_tree *tree, const struct part *part,
                             uint32_t function)
{
    const struct function_node *const nodes = tree->nodes.items;
    const struct named_function *const names = tree->functions.items;
    AUTO_FREE uint32_t *outside = memory_zeroed(tree->nodes.count, sizeof *outside);
    AUTO_FREE int64_t *counts = memory_zeroed(tree->functions.count, sizeof *counts);
    for (size_t id = 1; id < tree->nodes.count; id++) {
        const uint32_t parent = nodes[id].parent;
        const bool crosses = names[nodes[parent].function].image != names[nodes[id].function].image;
        outside[id] = crosses ? nodes[parent].function : outside[parent];
        if (nodes[id].function == function)
            counts[outside[id]] += part->counts[id];
    }
    for (uint32_t id = 1; id < tree->functions.count; id++)
        if (counts[id] > part->values[function].self / 2 && *names[id].image)
            return id;
    return 0;
}

static void write_part(const struct function_tree *tree, const struct part *part, bool is_waiting,
                       size_t lines, FILE *stream)
{
    if (!part->total)
        return;
    fprintf(stream, "%s, %" PRId64 " sample%s:\n", is_waiting ? "Waiting" : "Running", part->total,
            part->total == 1 ? "" : "s");
    for (size_t i = 0; i < MIN(lines, part->leaf_count); i++) {
        const uint32_t id = part->order[i];
        const int64_t count = part->values[id].self;
        fprintf(stream, "  %5.1f%% %8" PRId64 "  ",
                format_percent((double)count, (double)part->total), count);
        format_function(&tree->functions.items[id], stream);
        const bool is_in_library = strstr(tree->functions.items[id].image, ".so") != NULL;
        const uint32_t caller = is_waiting && is_in_library ? usual_caller(tree, part, id) : 0;
        if (caller) {
            fputs("  mostly from ", stream);
            format_function(&tree->functions.items[caller], stream);
        }
        fputc('\n', stream);
    }
}

void report_sample_summary(const struct profile *profile, FILE *stream)
{
    AUTO_FUNCTION_TREE tree = {0};
    function_tree_add(&tree, profile, NULL, NULL);
    findings_write(profile, &tree, stream);
    CLEANUP(part_deinit) struct part running, waiting;
    part_init(&running, &tree, profile, false);
    part_init(&waiting, &tree, profile, true);
    const size_t running_lines =
        MIN(running.leaf_count, SUMMARY_LINES - MIN(waiting.leaf_count, WAITING_LINES));
    write_part(&tree, &running, false, running_lines, stream);
    write_part(&tree, &waiting, true, SUMMARY_LINES - running_lines, stream);
    const double estimated =
        format_percent((double)profile_property_number(profile, PROPERTY_ESTIMATED),
                       (double)(running.total + waiting.total));
    if (estimated > NOTABLE_PERCENT)
        fprintf(stream, "Estimated: %.1f%% of the samples got the nearest stack that was seen.\n",
                estimated);
    CLEANUP(facts_deinit) struct facts books = {0};
    books_add_totals(&books, profile);
    facts_add_warnings(&books, profile);
    /* The lines above already show which names are missing. */
    vector_for_each (fact, &books) {
        AUTO_FREE char *text = text_escaped(fact->text, NULL);
        if (!text_starts_with(text, NAMES_WARNING_PREFIX))
            fprintf(stream, "%s: %s\n", fact->label, text);
    }
}
