/* What is known about every byte of one image's code, from the file alone.
 *
 * A patch is safe only if nothing enters the bytes that it overwrites except at their start. So
 * the whole image is decoded once, and every way into code is marked: branches, return addresses,
 * jump tables, landing pads, and addresses taken in code or stored in data. Marking too much only
 * costs coverage. Where the ways in cannot be known, a function is `doubted`, and all of it beyond
 * its prologue is left alone. Addresses are file addresses. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"
#include "image/code_layout.h"
#include "image/symbols.h"

enum code_mark {
    MARK_START = 1 << 0,   /* an instruction starts here */
    MARK_ENTERED = 1 << 1, /* control may arrive other than from the instruction before */
    MARK_HIDDEN = 1 << 2,  /* and not only by direct branches or returns */
    MARK_LABEL = 1 << 3,   /* code takes this address */
    MARK_FIXED = 1 << 4,   /* the instruction must run where it is */
    MARK_STOPS = 1 << 5,   /* control does not go on to the next instruction */
    MARK_FILLER = 1 << 6,
    MARK_REACHED = 1 << 7, /* the instruction is known to be code */
    MARK_SPARE = 1 << 8,   /* this byte is padding that never runs */
    MARK_RETURNED_TO = 1 << 9,
    MARK_POINTED_AT = 1 << 10,  /* a pointer may hold this address, which starts no function */
    MARK_CASE = 1 << 11,        /* a jump that is understood leads here */
    MARK_RESTARTABLE = 1 << 12, /* a restartable sequence needs this byte as it is */
    MARK_BRANCHED_TO = 1 << 13, /* by a direct jump, branch or call */
    MARK_LANDING_PAD = 1 << 14,
};

enum range_kind {
    RANGE_FUNCTION,
    RANGE_PART, /* split off a function, as `.cold` code is */
    RANGE_GAP,  /* padding, or code that no table describes */
};

enum range_doubt {
    DOUBT_NONE,
    DOUBT_JUMPS,       /* a computed jump has targets that were not found */
    DOUBT_DATA,        /* not all of it is instructions */
    DOUBT_INSPECTED,   /* its first bytes are read, as a signal trampoline's are by unwinders */
    DOUBT_RESTARTABLE, /* it describes a restartable sequence only as it runs */
};

#define NO_RANGE UINT32_MAX

struct code_range {
    uint64_t start, end;
    const uint8_t *bytes;
    const struct image_symbol *names; /* its aliases, best first */
    uint32_t name_count;
    struct {
        const struct transfer *items;
        size_t count;
    } transfers;        /* its part of the map's */
    uint32_t owner;     /* the function of which it is part; itself for a function; or NO_RANGE */
    uint32_t next_part; /* of the same function, or NO_RANGE */
    enum range_kind kind;
    enum range_doubt doubt;
    bool is_called, is_referenced;
    bool has_labels; /* some of it is MARK_POINTED_AT */
    bool has_computed_jump;
    bool loads_slot; /* of a binding, without calling through it there and then */
};

/* An instruction that changes the flow of control. */
struct transfer {
    uint64_t address;
    uint64_t target; /* of a computed one: the slot that it was surely loaded from, or 0 */
    uint8_t flow;    /* an enum instruction_flow */
    uint8_t length;
    bool stays_inside;     /* a computed jump that is known not to leave its function */
    bool follows_epilogue; /* closely */
};

struct code_map {
    struct image *image;
    uint64_t start, size;
    uint16_t *marks; /* enum code_mark for each byte, and for one beyond */
    struct code_area_list areas;
    VECTOR(struct code_range) ranges;  /* rising; they cover all code but the PLT */
    VECTOR(struct transfer) transfers; /* rising */
    struct address_list landing_pads;
    struct map loaded_slots; /* of the bindings whose address an instruction loads */
    bool uses_block_register;
    bool may_use_shadow_stack; /* which lets only a real call push a return address */
};

static inline bool code_map_holds(const struct code_map *map, uint64_t address)
{
    return address - map->start < map->size;
}

static inline unsigned code_map_marks(const struct code_map *map, uint64_t address)
{
    return code_map_holds(map, address) ? map->marks[address - map->start] : 0;
}

static inline const struct code_range *code_map_next_part(const struct code_map *map,
                                                          const struct code_range *range)
{
    return range->next_part == NO_RANGE ? NULL : &map->ranges.items[range->next_part];
}

/* The function's own range comes first. */
#define code_map_for_each_part(part, map, function) \
    for (const struct code_range *(part) = (function); part; (part) = code_map_next_part(map, part))

/* The start of the last instruction below `address`; outside the code if there is none. */
uint64_t code_map_instruction_before(const struct code_map *map, uint64_t address);
/* NULL outside the code, and in the PLT. */
struct code_range *code_map_range_at(const struct code_map *map, uint64_t address);
/* From `address` to the end of its area; empty outside the code. */
struct cursor code_map_bytes(const struct code_map *map, uint64_t address);
bool code_map_decode(const struct code_map *map, uint64_t address, struct instruction *out);
/* The slot through which a transfer goes, at once or by way of a register or a PLT entry; else 0.
 */
uint64_t code_map_slot_of(const struct code_map *map, const struct transfer *transfer);
