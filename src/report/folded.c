#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "profile/function_tree.h"
#include "profile/keys.h"
#include "report/report.h"

#include <inttypes.h>

struct folded_key {
    const char *thread;
    uint32_t node;
    int64_t count;
};

static int compare_keys(const void *left, const void *right)
{
    const struct folded_key *const a = left, *const b = right;
    return strcmp(a->thread, b->thread) ?: COMPARE(a->node, b->node);
}

/* `names` holds each function's name once it is escaped. */
static void write_line(const struct function_tree *tree, char **names, const struct folded_key *key,
                       FILE *stream)
{
    AUTO_VECTOR(uint32_t) path = {0};
    for (uint32_t node = key->node; node; node = tree->nodes.items[node].parent)
        vector_push(&path, tree->nodes.items[node].function);
    text_write_escaped(stream, key->thread, ";");
    for (size_t i = path.count; i--;) {
        const uint32_t function = path.items[i];
        if (!names[function])
            names[function] = text_escaped(tree->functions.items[function].name, ";");
        if (*key->thread || i + 1 < path.count)
            fputc_unlocked(';', stream);
        fputs_unlocked(names[function], stream);
    }
    fprintf(stream, " %" PRId64 "\n", key->count);
}

void report_folded(const struct profile *profile, size_t column, FILE *stream)
{
    AUTO_FUNCTION_TREE tree = {0};
    function_tree_add(&tree, profile, NULL, NULL);
    const bool merges_threads = profile_property_number(profile, PROPERTY_MERGE_THREADS);
    AUTO_VECTOR(struct folded_key) keys = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample sample = profile->samples.items[i];
        vector_push(&keys,
                    {merges_threads ? "all threads" : profile_thread_name(profile, sample.labels),
                     tree.node_of_stack[sample.stack], profile_sample_values(profile, i)[column]});
    }
    vector_sort(&keys, compare_keys);
    AUTO_FREE char **names = memory_zeroed(tree.functions.count, sizeof *names);
    for (size_t i = 0; i < keys.count && !ferror(stream); i++) {
        if (i + 1 < keys.count && compare_keys(&keys.items[i], &keys.items[i + 1]) == 0)
            keys.items[i + 1].count += keys.items[i].count;
        else if (keys.items[i].count)
            write_line(&tree, names, &keys.items[i], stream);
    }
    for (size_t i = 0; i < tree.functions.count; i++)
        free(names[i]);
}
