/* GCC gives no linkage name to what no other unit can call, such as a lambda. Those names are put
 * together from the entries around them. An unnamed class gets its place among its like in the
 * source, which stays the same when lines move. */
#include "image/dwarf/scope_names.h"

#include "base/text.h"
#include "image/demangle.h"
#include "image/dwarf/value.h"

#include <dwarf.h>

enum {
    MOST_REFERENCES = 8,
    MOST_QUALIFIERS = 16,
    MOST_MEMBERS_READ = 256,
    MOST_NEIGHBOURS = 1024, /* on each side of an unnamed class */
};

struct naming {
    struct scope_tree *tree;
    struct dwarf_unit *unit;
    unsigned qualifiers_left;
};

struct unnamed_class {
    uint64_t position; /* its line and column */
    bool is_lambda;
};

static char *function_name(struct naming naming, uint64_t offset, uint32_t *start_line);

static const char *name_of(const struct dwarf_unit *unit, const struct dwarf_entry *entry)
{
    return dwarf_string(unit, DEBUG_INFO, entry->fields[FIELD_NAME]);
}

/* A lambda's functions are nowhere declared, and are named for it or are operators. */
static bool is_lambda(struct dwarf_unit *unit, const struct container *container)
{
    struct dwarf_reader reader = {debug_section_read(
        &unit->file->sections[DEBUG_INFO], container->entry, container->end - container->entry)};
    reader.end = container->entry + reader.bytes.left;
    for (size_t i = 0; i < MOST_MEMBERS_READ && reader.bytes.left; i++) {
        const struct dwarf_shape *const shape = dwarf_read_shape(unit, &reader);
        if (!shape)
            continue;
        struct dwarf_entry member;
        dwarf_read_entry(unit, shape, &reader, &member);
        if (shape->tag != DW_TAG_subprogram)
            continue;
        const char *const name = name_of(unit, &member) ?: "";
        return strstr(name, "<lambda") ||
               (text_starts_with(name, "operator") && !member.fields[FIELD_DECLARATION_LINE].form);
    }
    return false;
}

static bool read_unnamed(struct dwarf_unit *unit, const struct container *container,
                         struct unnamed_class *out)
{
    struct dwarf_entry entry;
    if (container->is_namespace || !dwarf_entry_at(unit, container->entry, &entry) ||
        entry.fields[FIELD_NAME].form)
        return false;
    out->position = map_pair((uint32_t)entry.fields[FIELD_DECLARATION_LINE].number,
                             (uint32_t)entry.fields[FIELD_DECLARATION_COLUMN].number);
    out->is_lambda = is_lambda(unit, container);
    return true;
}

static char *unnamed_class_name(struct naming naming, size_t id)
{
    const struct container *const all = naming.tree->containers.items;
    const size_t end = MIN(naming.tree->containers.count, id + MOST_NEIGHBOURS);
    struct unnamed_class own = {0};
    read_unnamed(naming.unit, &all[id], &own);
    size_t number = 1;
    for (size_t i = id > MOST_NEIGHBOURS ? id - MOST_NEIGHBOURS : 1; i < end; i++) {
        struct unnamed_class other;
        number += all[i].function == all[id].function && all[i].outer == all[id].outer &&
                  read_unnamed(naming.unit, &all[i], &other) && other.is_lambda == own.is_lambda &&
                  (other.position < own.position || (other.position == own.position && i < id));
    }
    return string_format("{%s#%zu}", own.is_lambda ? "lambda" : "unnamed type", number);
}

static char *container_name(struct naming naming, size_t id)
{
    const struct container *const container = &naming.tree->containers.items[id];
    struct dwarf_entry entry;
    const char *const name =
        dwarf_entry_at(naming.unit, container->entry, &entry) ? name_of(naming.unit, &entry) : NULL;
    if (name || container->is_namespace)
        return string_copy(name ?: "(anonymous namespace)");
    return unnamed_class_name(naming, id);
}

/* Takes both strings. */
static char *join(char *outer, char *inner)
{
    char *const joined = string_format("%s::%s", outer, inner);
    free(outer);
    free(inner);
    return joined;
}

static char *qualified_name(struct naming naming, uint64_t offset, const char *name)
{
    char *result = string_copy(name);
    for (size_t id = vector_address_rank(&naming.tree->containers, offset) - 1;
         id && naming.qualifiers_left; id = naming.tree->containers.items[id].outer) {
        const struct container *const container = &naming.tree->containers.items[id];
        if (offset >= container->end)
            continue;
        naming.qualifiers_left--;
        result = join(container_name(naming, id), result);
        if (container->function) {
            AUTO_FREE char *function = function_name(naming, container->function, &(uint32_t){0});
            return function ? join(demangle(function), result) : result;
        }
    }
    return result;
}

/* With link-time optimisation the declaration is in another unit. To read all of that one is dear,
 * so it is done only for a name that says nothing by itself. */
static char *foreign_name(struct naming naming, struct dwarf_unit *unit, uint64_t offset,
                          const char *name)
{
    struct scope_tree *const tree = naming.tree;
    char *const plain = string_copy(name);
    if (!text_starts_with(plain, "operator()") || unit->file != naming.unit->file ||
        naming.qualifiers_left < MOST_QUALIFIERS)
        return plain;
    if (!tree->foreign)
        tree->foreign = memory_zeroed(1, sizeof *tree->foreign);
    if (!tree->foreign->containers.count || tree->foreign_start != unit->start) {
        scope_tree_deinit(tree->foreign);
        scope_tree_init(tree->foreign, unit);
        tree->foreign_start = unit->start;
    }
    char *const result =
        qualified_name((struct naming){tree->foreign, unit, MOST_QUALIFIERS}, offset, plain);
    free(plain);
    return result;
}

/* The linkage name, or else the qualified one, or else NULL. */
static char *function_name(struct naming naming, uint64_t offset, uint32_t *start_line)
{
    AUTO_FREE char *plain = NULL;
    char *linked = NULL;
    struct dwarf_unit *at = naming.unit;
    struct dwarf_entry entry;
    for (size_t i = 0; i < MOST_REFERENCES && dwarf_entry_at(at, offset, &entry); i++) {
        *start_line = *start_line ?: (uint32_t)entry.fields[FIELD_DECLARATION_LINE].number;
        const char *const label = dwarf_string(at, DEBUG_INFO, entry.fields[FIELD_LINKAGE_NAME]);
        /* In C a linkage name is an assembler label, such as glibc's hidden aliases. */
        if (!linked && label && (text_starts_with(label, "_Z") || text_starts_with(label, "_R")))
            linked = string_copy(label);
        const char *const name = linked || plain ? NULL : name_of(at, &entry);
        if (name)
            plain = at == naming.unit ? qualified_name(naming, offset, name)
                                      : foreign_name(naming, at, offset, name);
        if (!dwarf_follow(entry.fields[FIELD_ORIGIN], &at, &offset))
            break;
    }
    return linked ?: TAKE(plain);
}

const struct scope *scope_tree_name(struct scope_tree *tree, struct dwarf_unit *unit, uint32_t id)
{
    struct scope *const scope = &tree->scopes.items[id];
    if (scope->is_named)
        return scope;
    scope->is_named = true;
    AUTO_FREE char *name = function_name((struct naming){tree, unit, MOST_QUALIFIERS}, scope->entry,
                                         &scope->start_line);
    scope->name = name ? arena_string(&tree->names, name, strlen(name)) : NULL;
    return scope;
}
