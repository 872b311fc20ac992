#include "image/debug_file.h"

#include "base/file.h"
#include "base/text.h"
#include "image/image_state.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <lzma.h>

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

enum { MINI_DEBUG_INFO_LIMIT = 256 << 20 };

/* One file being sought, and how to know it. */
struct search {
    struct image *image;
    const char *build_id; /* "" to go by the checksum */
    uint32_t checksum;
    struct elf_file *found;
    char *found_path;
};

/* Returns whether there is a file; `*out` stays NULL if it is not ELF. */
static bool open_elf(const char *root, const char *path, struct elf_file **out)
{
    AUTO_CLOSE int directory = root ? open(root, O_PATH | O_CLOEXEC | O_DIRECTORY) : -1;
    AUTO_CLOSE int fd = file_open_regular(root ? directory : AT_FDCWD, path);
    if (fd >= 0)
        error_destroy(elf_file_open(fd, path, out));
    return fd >= 0;
}

struct elf_file *image_open_beside(const struct image *image, const char *path)
{
    struct elf_file *file = NULL;
    if (!open_elf(image->root, path, &file) && image->root)
        open_elf(NULL, path, &file);
    return file;
}

static bool has_debug_section(const struct elf_file *file, const char *name)
{
    AUTO_FREE char *gnu_name = string_format(".z%s", name + 1);
    return elf_section_cursor(elf_file_section(file, name)).left ||
           elf_section_cursor(elf_file_section(file, gnu_name)).left;
}

static bool is_useful(const struct elf_file *file)
{
    return has_debug_section(file, ".debug_info") || has_debug_section(file, ".debug_str") ||
           has_debug_section(file, ".symtab");
}

static bool is_sought(const struct search *search, const struct elf_file *file)
{
    if (*search->build_id)
        return text_equal(file->build_id, search->build_id);
    const bool matches = libdeflate_crc32(0, file->map.bytes, file->map.size) == search->checksum;
    elf_file_shed(file);
    return matches;
}

static void try_in_root(struct search *search, const char *root, const char *path)
{
    struct elf_file *file = NULL;
    /* A debug link may carry the image's own name. */
    if (search->found || text_equal(path, search->image->info.path) || !open_elf(root, path, &file))
        return;
    if (file && is_sought(search, file) && is_useful(file)) {
        search->found = file;
        search->found_path = string_copy(path);
    } else {
        search->image->rejected_debug_file =
            arena_string(&search->image->arena, path, strlen(path));
        elf_file_destroy(file);
    }
}

PRINTF_LIKE(2) static void try_path(struct search *search, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = string_vformat(format, arguments);
    va_end(arguments);
    if (search->image->root)
        try_in_root(search, search->image->root, path);
    try_in_root(search, NULL, path);
}

static char *directory_of(const char *path)
{
    const int length = (int)(text_base_name(path) - path);
    return length ? string_format("%.*s", length - 1, path) : string_copy(".");
}

/* `link` is the file name that the image gives, or "". */
static void try_debug_directories(struct search *search, const char *link)
{
    AUTO_FREE char *home = directory_of(search->image->info.path);
    AUTO_FREE char *list =
        string_format("%s:" SYSTEM_DEBUG_DIRECTORY, getenv("PROFKIT_DEBUG_PATH") ?: "");
    char *rest = NULL;
    for (const char *top = strtok_r(list, ":", &rest); top; top = strtok_r(NULL, ":", &rest)) {
        if (*search->build_id)
            try_path(search, "%s/.build-id/%.2s/%s.debug", top, search->build_id,
                     search->build_id + 2);
        if (*link) {
            try_path(search, "%s%s/%s", top, home, link);
            try_path(search, "%s/%s", top, link);
        }
    }
}

static char *find_debug_file(struct image *image)
{
    struct cursor link = elf_section_cursor(elf_file_section(image->file, ".gnu_debuglink"));
    AUTO_FREE char *name = string_copy(text_base_name(cursor_string(&link)));
    cursor_bytes(&link, link.left % 4);
    struct search search = {image, image->info.build_id, cursor_u32(&link)};
    try_debug_directories(&search, name);
    if (*name) {
        AUTO_FREE char *home = directory_of(image->info.path);
        try_path(&search, "%s/%s", home, name);
        try_path(&search, "%s/.debug/%s", home, name);
    }
    image->debug_file = search.found;
    return search.found_path;
}

/* Returns the path that dwz recorded, or "". */
static const char *read_shared_link(struct image *image, char build_id[BUILD_ID_TEXT_SIZE])
{
    struct cursor link =
        elf_section_cursor(elf_file_section(image_dwarf_file(image), ".gnu_debugaltlink"));
    const char *const path = cursor_string(&link);
    build_id_format(link.at, link.left, build_id);
    return path;
}

