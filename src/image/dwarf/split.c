#include "image/dwarf/split.h"

#include "base/text.h"
#include "image/dwarf/value.h"
#include "image/image_state.h"

#include <dwarf.h>

static void split_file_init(struct split_file *file, const struct image *image, const char *path)
{
    *file = (struct split_file){image_open_beside(image, path)};
    if (file->elf)
        dwarf_file_init(&file->dwarf, file->elf, ".dwo");
}

void split_package_init(struct split_file *package, const struct image *image)
{
    AUTO_FREE char *path = string_format("%s.dwp", image->info.path);
    split_file_init(package, image, path);
}

void split_file_deinit(struct split_file *file)
{
    if (file->elf)
        dwarf_file_deinit(&file->dwarf);
    elf_file_destroy(TAKE(file->elf));
}

static uint64_t item_at(struct cursor table, uint64_t index, size_t size)
{
    cursor_bytes(&table, index * size);
    return cursor_number(&table, size);
}

/* The package's index is a hash table of ids, each with a row that has an offset for each section.
 */
static bool find_in_package(const struct split_file *package, uint64_t id,
                            uint64_t bases[DEBUG_SECTION_COUNT])
{
    struct cursor index = elf_section_cursor(elf_file_section(package->elf, ".debug_cu_index"));
    const uint32_t version = cursor_u32(&index);
    const uint64_t columns = cursor_u32(&index), slots = cursor_u64(&index) >> 32;
    const struct cursor ids = cursor_slice(&index, slots * 8),
                        rows = cursor_slice(&index, slots * 4);
    struct cursor kinds = cursor_slice(&index, columns * 4);
    uint64_t slot = id & (slots - 1);
    for (uint64_t tries = 0; item_at(ids, slot, 8) != id; tries++) {
        if (tries == slots || !item_at(rows, slot, 4))
            return false;
        slot = (slot + (id >> 32 | 1)) & (slots - 1);
    }
    cursor_bytes(&index, (item_at(rows, slot, 4) - 1) * columns * 4);
    while (kinds.left) {
        const uint32_t kind = cursor_u32(&kinds), offset = cursor_u32(&index);
        if (kind == DW_SECT_INFO)
            bases[DEBUG_INFO] = offset;
        else if (kind == DW_SECT_ABBREV)
            bases[DEBUG_ABBREV] = offset;
        else if (kind == DW_SECT_STR_OFFSETS)
            bases[DEBUG_STR_OFFSETS] = offset;
        else if (kind == DW_SECT_RNGLISTS && version == 5)
            bases[DEBUG_RNGLISTS] = offset;
    }
    return !index.failed;
}

static bool open_unit(struct split_unit *split, struct dwarf_file *file, uint64_t offset,
                      const uint64_t *bases, const struct dwarf_unit *skeleton)
{
    if (!dwarf_unit_init(&split->unit, file, offset, bases))
        return false;
    split->unit.skeleton = skeleton;
    if (split->unit.split_id != skeleton->split_id)
        dwarf_unit_deinit(&split->unit);
    return split->unit.split_id == skeleton->split_id;
}

static bool open_own_file(struct split_unit *split, const struct image *image,
                          const struct dwarf_unit *skeleton, const char *path)
{
    split_file_init(&split->own, image, path);
    struct dwarf_file *const file = &split->own.dwarf;
    /* Units of types may come first. */
    while (split->own.elf) {
        if (open_unit(split, file, vector_last(&file->unit_starts), NULL, skeleton))
            return true;
        if (!dwarf_file_list_unit(file))
            split_file_deinit(&split->own);
    }
    return false;
}

struct split_unit *split_unit_open(const struct image *image, struct split_file *package,
                                   const struct dwarf_unit *skeleton)
{
    const struct dwarf_value *const fields = skeleton->root.fields;
    const char *const name = dwarf_string(skeleton, DEBUG_INFO, fields[FIELD_SPLIT_NAME]);
    if (!name)
        return NULL;
    AUTO_FREE struct split_unit *split = memory_zeroed(1, sizeof *split);
    uint64_t bases[DEBUG_SECTION_COUNT] = {0};
    if (package->elf && find_in_package(package, skeleton->split_id, bases) &&
        open_unit(split, &package->dwarf, bases[DEBUG_INFO], bases, skeleton))
        return TAKE(split);
    const char *const home = dwarf_string(skeleton, DEBUG_INFO, fields[FIELD_DIRECTORY]);
    AUTO_FREE char *as_built =
        *name == '/' || !home ? string_copy(name) : string_format("%s/%s", home, name);
    AUTO_FREE char *beside = string_format("%.*s%s", (int)(image->info.name - image->info.path),
                                           image->info.path, text_base_name(name));
    const bool is_found = open_own_file(split, image, skeleton, as_built) ||
                          open_own_file(split, image, skeleton, beside);
    return is_found ? TAKE(split) : NULL;
}

void split_unit_destroy(struct split_unit *split)
{
    if (!split)
        return;
    dwarf_unit_deinit(&split->unit);
    split_file_deinit(&split->own);
    free(split);
}
