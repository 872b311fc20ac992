#include "image/fields.h"

#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"
#include "image/debug_file.h"

#include <ctype.h>
#include <dwarf.h>
#include <inttypes.h>

enum {
    DEEPEST_NESTING = 32, /* of scopes and of types; damaged DWARF may nest without end */
    SHORT_ARRAY = 64,     /* elements; these are always told apart */
    MOST_DIMENSIONS = 8,
};

struct field_index {
    struct image *image;
    Dwarf_CU *last_unit; /* that was read */
    bool is_complete;
    VECTOR(Dwarf_Die) variables;
    struct map by_address[2]; /* global, thread-local -> an index of `variables` */
};

struct field_index *field_index_create(struct image *image)
{
    struct field_index *const index = memory_zeroed(1, sizeof *index);
    index->image = image_retain(image);
    return index;
}

void field_index_destroy(struct field_index *index)
{
    vector_deinit(&index->variables);
    map_deinit(&index->by_address[false]);
    map_deinit(&index->by_address[true]);
    image_release(index->image);
    free(index);
}

static bool read_operand(Dwarf_Attribute *location, const Dwarf_Op *operation, uint64_t *out)
{
    Dwarf_Attribute indirect;
    switch (operation->atom) {
    case DW_OP_addr:
    case DW_OP_const4u:
    case DW_OP_const8u:
    case DW_OP_constu:
        *out = operation->number;
        return true;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return dwarf_getlocation_attr(location, operation, &indirect) == 0 &&
               dwarf_formaddr(&indirect, out) == 0;
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        return dwarf_getlocation_attr(location, operation, &indirect) == 0 &&
               dwarf_formudata(&indirect, out) == 0;
    default:
        return false;
    }
}

static void add_variable(struct field_index *index, Dwarf_Die *variable)
{
    Dwarf_Attribute location;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    uint64_t address = 0;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &operations, &count) != 0 || !count ||
        !read_operand(&location, operations, &address) || address == MAP_NO_KEY)
        return;
    const bool is_thread_local = count == 2 && (operations[1].atom == DW_OP_form_tls_address ||
                                                operations[1].atom == DW_OP_GNU_push_tls_address);
    if (count == 1 || is_thread_local) {
        map_insert(&index->by_address[is_thread_local], address)->value = index->variables.count;
        vector_push(&index->variables, *variable);
    }
}

static void add_scope(struct field_index *index, Dwarf_Die *scope, unsigned depth)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable)
            add_variable(index, &child);
        else if (depth < DEEPEST_NESTING &&
                 (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
                  tag == DW_TAG_lexical_block))
            add_scope(index, &child, depth + 1);
    }
}

static Dwarf_Die *find_variable(struct field_index *index, const struct field_query *query)
{
    const struct map_entry *entry = NULL;
    while (!(entry = map_find(&index->by_address[query->is_thread_local], query->variable)) &&
           !index->is_complete) {
        Dwarf *const dwarf = image_dwarf(index->image);
        Dwarf_Die unit, split;
        uint8_t type = 0;
        index->is_complete = !dwarf || dwarf_get_units(dwarf, index->last_unit, &index->last_unit,
                                                       NULL, &type, &unit, &split) != 0;
        if (!index->is_complete)
            add_scope(index, type == DW_UT_skeleton && split.addr ? &split : &unit, 0);
    }
    return entry ? &index->variables.items[entry->value] : NULL;
}

static bool type_of(Dwarf_Die *owner, Dwarf_Die *out)
{
    Dwarf_Attribute attribute;
    if (!dwarf_formref_die(dwarf_attr_integrate(owner, DW_AT_type, &attribute), out) ||
        dwarf_peel_type(out, out) != 0)
        return false;
    /* With type units, the definition is behind a stub. */
    return !dwarf_attr(out, DW_AT_signature, &attribute) || dwarf_formref_die(&attribute, out);
}

static bool number_of(Dwarf_Die *owner, unsigned name, uint64_t *out)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(owner, name, &attribute), out) == 0;
}

/* A walk from a variable down to the part that holds one byte. */
struct descent {
    Dwarf_Die type;
    uint64_t offset; /* in `type` */
    uint64_t resolution;
    FILE *path;
};

