#include "probe/heap/inlined_calls.h"

#include "base/text.h"

/* Parts of names, which may have a prefix, be mangled, or have a clone's suffix. */
static const char *const ALLOCATING_PATHS[] = {"je_malloc_default",   "je_calloc_internal",
                                               "je_realloc_internal", "do_rallocx",
                                               "mi_malloc_generic",   NULL};
static const char *const FREEING_PATHS[] = {"je_free_default", "je_sdallocx_default",
                                            "mi_free_generic", NULL};
static const char *const ALLOCATORS_OWN[] = {"je_", "mi_", "fallback", NULL};

static bool is_named(const struct code_range *range, const char *const *parts)
{
    for (; *parts; parts++)
        for (uint32_t i = 0; i < range->name_count; i++)
            if (strstr(range->names[i].name, *parts))
                return true;
    return false;
}

enum { FROM_PROBED = 1, FROM_ELSEWHERE = 2 };

struct search {
    const struct code_map *map;
    struct map probed, paths; /* by their starts */
    struct map callers;       /* a function's start -> FROM_ bits */
    VECTOR(const struct code_range *) suspects;
};

static void follow_transfers(struct search *search, const struct code_range *function)
{
    const bool is_probed = map_find(&search->probed, function->start);
    bool calls_path = false;
    for (const struct code_range *part = function; part;
         part = code_map_next_part(search->map, part)) {
        vector_for_each (transfer, &part->transfers) {
            if (!flow_is_direct(transfer->flow) || !code_map_holds(search->map, transfer->target) ||
                (transfer->target >= part->start && transfer->target < part->end))
                continue;
            calls_path |= map_find(&search->paths, transfer->target) != NULL;
            map_insert(&search->callers, transfer->target)->value |=
                is_probed ? FROM_PROBED : FROM_ELSEWHERE;
        }
    }
    if (calls_path && !is_probed && function->name_count && !is_named(function, ALLOCATORS_OWN) &&
        !map_find(&search->paths, function->start))
        vector_push(&search->suspects, function);
}

/* A helper that only probed functions call is seen with them. */
static bool is_helper(const struct search *search, const struct code_range *function)
{
    const struct map_entry *const callers = map_find(&search->callers, function->start);
    return callers && callers->value == FROM_PROBED && !function->is_referenced;
}

struct inlined_calls inlined_calls_find(const struct code_map *map,
                                        const struct allocator_code *code, bool allocating)
{
    struct inlined_calls found = {0};
    if (!code->is_linked_in)
        return found;
    struct search search = {map};
    vector_for_each (function, &code->functions)
        map_insert(&search.probed, function->address);
    vector_for_each (range, &map->ranges)
        if (is_named(range, allocating ? ALLOCATING_PATHS : FREEING_PATHS))
            map_insert(&search.paths, range->start);
    vector_for_each (range, &map->ranges)
        if (search.paths.count && range->kind == RANGE_FUNCTION)
            follow_transfers(&search, range);
    vector_for_each (suspect, &search.suspects) {
        if (!is_helper(&search, *suspect)) {
            found.first = found.first ?: (*suspect)->names;
            found.function_count++;
        }
    }
    map_deinit(&search.probed);
    map_deinit(&search.paths);
    map_deinit(&search.callers);
    vector_deinit(&search.suspects);
    return found;
}
