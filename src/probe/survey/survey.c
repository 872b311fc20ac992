#include "probe/survey/survey.h"

#include "probe/survey/steps.h"

static void list_slots(struct image *image, struct map *out)
{
    AUTO_FREE struct import_list imports = {0};
    image_imports(image, &imports);
    vector_for_each (import, &imports)
        if (import->slot != MAP_NO_KEY && !import->is_data)
            map_insert(out, import->slot);
}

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
    image_stored_addresses(image, &survey.stored);
    list_slots(image, &survey.slots);
    map->may_use_shadow_stack = image_allows_shadow_stack(image);
    survey_ranges(map);
    survey_find_sequences(&survey);
    survey_instructions(&survey);
    survey_entrances(&survey);
    survey_owners(&survey);
    survey_jumps(&survey);
    survey_doubt_undescribed_sequences(&survey);
    survey_reach(map);
    survey_pin_sequences(&survey);
    vector_for_each (address, &survey.block_register_users)
        map->uses_block_register |= code_map_marks(map, *address) & MARK_REACHED &&
                                    code_map_range_at(map, *address)->kind != RANGE_GAP;
    vector_deinit(&survey.block_register_users);
    instruction_cache_deinit(&survey.decoded);
    vector_deinit(&survey.references);
    map_deinit(&survey.referenced);
    map_deinit(&survey.stored);
    map_deinit(&survey.slots);
    vector_deinit(&survey.sequences);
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
    map_deinit(&map->loaded_slots);
    free(map->marks);
    free(map);
}
