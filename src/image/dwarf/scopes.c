#include "image/dwarf/scopes.h"

#include "image/dwarf/value.h"

#include <dwarf.h>

/* What encloses the entries of one list of children. */
struct level {
    uint32_t scope, container;
    uint64_t function; /* its entry, if no container is nearer */
};

static uint32_t add_scope(struct scope_tree *tree, const struct dwarf_unit *unit,
                          const struct dwarf_entry *entry, uint64_t offset, uint32_t caller)
{
    const uint32_t id = (uint32_t)tree->scopes.count;
    /* A function without code is abstract or was dropped, and so is all that it has inlined. */
    if (!dwarf_add_ranges(unit, entry, &tree->index, id) && !caller)
        return 0;
    vector_push(&tree->scopes, {offset, caller, (uint32_t)entry->fields[FIELD_CALL_FILE].number,
                                (uint32_t)entry->fields[FIELD_CALL_LINE].number});
    return id;
}

static bool is_container(const struct dwarf_shape *shape)
{
    return shape->has_children &&
           (shape->tag == DW_TAG_namespace || shape->tag == DW_TAG_class_type ||
            shape->tag == DW_TAG_structure_type || shape->tag == DW_TAG_union_type);
}

/* Returns what encloses the entry's children. */
static struct level read_one(struct scope_tree *tree, struct dwarf_unit *unit,
                             const struct dwarf_shape *shape, struct dwarf_reader *reader,
                             uint64_t offset, struct level level)
{
    if (shape->tag == DW_TAG_subprogram) {
        level.scope = 0;
        level.function = offset;
    }
    if ((shape->tag == DW_TAG_subprogram && shape->has_addresses) ||
        (shape->tag == DW_TAG_inlined_subroutine && level.scope)) {
        struct dwarf_entry entry;
        dwarf_read_entry(unit, shape, reader, &entry);
        level.scope = add_scope(tree, unit, &entry, offset, level.scope);
        return level;
    }
    dwarf_skip_entry(unit, shape, reader);
    if (is_container(shape)) {
        vector_push(&tree->containers, {offset, unit->end, level.function, level.container,
                                        shape->tag == DW_TAG_namespace});
        level.container = (uint32_t)tree->containers.count - 1;
        level.function = 0;
    }
    return level;
}

void scope_tree_init(struct scope_tree *tree, struct dwarf_unit *unit)
{
    *tree = (struct scope_tree){0};
    vector_resize(&tree->scopes, 1);
    vector_resize(&tree->containers, 1);
    struct dwarf_reader reader = {debug_section_read(&unit->file->sections[DEBUG_INFO],
                                                     unit->first_entry,
                                                     unit->end - unit->first_entry),
                                  unit->end};
    unit->file->bytes_read += reader.bytes.left;
    AUTO_VECTOR(struct level) levels = {0};
    vector_resize(&levels, 1);
    while (reader.bytes.left && tree->index.ranges.count < DWARF_MOST_RANGES) {
        const uint64_t offset = dwarf_reader_offset(&reader);
        const struct dwarf_shape *const shape = dwarf_read_shape(unit, &reader);
        const struct level level = vector_last(&levels);
        if (shape) {
            const struct level inner = read_one(tree, unit, shape, &reader, offset, level);
            if (shape->has_children)
                vector_push(&levels, inner);
        } else if (levels.count > 1) {
            levels.count--;
            if (level.container != vector_last(&levels).container)
                tree->containers.items[level.container].end = offset;
        }
    }
    range_index_seal(&tree->index);
}

void scope_tree_deinit(struct scope_tree *tree)
{
    if (tree->foreign)
        scope_tree_deinit(tree->foreign);
    free(TAKE(tree->foreign));
    vector_deinit(&tree->scopes);
    vector_deinit(&tree->containers);
    range_index_deinit(&tree->index);
    arena_deinit(&tree->names);
}

uint32_t scope_tree_find(const struct scope_tree *tree, uint64_t address)
{
    const struct indexed_range *const range = range_index_find(&tree->index, address);
    return range ? range->value : 0;
}
