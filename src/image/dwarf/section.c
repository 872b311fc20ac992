#include "image/dwarf/section.h"

#include <libdeflate.h>
#include <limits.h>
#include <sys/mman.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
    CHUNK_SIZE = 1 << 20,
    HUGE_PAGE_SIZE = 2 << 20,
    LONGEST_STRING = 1 << 16,
    BEST_DEFLATE_RATIO = 1032, /* zstd can do better, but not on real debug information */
    COMPRESSION_ZSTD = 2,      /* older C libraries lack ELFCOMPRESS_ZSTD */
};

struct section_chunk {
    z_stream start; /* `state` is NULL until the chunk before has been inflated */
    bool is_present;
};

static size_t chunk_count(const struct debug_section *section)
{
    return section->inflated_size / CHUNK_SIZE + 1;
}

/* Steps over the header of a compressed section, and returns the size that it promises. */
static uint64_t read_packed_size(struct cursor *bytes, size_t word_size, bool is_gnu, bool *is_zstd)
{
    if (is_gnu) {
        const uint8_t *const magic = cursor_bytes(bytes, 4);
        return magic && memcmp(magic, "ZLIB", 4) == 0 ? __builtin_bswap64(cursor_u64(bytes)) : 0;
    }
    const uint32_t type = (uint32_t)cursor_number(bytes, word_size);
    const uint64_t size = cursor_number(bytes, word_size);
    cursor_bytes(bytes, word_size); /* the alignment */
    *is_zstd = type == COMPRESSION_ZSTD;
    return type == ELFCOMPRESS_ZLIB || *is_zstd ? size : 0;
}

void debug_section_init(struct debug_section *section, const struct elf_file *file,
                        const char *name, uint64_t whole_limit)
{
    AUTO_FREE char *gnu_name = string_format(".z%s", name + 1);
    const struct elf_section *const plain = elf_file_section(file, name);
    const struct elf_section *const found = plain ?: elf_file_section(file, gnu_name);
    struct cursor bytes = elf_section_cursor(found);
    *section = (struct debug_section){file, bytes.at, bytes.left};
    if (!bytes.left || (plain && !(plain->flags & SHF_COMPRESSED)))
        return;
    bool is_zstd = false;
    const uint64_t size = read_packed_size(&bytes, file->word_size, !plain, &is_zstd);
    *section = (struct debug_section){file, .packed = bytes, .is_zstd = is_zstd,
                                      .is_chunked = size > whole_limit && !is_zstd};
    if (size / BEST_DEFLATE_RATIO < bytes.left)
        section->size = section->inflated_size = size;
}

void debug_section_deinit(struct debug_section *section)
{
    for (size_t i = 0; section->chunks && i < chunk_count(section); i++)
        if (section->chunks[i].start.state)
            inflateEnd(&section->chunks[i].start);
    free(section->chunks);
    if (section->inflated)
        munmap(section->inflated, section->inflated_size);
    *section = (struct debug_section){0};
}

static bool unpack(const struct debug_section *section)
{
    const struct cursor packed = section->packed;
    if (section->is_zstd)
        return ZSTD_decompress(section->inflated, section->size, packed.at, packed.left) ==
               section->size;
    struct libdeflate_decompressor *const inflater = libdeflate_alloc_decompressor();
    const bool is_done =
        inflater && libdeflate_zlib_decompress(inflater, packed.at, packed.left, section->inflated,
                                               section->size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_done;
}

static bool inflate_whole(struct debug_section *section)
{
    /* One call for all the pages costs far less than a fault for each. The size is only the file's
     * word, though, so it is trusted only so far. */
    if (section->size >= HUGE_PAGE_SIZE)
        madvise(section->inflated, section->size, MADV_HUGEPAGE);
    madvise(section->inflated, MIN(section->size, DEBUG_SECTION_WHOLE_LIMIT), MADV_POPULATE_WRITE);
    const bool is_done = unpack(section);
    file_map_shed(&section->file->map, section->packed.at, section->packed.left);
    return is_done;
}

static bool start_inflating(struct debug_section *section)
{
    void *const bytes = mmap(NULL, section->size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    section->bytes = section->inflated = bytes;
    if (!section->is_chunked)
        return inflate_whole(section);
    section->chunks = memory_zeroed(chunk_count(section), sizeof *section->chunks);
    z_stream *const start = &section->chunks[0].start;
    start->next_in = section->packed.at;
    return inflateInit(start) == Z_OK && inflateValidate(start, 0) == Z_OK;
}

static bool inflate_chunk(struct debug_section *section, size_t index)
{
    struct section_chunk *const chunk = &section->chunks[index];
    z_stream stream;
    if (inflateCopy(&stream, &chunk->start) != Z_OK)
        return false;
    const uint8_t *const first = stream.next_in;
    stream.avail_in =
        (uInt)MIN(section->packed.left - (size_t)(first - section->packed.at), UINT_MAX);
    stream.next_out = section->inflated + index * CHUNK_SIZE;
    stream.avail_out = (uInt)MIN(section->size - index * CHUNK_SIZE, CHUNK_SIZE);
    madvise(stream.next_out, stream.avail_out, MADV_POPULATE_WRITE);
    chunk->is_present = inflate(&stream, Z_SYNC_FLUSH) >= Z_OK && !stream.avail_out;
    file_map_shed(&section->file->map, first, (size_t)(stream.next_in - first));
    if (chunk->is_present && index + 1 < chunk_count(section) && !chunk[1].start.state)
        chunk->is_present = inflateCopy(&chunk[1].start, &stream) == Z_OK;
    inflateEnd(&stream);
    return chunk->is_present;
}

static void drop_chunk(struct debug_section *section, size_t index)
{
    if (section->chunks[index].is_present)
        madvise(section->inflated + index * CHUNK_SIZE,
                MIN(section->inflated_size - index * CHUNK_SIZE, CHUNK_SIZE), MADV_DONTNEED);
    section->chunks[index].is_present = false;
}

static bool fill_chunks(struct debug_section *section, size_t first, size_t last)
{
    size_t index = first;
    while (!section->chunks[index].start.state)
        index--;
    for (; index <= last; index++) {
        if (section->chunks[index].is_present)
            continue;
        if (!inflate_chunk(section, index))
            return false;
        if (index < first)
            drop_chunk(section, index);
    }
    return true;
}

struct cursor debug_section_read(struct debug_section *section, uint64_t offset, uint64_t size)
{
    const struct cursor nothing = {.failed = true};
    if (offset >= section->size || !size)
        return nothing;
    size = MIN(size, section->size - offset);
    if ((!section->bytes && !start_inflating(section)) ||
        (section->chunks &&
         !fill_chunks(section, offset / CHUNK_SIZE, (offset + size - 1) / CHUNK_SIZE))) {
        section->size = 0;
        return nothing;
    }
    return cursor_over(section->bytes + offset, size);
}

const char *debug_section_string(struct debug_section *section, uint64_t offset)
{
    struct cursor bytes = debug_section_read(section, offset, LONGEST_STRING);
    const char *const text = cursor_string(&bytes);
    return *text ? text : NULL;
}

void debug_section_shed(struct debug_section *section)
{
    if (section->size && !section->inflated_size)
        file_map_shed(&section->file->map, section->bytes, section->size);
    for (size_t i = 0; section->chunks && i < chunk_count(section); i++)
        drop_chunk(section, i);
}
