#include "image/image.h"

#include "base/file.h"
#include "base/text.h"
#include "image/image_state.h"
#include "image/range_index.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <limits.h>

/* The linker defines it: profkit's own ELF header. */
extern const Elf64_Ehdr __ehdr_start;

static uint64_t page_start(uint64_t address)
{
    return address & ~((uint64_t)getpagesize() - 1);
}

static const char *keep_string(struct image *image, const char *text)
{
    return arena_string(&image->arena, text, strlen(text));
}

static const char *loaded_string(struct image *image, uint64_t address)
{
    const struct cursor text = elf_file_loaded(image->file, address);
    const size_t length = text.left ? strnlen((const char *)text.at, MIN(text.left, PATH_MAX)) : 0;
    return arena_string(&image->arena, (const char *)text.at, length);
}

static void describe_segments(struct image *image)
{
    vector_for_each (segment, &image->file->segments)
        if (segment->type == PT_LOAD)
            vector_push(&image->segments,
                        {segment->address, segment->memory_size, segment->offset,
                         segment->file_size, segment->flags & PF_X, segment->flags & PF_W});
    vector_sort_by_address(&image->segments);
    struct image_info *const info = &image->info;
    info->segments = image->segments.items;
    info->segment_count = image->segments.count;
    info->start = info->segment_count ? page_start(info->segments[0].address) : 0;
    vector_for_each (segment, &image->segments) {
        const uint64_t end = segment->address + segment->memory_size;
        info->end = MAX(info->end, end);
        if (!segment->is_executable)
            continue;
        if (!info->text_size)
            info->text_start = segment->address;
        info->text_size = MAX(info->text_size, end - info->text_start);
    }
}

static struct image *create(struct elf_file *file, const char *path)
{
    struct image *const image = memory_zeroed(1, sizeof *image);
    image->references = 1;
    image->file = file;
    const struct elf_segment *const interpreter = elf_file_segment(file, PT_INTERP);
    const uint64_t soname = elf_file_dynamic(file, DT_SONAME);
    path = keep_string(image, path);
    image->info = (struct image_info){
        .path = path,
        .name = text_base_name(path),
        .soname = soname ? loaded_string(image, elf_file_dynamic(file, DT_STRTAB) + soname) : "",
        .interpreter = interpreter ? loaded_string(image, interpreter->address) : "",
        .build_id = file->build_id,
        .build_id_address = file->build_id_address,
        .entry = file->entry,
        .is_position_independent = file->type == ET_DYN,
        /* libc has an interpreter too, and older linkers do not set the flag. */
        .is_executable = file->type == ET_EXEC || elf_file_dynamic(file, DT_FLAGS_1) & DF_1_PIE ||
                         (interpreter && !soname),
        .is_native = file->word_size == sizeof(void *) && file->machine == __ehdr_start.e_machine,
    };
    describe_segments(image);
    return image;
}

static bool is_own_root(const char *root)
{
    struct statx own, other;
    const unsigned wanted = STATX_INO | STATX_MNT_ID;
    return statx(AT_FDCWD, "/", 0, wanted, &own) == 0 &&
           statx(AT_FDCWD, root, 0, wanted, &other) == 0 && own.stx_mask & STATX_MNT_ID &&
           own.stx_mnt_id == other.stx_mnt_id && own.stx_ino == other.stx_ino;
}

struct error *image_open_fd(int fd, const char *path, const char *root, struct image **out)
{
    struct elf_file *file;
    TRY(elf_file_open(fd, path, &file));
    struct image *const image = *out = create(file, path);
    if (fstat(fd, &image->status) == 0)
        image->info.modified = image->status.st_mtime;
    if (root && !is_own_root(root)) {
        /* That root ends with the target, so what it holds is mapped now. */
        image->root = keep_string(image, root);
        image_debug_file(image);
    }
    return NULL;
}

struct error *image_open(const char *path, struct image **out)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return error_errno(errno, "cannot read %s", path);
    return image_open_fd(fd, path, NULL, out);
}

struct error *image_open_bytes(const void *bytes, size_t size, const char *path, struct image **out)
{
    struct elf_file *file;
    TRY(elf_file_adopt(memory_copy(bytes, size), size, path, &file));
    *out = create(file, path);
    return NULL;
}

struct error *image_open_loaded(const void *bytes, size_t size, uint64_t start, const char *path,
                                struct image **out)
{
    struct elf_file *file;
    TRY(elf_file_adopt(memory_copy(bytes, size), size, path, &file));
    const struct elf_segment *const first = elf_file_segment(file, PT_LOAD);
    file->load_bias = first ? start - page_start(first->address) : 0;
    *out = create(file, path);
    return NULL;
}

struct image *image_retain(struct image *image)
{
    image->references++;
    return image;
}

void image_release(struct image *image)
{
    if (!image || --image->references)
        return;
    symbol_tables_destroy(image->symbols);
    source_tables_destroy(image->source);
    dwarf_end(image->dwarf);
    dwarf_end(image->shared_dwarf);
    elf_file_destroy(image->shared_debug_file);
    elf_file_destroy(image->debug_file);
    elf_file_destroy(image->file);
    vector_deinit(&image->segments);
    arena_deinit(&image->arena);
    free(image);
}

size_t image_reference_count(const struct image *image)
{
    return image->references;
}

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

void image_trim(struct image *image)
{
    symbol_tables_destroy(TAKE(image->symbols));
    source_tables_destroy(TAKE(image->source));
    elf_file_shed(image->file);
    if (image->debug_file)
        elf_file_shed(image->debug_file);
    if (image->shared_debug_file)
        elf_file_shed(image->shared_debug_file);
}