/* Fortran's arrays run the other way and start at 1; they are left unnamed. */
static size_t read_dimensions(Dwarf_Die *array, uint64_t counts[MOST_DIMENSIONS])
{
    size_t rank = 0;
    uint64_t ordering = 0;
    Dwarf_Die range;
    if (number_of(array, DW_AT_ordering, &ordering) && ordering == DW_ORD_col_major)
        return 0;
    for (int end = dwarf_child(array, &range); !end; end = dwarf_siblingof(&range, &range)) {
        if (rank == MOST_DIMENSIONS)
            return 0;
        if (!number_of(&range, DW_AT_count, &counts[rank]))
            counts[rank] =
                number_of(&range, DW_AT_upper_bound, &counts[rank]) ? counts[rank] + 1 : 0;
        rank++;
    }
    return rank;
}

static bool enter_array(struct descent *descent)
{
    uint64_t counts[MOST_DIMENSIONS], strides[MOST_DIMENSIONS];
    const size_t rank = read_dimensions(&descent->type, counts);
    Dwarf_Die element;
    if (!rank || !type_of(&descent->type, &element) ||
        dwarf_aggregate_size(&element, &strides[rank - 1]) != 0)
        return false;
    for (size_t i = rank - 1; i > 0; i--)
        strides[i - 1] = strides[i] * counts[i];
    for (size_t i = 0; i < rank; i++) {
        if (!strides[i])
            return false;
        if ((counts[i] && counts[i] <= SHORT_ARRAY) || strides[i] >= descent->resolution)
            fprintf(descent->path, "[%" PRIu64 "]", descent->offset / strides[i]);
        else
            fputs("[*]", descent->path);
        descent->offset %= strides[i];
    }
    descent->type = element;
    return true;
}

struct member {
    Dwarf_Die type;
    uint64_t start, size;
    const char *name; /* NULL for a base class or an anonymous member */
};

static bool read_member(Dwarf_Die *entry, struct member *out)
{
    const int tag = dwarf_tag(entry);
    *out = (struct member){.name = dwarf_diename(entry)};
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
        dwarf_hasattr(entry, DW_AT_declaration) || !type_of(entry, &out->type) ||
        dwarf_aggregate_size(&out->type, &out->size) != 0)
        return false;
    uint64_t first_bit = 0, bits = 0;
    if (number_of(entry, DW_AT_data_bit_offset, &first_bit) &&
        number_of(entry, DW_AT_bit_size, &bits)) {
        out->start = first_bit / 8;
        out->size = (first_bit % 8 + bits + 7) / 8;
        return true;
    }
    /* An empty base class claims one byte, and shares it with a real member. */
    if (tag == DW_TAG_inheritance && out->size == 1)
        return false;
    return !dwarf_hasattr(entry, DW_AT_data_member_location) ||
           number_of(entry, DW_AT_data_member_location, &out->start);
}

/* The insides of std::atomic, std::array or a mutex, which nobody wrote in the source. */
static bool is_library_detail(const char *name)
{
    return text_starts_with(name, "_M_") ||
           (text_starts_with(name, "__") && isalpha((unsigned char)name[2]));
}

/* Where members overlap, as in a union, nothing tells which one was meant. */
static bool enter_structure(struct descent *descent)
{
    struct member found = {0}, member;
    size_t matches = 0;
    Dwarf_Die entry;
    for (int end = dwarf_child(&descent->type, &entry); !end;
         end = dwarf_siblingof(&entry, &entry)) {
        if (read_member(&entry, &member) && descent->offset - member.start < member.size) {
            /* A class may put members into the padding at the end of its base. */
            matches = matches && !found.name && member.start > found.start ? 1 : matches + 1;
            found = member;
        }
    }
    if (matches != 1)
        return false;
    if (found.name && !is_library_detail(found.name))
        fprintf(descent->path, ".%s", found.name);
    descent->type = found.type;
    descent->offset -= found.start;
    return true;
}

static bool descend(struct descent *descent)
{
    switch (dwarf_tag(&descent->type)) {
    case DW_TAG_array_type:
        return enter_array(descent);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return enter_structure(descent);
    default:
        return false;
    }
}

char *field_index_path(struct field_index *index, const struct field_query *query)
{
    char *path = NULL;
    size_t length = 0;
    struct descent descent = {.offset = query->offset, .resolution = query->resolution};
    Dwarf_Die *const variable = find_variable(index, query);
    if (!variable || !type_of(variable, &descent.type) ||
        !(descent.path = open_memstream(&path, &length)))
        return string_copy("");
    for (unsigned depth = 0; depth < DEEPEST_NESTING && descend(&descent);)
        depth++;
    fclose(descent.path);
    return path ?: string_copy("");
}
