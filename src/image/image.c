#include "image/image.h"

#include "image/image_state.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>

const struct image_info *image_info(const struct image *image)
{
    return &image->info;
}

Elf *image_elf(struct image *image)
{
    return elf_file_libelf(image->file);
}

bool image_find_section(struct image *image, const char *name, struct image_section *out)
{
    const struct elf_section *const section = elf_file_section(image->file, name);
    if (section)
        *out = (struct image_section){section->bytes, section->address, section->size};
    return section;
}

const uint8_t *image_bytes_at(const struct image *image, uint64_t address, size_t *size)
{
    const struct cursor bytes = elf_file_loaded(image->file, address);
    *size = bytes.left;
    return bytes.left ? bytes.at : NULL;
}

bool image_bias(const struct image *image, uint64_t start, uint64_t file_offset, uint64_t *bias)
{
    /* lld and mold put several segments in one page of the file; the executable one is meant. */
    const struct image_segment *found = NULL;
    vector_for_each (segment, &image->segments) {
        const bool holds = file_offset >= page_start(segment->file_offset) &&
                           file_offset < segment->file_offset + segment->file_size;
        if (holds && (!found || (segment->is_executable && !found->is_executable)))
            found = segment;
    }
    if (found)
        *bias = start - file_offset + found->file_offset - found->address;
    return found;
}

const char *image_content_hash(struct image *image)
{
    const struct file_map *const map = &image->file->map;
    if (!*image->content_hash) {
        snprintf(image->content_hash, sizeof image->content_hash, "%08" PRIx32 "%08" PRIx32,
                 libdeflate_crc32(0, map->bytes, map->size),
                 libdeflate_adler32(1, map->bytes, map->size));
        elf_file_shed(image->file);
    }
    return image->content_hash;
}

bool image_is_intact(const struct image *image)
{
    if (!elf_file_is_intact(image->file))
        return false;
    /* Without a build id, two builds may well begin with the same bytes. */
    struct stat now;
    const struct stat *const then = &image->status;
    return *image->info.build_id || image->is_preserved || stat(image->info.path, &now) != 0 ||
           now.st_dev != then->st_dev || now.st_ino != then->st_ino ||
           (now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
            now.st_mtim.tv_nsec == then->st_mtim.tv_nsec);
}

size_t image_preserve(struct image *image, size_t size_limit)
{
    if (image->is_preserved || image->file->map.size > size_limit || !image_is_intact(image))
        return 0;
    file_map_detach(&image->file->map);
    image->is_preserved = true;
    return image->file->map.size;
}
