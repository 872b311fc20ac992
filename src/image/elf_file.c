#include "image/elf_file.h"

#include "base/hash.h"
#include "base/text.h"

#include <errno.h>
#include <sys/stat.h>

enum { HEAD_SIZE = 1024, MOST_SEGMENTS = 1024 };

struct header_table {
    uint64_t offset, entry_size, count;
};

static struct cursor file_part(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    struct cursor all = cursor_over(file->map.bytes, file->map.size);
    cursor_bytes(&all, offset);
    return cursor_slice(&all, size);
}

static struct cursor table_entry(const struct elf_file *file, const struct header_table *table,
                                 uint64_t index)
{
    return file_part(file, table->offset + index * table->entry_size, table->entry_size);
}

static struct elf_segment read_segment(struct cursor *entry, size_t word)
{
    struct elf_segment segment = {.type = cursor_u32(entry)};
    if (word == 8)
        segment.flags = cursor_u32(entry);
    segment.offset = cursor_number(entry, word);
    segment.address = cursor_number(entry, word);
    cursor_bytes(entry, word); /* the physical address */
    segment.file_size = cursor_number(entry, word);
    segment.memory_size = cursor_number(entry, word);
    if (word == 4)
        segment.flags = cursor_u32(entry);
    segment.alignment = cursor_number(entry, word);
    return segment;
}

static void read_segments(struct elf_file *file, const struct header_table *table)
{
    for (uint64_t i = 0; i < MIN(table->count, MOST_SEGMENTS); i++) {
        struct cursor entry = table_entry(file, table, i);
        struct elf_segment segment = read_segment(&entry, file->word_size);
        if (entry.failed)
            return;
        if (segment.memory_size > UINT64_MAX - segment.address)
            continue;
        segment.offset = segment.file_size ? segment.offset : MIN(segment.offset, file->map.size);
        segment.file_size =
            MIN(segment.file_size, file->map.size - MIN(segment.offset, file->map.size));
        vector_push(&file->segments, segment);
    }
}

static struct elf_section read_section(const struct elf_file *file, struct cursor *entry,
                                       uint32_t *name)
{
    *name = cursor_u32(entry);
    struct elf_section section = {.name = "", .type = cursor_u32(entry)};
    section.flags = cursor_number(entry, file->word_size);
    section.address = cursor_number(entry, file->word_size);
    const uint64_t offset = cursor_number(entry, file->word_size);
    section.size = cursor_number(entry, file->word_size);
    section.link = cursor_u32(entry);
    struct cursor contents = file_part(file, offset, section.size);
    if (section.type != SHT_NOBITS && section.type != SHT_NULL && !contents.failed)
        section.bytes = contents.at;
    return section;
}

static void read_sections(struct elf_file *file, struct header_table table, uint32_t names_index)
{
    uint32_t name;
    struct cursor entry = table_entry(file, &table, 0);
    /* Numbers too large for the file header stand in the first section's. */
    const struct elf_section first = read_section(file, &entry, &name);
    table.count = table.count ?: first.size;
    entry = table_entry(file, &table, names_index == SHN_XINDEX ? first.link : names_index);
    const struct elf_section names = read_section(file, &entry, &name);
    const size_t names_size = names.bytes ? names.size : 0;
    file->section_names = memory_zeroed(names_size + 1, 1);
    if (names_size)
        memcpy(file->section_names, names.bytes, names_size);
    for (uint64_t i = 0; i < table.count && !file->is_cut_short; i++) {
        entry = table_entry(file, &table, i);
        struct elf_section section = read_section(file, &entry, &name);
        section.name = file->section_names + MIN(name, names_size);
        file->is_cut_short = entry.failed;
        if (!entry.failed)
            vector_push(&file->sections, section);
    }
}

