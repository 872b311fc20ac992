#include "report/sample/heavy_path.h"

#include "base/text.h"
#include "profile/own_code.h"
#include "report/format.h"
#include "report/short_name.h"

enum {
    MOST_LINES = 4,
    LEAST_PERCENT = 10,
    LEAST_DROP_PERCENT = 3, /* that is worth a new line */
    LONGEST_NAME = 60,
    SHARE_WIDTH = 12,
};

static const char ARROW[] = " > ";

struct step {
    uint32_t function;
    int64_t count; /* with callees */
    bool starts_line;
};

struct path {
    struct step *items;
    size_t count, capacity;
};

static bool is_named_own_code(const struct named_function *function)
{
    return own_code_has(function) && !own_code_is_nameless(function);
}

/* Follows the heaviest callee from the root. Returns the count of all samples. */
static int64_t follow(const struct function_tree *tree, const int64_t *counts, struct path *out)
{
    const struct function_node *const nodes = tree->nodes.items;
    AUTO_FREE int64_t *below = memory_copy(counts, tree->nodes.count * sizeof *below);
    AUTO_FREE uint32_t *heaviest = memory_zeroed(tree->nodes.count, sizeof *heaviest);
    for (uint32_t id = (uint32_t)tree->nodes.count - 1; id > 0; id--) {
        const uint32_t parent = nodes[id].parent;
        below[parent] += below[id];
        if (!heaviest[parent] || below[id] >= below[heaviest[parent]])
            heaviest[parent] = id;
    }
    for (uint32_t id = heaviest[0]; id && below[id] * 100 >= below[0] * LEAST_PERCENT;
         id = heaviest[id])
        if (!nodes[id].is_recursive &&
            is_named_own_code(&tree->functions.items[nodes[id].function]))
            vector_push(out, {nodes[id].function, below[id], !out->count});
    return below[0];
}

/* A line ends where most samples leave the path. */
static void break_into_lines(struct path *path, int64_t total)
{
    for (size_t lines = 1; lines < MOST_LINES; lines++) {
        struct step *steepest = NULL;
        int64_t most_lost = total * LEAST_DROP_PERCENT / 100;
        vector_for_each (step, path) {
            if (!step->starts_line && step[-1].count - step->count > most_lost) {
                steepest = step;
                most_lost = step[-1].count - step->count;
            }
        }
        if (steepest)
            steepest->starts_line = true;
    }
}

static char *name_of(const struct function_tree *tree, const struct step *step, size_t width)
{
    AUTO_FREE char *escaped = text_escaped(tree->functions.items[step->function].name, NULL);
    return short_name(escaped, width);
}

/* The first calls tell how this branch differs from the others, and the last where it leads. */
static void write_line(const struct function_tree *tree, const struct step *first,
                       const struct step *last, int64_t total, FILE *stream)
{
    fprintf(stream, "    %5.1f%%  ", format_percent((double)last->count, (double)total));
    const size_t width = SCREEN_WIDTH - SHARE_WIDTH;
    const size_t name_width =
        first == last ? width : MIN(width / 2 - 2 * strlen(ARROW), LONGEST_NAME);
    AUTO_FREE char *ending = name_of(tree, last, name_width);
    size_t used = strlen(ending) + strlen(ARROW) + 1;
    for (const struct step *step = first; step < last; step++) {
        AUTO_FREE char *name = name_of(tree, step, name_width);
        used += strlen(name) + strlen(ARROW);
        const bool fits = used <= width || step == first;
        fprintf(stream, "%s%s", fits ? name : "…", ARROW);
        if (!fits)
            break;
    }
    fprintf(stream, "%s\n", ending);
}

void heavy_path_write(const struct function_tree *tree, const int64_t *counts, FILE *stream)
{
    AUTO_FREE struct path path = {0};
    const int64_t total = follow(tree, counts, &path);
    if (path.count < 2)
        return;
    break_into_lines(&path, total);
    fputs("  Heaviest path:\n", stream);
    for (size_t first = 0, next = 1; first < path.count; next++) {
        if (next == path.count || path.items[next].starts_line) {
            write_line(tree, &path.items[first], &path.items[next - 1], total, stream);
            first = next;
        }
    }
}
