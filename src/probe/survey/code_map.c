#include "arch/arch.h"
#include "probe/survey/steps.h"

struct code_map *code_map_create(struct image *image)
{
    const struct image_info *const info = image_info(image);
    struct code_map *const map = memory_zeroed(1, sizeof *map);
    *map = (struct code_map){image, info->text_start, info->text_size,
                             memory_zeroed(info->text_size + 1, sizeof *map->marks)};
    struct survey survey = {map};
    vector_reserve(&map->transfers, info->text_size / 16 + 1);
    image_code_areas(image, &map->areas);
    image_unwind_entries(image, &map->landing_pads, &survey.continuations);
    survey_ranges(map);
    survey_instructions(&survey);
    survey_entrances(&survey);
    survey_owners(&survey);
    survey_reach(map);
    vector_for_each (address, &survey.gs_users)
        map->uses_gs |= code_map_marks(map, *address) & MARK_REACHED &&
                        code_map_range_at(map, *address)->kind != RANGE_GAP;
    vector_deinit(&survey.gs_users);
    instruction_cache_deinit(&survey.decoded);
    vector_deinit(&survey.references);
    vector_deinit(&survey.continuations);
    return map;
}

void code_map_destroy(struct code_map *map)
{
    if (!map)
        return;
    vector_deinit(&map->areas);
    vector_deinit(&map->ranges);
    vector_deinit(&map->transfers);
    vector_deinit(&map->landing_pads);
    free(map->marks);
    free(map);
}

struct code_range *code_map_range_at(const struct code_map *map, uint64_t address)
{
    for (size_t low = 0, high = map->ranges.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        struct code_range *const range = &map->ranges.items[middle];
        if (address < range->start)
            high = middle;
        else if (address >= range->end)
            low = middle + 1;
        else
            return range;
    }
    return NULL;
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
    if (transfer->flow == FLOW_CALL_SLOT || transfer->flow == FLOW_JUMP_SLOT)
        return transfer->target;
    const struct code_area *const area =
        flow_is_direct(transfer->flow) ? area_at(map, transfer->target) : NULL;
    struct plt_stub stub;
    if (!area || !area->is_plt ||
        !plt_stub_decode(code_map_bytes(map, transfer->target), transfer->target, &stub))
        return 0;
    return stub.is_lazy_half ? 0 : stub.slot;
}