static void find_shared_debug_file(struct image *image, const char *referrer)
{
    char build_id[BUILD_ID_TEXT_SIZE];
    const char *const path = read_shared_link(image, build_id);
    if (!*build_id)
        return;
    struct search search = {image, build_id};
    AUTO_FREE char *resolved = image->root ? NULL : realpath(referrer, NULL);
    AUTO_FREE char *home = directory_of(resolved ?: referrer);
    if (*path == '/')
        try_path(&search, "%s", path);
    else
        try_path(&search, "%s/%s", home, path);
    try_debug_directories(&search, "");
    image->shared_debug_file = search.found;
    free(search.found_path);
}

struct elf_file *image_debug_file(struct image *image)
{
    if (!image->has_sought_debug_files) {
        image->has_sought_debug_files = true;
        AUTO_FREE char *path =
            has_debug_section(image->file, ".debug_info") ? NULL : find_debug_file(image);
        find_shared_debug_file(image, path ?: image->info.path);
    }
    return image->debug_file;
}

struct elf_file *image_dwarf_file(struct image *image)
{
    struct elf_file *const file = image_debug_file(image) ?: image->file;
    return has_debug_section(file, ".debug_info") ? file : NULL;
}

bool image_has_debug_section(struct image *image, const char *name)
{
    return has_debug_section(image->file, name) || has_debug_section(image_debug_file(image), name);
}

static Dwarf *open_libdw(struct elf_file *file)
{
    Elf *const elf = file && elf_file_is_intact(file) ? elf_file_libelf(file) : NULL;
    return elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

Dwarf *image_dwarf(struct image *image)
{
    if (!image->has_tried_libdw) {
        image->has_tried_libdw = true;
        image->dwarf = open_libdw(image_dwarf_file(image) ?: image->file);
        if (!image->dwarf)
            image->dwarf = open_libdw(image->debug_file);
        if (image->dwarf && (image->shared_dwarf = open_libdw(image->shared_debug_file)))
            dwarf_setalt(image->dwarf, image->shared_dwarf);
    }
    return image->dwarf;
}

const char *image_wanted_debug_file(struct image *image)
{
    if (!image_dwarf_file(image))
        return *image->info.build_id && !image->debug_file ? image->info.build_id : NULL;
    char build_id[BUILD_ID_TEXT_SIZE];
    read_shared_link(image, build_id);
    if (!*build_id || image->shared_debug_file)
        return NULL;
    return arena_string(&image->arena, build_id, strlen(build_id));
}

bool image_offer_debug_file(struct image *image, int fd)
{
    const char *const wanted = image_wanted_debug_file(image);
    struct elf_file *file = NULL;
    error_destroy(elf_file_open(fd, "", &file));
    if (!wanted || !file || !text_equal(file->build_id, wanted) || !is_useful(file)) {
        elf_file_destroy(file);
        return false;
    }
    if (image_dwarf_file(image)) {
        image->shared_debug_file = file;
    } else {
        image->debug_file = file;
        find_shared_debug_file(image, image->info.path);
    }
    image->has_tried_libdw = image->dwarf;
    image_trim(image);
    return true;
}

const char *image_rejected_debug_file(struct image *image)
{
    return image_debug_file(image) ? NULL : image->rejected_debug_file;
}

bool image_is_damaged(const struct image *image)
{
    return image->file->is_cut_short;
}

struct elf_file *image_unpack_mini_debug_info(const struct image *image)
{
    const struct cursor packed =
        elf_section_cursor(elf_file_section(image->file, ".gnu_debugdata"));
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed.left || lzma_stream_decoder(&stream, MINI_DEBUG_INFO_LIMIT, 0) != LZMA_OK)
        return NULL;
    stream.next_in = packed.at;
    stream.avail_in = packed.left;
    AUTO_VECTOR(uint8_t) bytes = {0};
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && bytes.count < MINI_DEBUG_INFO_LIMIT) {
        vector_reserve(&bytes, bytes.count + packed.left);
        stream.next_out = bytes.items + bytes.count;
        stream.avail_out = bytes.capacity - bytes.count;
        result = lzma_code(&stream, LZMA_FINISH);
        bytes.count = stream.total_out;
    }
    lzma_end(&stream);
    struct elf_file *file = NULL;
    if (result == LZMA_STREAM_END)
        error_destroy(elf_file_adopt(TAKE(bytes.items), bytes.count, "", &file));
    return file;
}
