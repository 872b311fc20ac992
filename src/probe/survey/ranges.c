/* The extent of each function, from the symbols and the unwind table, and who owns each part. */
#include "probe/survey/steps.h"

/* What is left of both tables. */
struct candidates {
    struct image_symbols named, unnamed;
};

static uint64_t first_address(const struct image_symbols *symbols)
{
    return symbols->count ? symbols->items->address : UINT64_MAX;
}

/* Takes the entries at `address`, and returns their largest size. */
static uint64_t take_at(struct image_symbols *symbols, uint64_t address)
{
    uint64_t size = 0;
    for (; first_address(symbols) == address; symbols->items++, symbols->count--)
        size = MAX(size, symbols->items->size);
    return size;
}

static void skip_below(struct image_symbols *symbols, uint64_t address)
{
    while (first_address(symbols) < address)
        take_at(symbols, first_address(symbols));
}

static uint64_t next_start(const struct candidates *candidates)
{
    return MIN(first_address(&candidates->named), first_address(&candidates->unnamed));
}

static bool is_name_of_part(const char *name)
{
    const char *const suffix = strstr(name, ".cold");
    return (suffix && (suffix[5] == '\0' || suffix[5] == '.')) || strstr(name, ".__part.");
}

static struct code_range take_function(struct candidates *candidates, uint64_t start,
                                       uint64_t limit)
{
    struct code_range range = {.start = start, .names = candidates->named.items};
    const size_t named_before = candidates->named.count;
    const uint64_t named_size = take_at(&candidates->named, start);
    const uint64_t unwound_size = take_at(&candidates->unnamed, start);
    const uint64_t size = named_size ?: unwound_size ?: next_start(candidates) - start;
    range.name_count = (uint32_t)(named_before - candidates->named.count);
    range.end = MIN(start + MIN(size, limit - start), first_address(&candidates->named));
    if (range.name_count && is_name_of_part(range.names->name))
        range.kind = RANGE_PART;
    return range;
}

static void divide_area(struct code_map *map, const struct code_area *area,
                        struct candidates *candidates)
{
    const uint64_t limit = area->address + area->size;
    for (uint64_t at = area->address; at < limit; at = vector_last(&map->ranges).end) {
        skip_below(&candidates->named, at);
        skip_below(&candidates->unnamed, at);
        const uint64_t next = MIN(next_start(candidates), limit);
        struct code_range range = next == at ? take_function(candidates, at, limit)
                                             : (struct code_range){at, next, .kind = RANGE_GAP};
        range.bytes = area->bytes + (at - area->address);
        range.owner = range.next_part = NO_RANGE;
        vector_push(&map->ranges, range);
    }
}

void survey_ranges(struct code_map *map)
{
    struct candidates candidates = {image_functions(map->image), image_unwind_ranges(map->image)};
    vector_for_each (area, &map->areas)
        if (!area->is_plt)
            divide_area(map, area, &candidates);
}

/* The other range to which a direct jump leads, or NULL. */
static struct code_range *jumped_to(const struct code_map *map, const struct code_range *range,
                                    const struct transfer *transfer)
{
    const bool is_inside = transfer->target >= range->start && transfer->target < range->end;
    if (is_inside || (transfer->flow != FLOW_JUMP && transfer->flow != FLOW_BRANCH))
        return NULL;
    return code_map_range_at(map, transfer->target);
}

static bool may_be_part(const struct code_range *range)
{
    return range->kind == RANGE_FUNCTION && !range->name_count && !range->is_called &&
           !range->is_referenced;
}

/* Without a name or a frame, a part shows by the jumps that no call could stand in for. */
static void find_frameless_parts(const struct code_map *map, struct code_range *range)
{
    vector_for_each (transfer, &range->transfers) {
        struct code_range *const other = jumped_to(map, range, transfer);
        if (!other)
            continue;
        const bool is_to_middle = transfer->target != other->start;
        if (may_be_part(other) && other->start < range->start &&
            (is_to_middle || transfer->flow == FLOW_BRANCH))
            other->kind = RANGE_PART;
        else if (may_be_part(range) && range->start < other->start && is_to_middle)
            range->kind = RANGE_PART;
    }
}

static void adopt(struct code_map *map, uint32_t owner, struct code_range *part)
{
    if (owner == NO_RANGE || part->kind != RANGE_PART || part->owner != NO_RANGE)
        return;
    struct code_range *const function = &map->ranges.items[owner];
    part->owner = owner;
    part->next_part = function->next_part;
    function->next_part = (uint32_t)(part - map->ranges.items);
    function->has_computed_jump |= part->has_computed_jump;
    function->loads_slot |= part->loads_slot;
    function->has_labels |= part->has_labels;
}

void survey_adopt_case(struct code_map *map, struct code_range *function, uint64_t target)
{
    struct code_range *const range = code_map_range_at(map, target);
    if (range == function || function->owner == NO_RANGE || range->has_computed_jump)
        return;
    if (may_be_part(range) && range->start == target && range->next_part == NO_RANGE) {
        range->kind = RANGE_PART;
        range->owner = NO_RANGE;
    }
    adopt(map, function->owner, range);
}

static void adopt_by_jumps(struct code_map *map, struct code_range *range)
{
    vector_for_each (transfer, &range->transfers) {
        struct code_range *const other = jumped_to(map, range, transfer);
        if (other)
            adopt(map, range->owner, other);
        if (other && transfer->target != other->start)
            adopt(map, other->owner, range);
    }
}

void survey_owners(struct survey *survey)
{
    struct code_map *const map = survey->map;
    vector_for_each (address, &survey->continuations) {
        struct code_range *const range = code_map_range_at(map, *address);
        if (range && range->start == *address && may_be_part(range))
            range->kind = RANGE_PART;
    }
    vector_for_each (range, &map->ranges)
        find_frameless_parts(map, range);
    vector_for_each (range, &map->ranges)
        if (range->kind == RANGE_FUNCTION)
            range->owner = (uint32_t)(range - map->ranges.items);
    vector_for_each (range, &map->ranges)
        adopt_by_jumps(map, range);
}
