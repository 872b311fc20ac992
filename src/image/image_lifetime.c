/* Makes and frees images. It is above the tables that an image owns; its accessors are below. */
#include "base/file.h"
#include "base/text.h"
#include "image/image.h"
#include "image/image_state.h"
#include "image/range_index.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

/* The linker defines it: profkit's own ELF header. */
extern const Elf64_Ehdr __ehdr_start;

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
