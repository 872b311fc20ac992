#include "probe/survey/survey.h"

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
    vector_for_each (address, &survey.block_register_users)
        map->uses_block_register |= code_map_marks(map, *address) & MARK_REACHED &&
                                    code_map_range_at(map, *address)->kind != RANGE_GAP;
    vector_deinit(&survey.block_register_users);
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