void build_id_format(const uint8_t *bytes, size_t size, char out[BUILD_ID_TEXT_SIZE])
{
    for (size_t i = 0; i < size && size <= BUILD_ID_MAX_SIZE; i++) {
        *out++ = "0123456789abcdef"[bytes[i] >> 4];
        *out++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *out = '\0';
}

const uint8_t *elf_notes_build_id(struct cursor notes, uint64_t alignment,
                                  char out[BUILD_ID_TEXT_SIZE])
{
    const size_t total = notes.left, step = alignment == 8 ? 8 : 4;
    while (notes.left) {
        const uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
        const uint32_t type = cursor_u32(&notes);
        const uint8_t *const name = cursor_bytes(&notes, name_size);
        cursor_bytes(&notes, (notes.left - total) % step);
        const uint8_t *const bytes = cursor_bytes(&notes, size);
        if (bytes && type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0) {
            build_id_format(bytes, size, out);
            return *out ? bytes : NULL;
        }
        cursor_bytes(&notes, (notes.left - total) % step);
    }
    return NULL;
}

static void find_build_id(struct elf_file *file)
{
    /* A debug file keeps the segments of its image, with offsets that no longer hold. */
    const struct elf_section *const section = elf_file_section(file, ".note.gnu.build-id");
    const uint8_t *bytes = elf_notes_build_id(elf_section_cursor(section), 4, file->build_id);
    if (bytes) {
        if (section->flags & SHF_ALLOC)
            file->build_id_address = section->address + (uint64_t)(bytes - section->bytes);
        return;
    }
    vector_for_each (segment, &file->segments) {
        const struct cursor notes = file_part(file, segment->offset, segment->file_size);
        if (segment->type == PT_NOTE &&
            (bytes = elf_notes_build_id(notes, segment->alignment, file->build_id))) {
            file->build_id_address = segment->address + (uint64_t)(bytes - notes.at);
            return;
        }
    }
}

static struct error *read_headers(struct elf_file *file, const char *path)
{
    struct cursor header = cursor_over(file->map.bytes, file->map.size);
    const uint8_t *const identity = cursor_bytes(&header, EI_NIDENT);
    if (!identity || memcmp(identity, ELFMAG, SELFMAG) != 0)
        return error_new("%s is not an ELF file", path);
    if (identity[EI_DATA] != ELFDATA2LSB)
        return error_new("%s is not a little-endian ELF file", path);
    file->word_size = identity[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    file->type = cursor_u16(&header);
    file->machine = cursor_u16(&header);
    cursor_u32(&header); /* the version */
    file->entry = cursor_number(&header, file->word_size);
    struct header_table segments = {.offset = cursor_number(&header, file->word_size)};
    struct header_table sections = {.offset = cursor_number(&header, file->word_size)};
    cursor_bytes(&header, 6); /* the flags, and this header's size */
    segments.entry_size = cursor_u16(&header);
    segments.count = cursor_u16(&header);
    sections.entry_size = cursor_u16(&header);
    sections.count = cursor_u16(&header);
    const uint16_t names_index = cursor_u16(&header);
    if (header.failed)
        return error_new("%s is a truncated ELF file", path);
    read_segments(file, &segments);
    if (sections.offset)
        read_sections(file, sections, names_index);
    find_build_id(file);
    /* libelf writes to the section headers. */
    file->head_size = MIN(MIN(file->map.size, HEAD_SIZE), sections.offset ?: HEAD_SIZE);
    file->head_hash = hash_bytes(file->map.bytes, file->head_size);
    return NULL;
}

static struct error *create(const struct file_map *map, const char *path, struct elf_file **out)
{
    struct elf_file *const file = memory_zeroed(1, sizeof *file);
    file->map = *map;
    struct error *const error = read_headers(file, path);
    if (error)
        elf_file_destroy(file);
    else
        *out = file;
    return error;
}

struct error *elf_file_open(int fd, const char *path, struct elf_file **out)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode) || status.st_size < EI_NIDENT)
        return error_new("%s is not an ELF file", path);
    struct file_map map;
    const int failure = file_map_init(&map, fd, (size_t)status.st_size);
    return failure ? error_errno(failure, "cannot read %s", path) : create(&map, path, out);
}

struct error *elf_file_adopt(void *bytes, size_t size, const char *path, struct elf_file **out)
{
    struct file_map map;
    file_map_adopt(&map, bytes, size);
    return create(&map, path, out);
}

void elf_file_destroy(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    file_map_deinit(&file->map);
    vector_deinit(&file->segments);
    vector_deinit(&file->sections);
    free(file->section_names);
    free(file);
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
    if (file)
        vector_for_each (section, &file->sections)
            if (text_equal(section->name, name))
                return section;
    return NULL;
}

const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    vector_for_each (segment, &file->segments)
        if (segment->type == type)
            return segment;
    return NULL;
}

struct cursor elf_file_loaded(const struct elf_file *file, uint64_t address)
{
    vector_for_each (segment, &file->segments) {
        const uint64_t offset = address - segment->address;
        if (segment->type == PT_LOAD && offset < segment->file_size)
            return file_part(file, segment->offset + offset, segment->file_size - offset);
    }
    return cursor_over(NULL, 0);
}

uint64_t elf_file_dynamic(const struct elf_file *file, uint64_t tag)
{
    const struct elf_segment *const segment = elf_file_segment(file, PT_DYNAMIC);
    if (!segment)
        return 0;
    struct cursor entries = file_part(file, segment->offset, segment->file_size);
    for (uint64_t found; (found = cursor_number(&entries, file->word_size)) != DT_NULL;) {
        const uint64_t value = cursor_number(&entries, file->word_size);
        if (found == tag)
            return value >= file->load_bias ? value - file->load_bias : value;
    }
    return 0;
}

bool elf_file_is_intact(const struct elf_file *file)
{
    return !file_map_is_truncated(&file->map) &&
           hash_bytes(file->map.bytes, file->head_size) == file->head_hash;
}

Elf *elf_file_libelf(struct elf_file *file)
{
    if (!file->elf && elf_version(EV_CURRENT) != EV_NONE)
        file->elf = elf_memory((char *)file->map.bytes, file->map.size);
    return file->elf;
}

void elf_file_shed(const struct elf_file *file)
{
    vector_for_each (section, &file->sections)
        file_map_shed(&file->map, section->bytes, section->size);
}
