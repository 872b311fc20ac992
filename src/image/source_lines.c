#include "image/source_lines.h"

#include "image/dwarf/lines.h"
#include "image/dwarf/scope_names.h"
#include "image/dwarf/split.h"
#include "image/dwarf/unit_index.h"
#include "image/go_table.h"
#include "image/image_state.h"

enum {
    CACHED_UNITS = 4,
    SHED_AFTER_BYTES = 24 << 20,
    DEEPEST_INLINING = 1024,
};

struct decoded_unit {
    bool is_used;
    struct dwarf_unit unit;
    struct split_unit *split;
    struct line_table lines;
    struct scope_tree scopes;
};

struct source_tables {
    bool has_dwarf, has_go_table, has_sought_package;
    struct dwarf_file dwarf, shared;
    struct split_file package;
    struct unit_index index;
    struct decoded_unit units[CACHED_UNITS];
    size_t units_decoded;
    struct go_table go_table;
    struct source_frames frames;
};

static void forget_unit(struct decoded_unit *decoded)
{
    scope_tree_deinit(&decoded->scopes);
    line_table_deinit(&decoded->lines);
    split_unit_destroy(decoded->split);
    dwarf_unit_deinit(&decoded->unit);
    *decoded = (struct decoded_unit){0};
}

void source_tables_destroy(struct source_tables *tables)
{
    if (!tables)
        return;
    for (size_t i = 0; i < CACHED_UNITS; i++)
        forget_unit(&tables->units[i]);
    unit_index_deinit(&tables->index);
    split_file_deinit(&tables->package);
    dwarf_file_deinit(&tables->shared);
    dwarf_file_deinit(&tables->dwarf);
    vector_deinit(&tables->frames);
    free(tables);
}

static struct source_tables *load(struct image *image)
{
    if (image->source)
        return image->source;
    struct source_tables *const tables = image->source = memory_zeroed(1, sizeof *tables);
    const bool is_intact = image_is_intact(image);
    const struct elf_file *const file = image_dwarf_file(image);
    tables->has_go_table = is_intact && go_table_init(&tables->go_table, image->file);
    tables->has_dwarf = file && (file == image->file ? is_intact : elf_file_is_intact(file));
    if (tables->has_dwarf) {
        dwarf_file_init(&tables->dwarf, file, "");
        unit_index_init(&tables->index, &tables->dwarf);
    }
    if (image->shared_debug_file && elf_file_is_intact(image->shared_debug_file)) {
        dwarf_file_init(&tables->shared, image->shared_debug_file, "");
        tables->dwarf.shared = &tables->shared;
    }
    return tables;
}

static void bound_memory(struct source_tables *tables)
{
    struct dwarf_file *const files[] = {&tables->dwarf, &tables->shared, &tables->package.dwarf};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i]->bytes_read > SHED_AFTER_BYTES)
            dwarf_file_shed(files[i]);
}

/* Units are indexed on the way to those that are decoded, so that one pass over the section does.
 */
static void index_up_to(struct source_tables *tables, uint64_t offset)
{
    do
        bound_memory(tables);
    while (unit_index_advance(&tables->index, &tables->dwarf, offset));
}

static bool find_unit(struct source_tables *tables, uint64_t address, uint64_t *offset)
{
    if (unit_index_find_listed(&tables->index, address, offset))
        return true;
    index_up_to(tables, UINT64_MAX);
    return unit_index_find_unlisted(&tables->index, address, offset);
}

static struct dwarf_unit *entries_of(struct decoded_unit *decoded)
{
    return decoded->split ? &decoded->split->unit : &decoded->unit;
}

static struct decoded_unit *decode_unit(struct image *image, uint64_t offset)
{
    struct source_tables *const tables = image->source;
    for (size_t i = 0; i < CACHED_UNITS; i++)
        if (tables->units[i].is_used && tables->units[i].unit.start == offset)
            return &tables->units[i];
    index_up_to(tables, offset);
    struct decoded_unit *const decoded = &tables->units[tables->units_decoded++ % CACHED_UNITS];
    forget_unit(decoded);
    decoded->is_used = true;
    if (!dwarf_unit_init(&decoded->unit, &tables->dwarf, offset, NULL))
        return decoded;
    if (decoded->unit.split_id && !tables->has_sought_package) {
        tables->has_sought_package = true;
        split_package_init(&tables->package, image);
    }
    decoded->split = split_unit_open(image, &tables->package, &decoded->unit);
    line_table_init(&decoded->lines, &decoded->unit);
    scope_tree_init(&decoded->scopes, entries_of(decoded));
    return decoded;
}

/* Each inlined call gives the place in its caller; the line table gives only the innermost. */
static void add_frames(struct decoded_unit *decoded, uint64_t address, struct source_frames *frames)
{
    const struct line_row *const row = line_table_find(&decoded->lines, address);
    struct source_frame frame = {0};
    if (row) {
        frame.file = line_table_path(&decoded->lines, &decoded->unit, row->file);
        frame.line = row->line;
    }
    uint32_t id = scope_tree_find(&decoded->scopes, address);
    /* Without its split part, a line here could be that of an inlined function. */
    if (!id && row && (decoded->split || !decoded->unit.split_id))
        vector_push(frames, frame);
    while (id) {
        const struct scope *const scope =
            scope_tree_name(&decoded->scopes, entries_of(decoded), id);
        frame.name = scope->name;
        frame.start_line = scope->start_line;
        if (frames->count < DEEPEST_INLINING || !scope->caller)
            vector_push(frames, frame);
        id = scope->caller;
        frame.file = id ? line_table_path(&decoded->lines, &decoded->unit, scope->call_file) : NULL;
        frame.line = scope->call_line;
    }
}

size_t image_source_frames(struct image *image, uint64_t address, const struct source_frame **out)
{
    struct source_tables *const tables = load(image);
    tables->frames.count = 0;
    if (tables->has_go_table)
        go_table_frames(&tables->go_table, address, &tables->frames);
    uint64_t offset;
    if (!tables->frames.count && tables->has_dwarf && find_unit(tables, address, &offset))
        add_frames(decode_unit(image, offset), address, &tables->frames);
    *out = tables->frames.items;
    return tables->frames.count;
}

uint64_t image_source_unit(struct image *image, uint64_t address)
{
    const struct source_tables *const tables = load(image);
    uint64_t offset;
    /* Unlisted units come last, and by address, which mostly follows their order. */
    return unit_index_find_listed(&tables->index, address, &offset) ? offset
                                                                    : address | UINT64_C(1) << 63;
}

void image_source_trim(struct image *image)
{
    const bool had_dwarf = image->source && image->source->has_dwarf;
    source_tables_destroy(TAKE(image->source));
    if (had_dwarf)
        elf_file_shed(image_dwarf_file(image));
}
