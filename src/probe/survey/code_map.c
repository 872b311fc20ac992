#include "probe/survey/code_map.h"

uint64_t code_map_instruction_before(const struct code_map *map, uint64_t address)
{
    while (code_map_holds(map, --address) && !(code_map_marks(map, address) & MARK_START))
        continue;
    return address;
}

struct code_range *code_map_range_at(const struct code_map *map, uint64_t address)
{
    if (!map->ranges.count)
        return NULL;
    /* This form of the search compiles without a branch to mispredict. */
    struct code_range *range = map->ranges.items;
    for (size_t left = map->ranges.count; left > 1; left -= left / 2)
        range = range[left / 2].start <= address ? range + left / 2 : range;
    return address >= range->start && address < range->end ? range : NULL;
}

static const struct code_area *area_at(const struct code_map *map, uint64_t address)
{
    vector_for_each (area, &map->areas)
        if (address - area->address < area->size)
            return area;
    return NULL;
}

struct cursor code_map_bytes(const struct code_map *map, uint64_t address)
{
    const struct code_area *const area = area_at(map, address);
    if (!area)
        return cursor_over(NULL, 0);
    const uint64_t offset = address - area->address;
    return cursor_over(area->bytes + offset, area->size - offset);
}

bool code_map_decode(const struct code_map *map, uint64_t address, struct instruction *out)
{
    const struct cursor code = code_map_bytes(map, address);
    return code.left && instruction_decode(code.at, code.left, address, out);
}

uint64_t code_map_slot_of(const struct code_map *map, const struct transfer *transfer)
{
    if (!flow_is_direct(transfer->flow))
        return transfer->target;
    const struct code_area *const area = area_at(map, transfer->target);
    struct plt_stub stub;
    if (!area || !area->is_plt ||
        !plt_stub_decode(code_map_bytes(map, transfer->target), transfer->target, &stub))
        return 0;
    return stub.is_lazy_half ? 0 : stub.slot;
}
