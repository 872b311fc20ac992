/* DWARF 2 to 5, as far as naming an address needs it.
 *
 * libdw inflates every section of a file when it opens it, and keeps every line table that it has
 * decoded; a profile of a large program then costs more memory than its debug file has bytes. This
 * reader touches one compilation unit at a time, and can forget it. It never fails: what is damaged
 * reads as absent. */
#pragma once

#include "base/map.h"
#include "image/dwarf/form.h"
#include "image/dwarf/section.h"
#include "image/range_index.h"

enum dwarf_section_name {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_LINE,
    DEBUG_ARANGES,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_ADDR,
    DEBUG_STR_OFFSETS,
    DEBUG_STR,
    DEBUG_LINE_STR,
    DEBUG_SECTION_COUNT,
};

struct dwarf_file {
    struct debug_section sections[DEBUG_SECTION_COUNT];
    struct dwarf_file *shared;    /* dwz's file, or NULL */
    VECTOR(uint64_t) unit_starts; /* of the units seen so far, rising, and of the next one */
    struct map units;             /* offset -> struct dwarf_unit, until the file is shed */
    uint64_t bytes_read;          /* roughly, since it was last shed */
};

/* The attributes that are of interest, by their place in an entry. */
enum dwarf_field {
    FIELD_IGNORED,
    FIELD_NAME,
    FIELD_LINKAGE_NAME,
    FIELD_ORIGIN, /* the abstract origin, or the specification */
    FIELD_DECLARATION_LINE,
    FIELD_DECLARATION_COLUMN,
    FIELD_CALL_FILE,
    FIELD_CALL_LINE,
    FIELD_LOW_PC,
    FIELD_HIGH_PC,
    FIELD_RANGES,
    FIELD_LINE_TABLE,
    FIELD_DIRECTORY,
    FIELD_STR_OFFSETS_BASE,
    FIELD_ADDR_BASE,
    FIELD_RNGLISTS_BASE,
    FIELD_RANGES_BASE,
    FIELD_SPLIT_NAME,
    FIELD_SPLIT_ID,
    FIELD_COUNT,
};

struct dwarf_entry {
    struct dwarf_value fields[FIELD_COUNT];
};

struct dwarf_attribute {
    uint32_t form;
    uint8_t field;
    int64_t constant; /* of DW_FORM_implicit_const */
};

/* What an abbreviation says of the entries that use it. */
struct dwarf_shape {
    uint64_t code;
    uint32_t tag;
    uint32_t first_attribute, attribute_count;
    int32_t size; /* of all its values, or -1 if that varies */
    bool has_children, has_addresses;
};

struct dwarf_unit {
    struct dwarf_file *file;
    uint64_t start, first_entry, end; /* offsets in .debug_info */
    struct dwarf_format format;
    uint8_t type;
    uint64_t split_id;
    struct dwarf_entry root;
    const struct dwarf_unit *skeleton; /* if this unit is its split part */
    uint64_t str_offsets_base, rnglists_base;

    uint64_t next_shape; /* abbreviations are read as far as they are needed */
    bool has_all_shapes;
    VECTOR(struct dwarf_shape) shapes;
    VECTOR(struct dwarf_attribute) attributes;
    struct map shapes_out_of_order; /* code -> index */
};

/* `suffix` is "" or ".dwo". */
void dwarf_file_init(struct dwarf_file *file, const struct elf_file *elf, const char *suffix);
void dwarf_file_deinit(struct dwarf_file *file);
/* Frees its units and the memory behind its sections. */
void dwarf_file_shed(struct dwarf_file *file);
/* Finds where one more unit ends. Returns false after the last one. */
bool dwarf_file_list_unit(struct dwarf_file *file);
/* The unit that starts at `offset`, or NULL; valid until the file is shed. */
struct dwarf_unit *dwarf_file_unit(struct dwarf_file *file, uint64_t offset);

/* The table whose length stands at `offset`. */
struct dwarf_reader dwarf_read_table(struct debug_section *section, uint64_t offset,
                                     uint8_t *offset_size);
/* `bases` gives where a package file keeps this unit's part of each section; it may be NULL. */
bool dwarf_unit_init(struct dwarf_unit *unit, struct dwarf_file *file, uint64_t offset,
                     const uint64_t bases[DEBUG_SECTION_COUNT]);
void dwarf_unit_deinit(struct dwarf_unit *unit);

/* The shape of the entry that starts here, valid until the next call. NULL ends a list of children,
 * or, with `failed` set, the unit. One of the next two calls must follow. */
const struct dwarf_shape *dwarf_read_shape(struct dwarf_unit *unit, struct dwarf_reader *reader);
void dwarf_read_entry(const struct dwarf_unit *unit, const struct dwarf_shape *shape,
                      struct dwarf_reader *reader, struct dwarf_entry *out);
void dwarf_skip_entry(const struct dwarf_unit *unit, const struct dwarf_shape *shape,
                      struct dwarf_reader *reader);
bool dwarf_entry_at(struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *out);
/* Moves `*unit` and `*offset` to the entry that a reference means. */
bool dwarf_follow(struct dwarf_value reference, struct dwarf_unit **unit, uint64_t *offset);
