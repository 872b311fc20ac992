/* The forms in which DWARF writes an attribute's value. */
#pragma once

#include "base/cursor.h"

struct dwarf_format {
    uint16_t version;
    uint8_t address_size, offset_size;
};

/* For a string that stands in place, `number` is its offset in its section. */
struct dwarf_value {
    uint64_t number;
    uint32_t form; /* 0 if the attribute is absent */
};

/* A place in a section. */
struct dwarf_reader {
    struct cursor bytes;
    uint64_t end; /* the offset at which `bytes` end */
};

static inline uint64_t dwarf_reader_offset(const struct dwarf_reader *reader)
{
    return reader->end - reader->bytes.left;
}

/* Most numbers take one byte, and that must not cost a call. */
static inline uint64_t dwarf_uleb(struct cursor *cursor)
{
    return cursor->left && *cursor->at < 0x80 ? cursor_u8(cursor) : cursor_uleb(cursor);
}

/* -1 if the size varies, or the form is unknown. */
int dwarf_form_size(struct dwarf_format format, uint32_t form);
struct dwarf_value dwarf_read_value(struct dwarf_format format, uint32_t form,
                                    struct dwarf_reader *reader);
