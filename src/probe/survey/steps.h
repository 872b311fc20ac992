/* The steps that build a code map, in their order. Only survey.c and they include this. */
#pragma once

#include "base/map.h"
#include "probe/survey/code_map.h"

/* An address that an instruction takes or reads. */
struct reference {
    uint64_t target;
    uint32_t range; /* of the instruction */
    bool is_read;
    bool is_guess; /* a constant, which may only look like an address */
};

/* A restartable sequence. */
struct sequence {
    uint64_t start, end, handler;
};

struct survey {
    struct code_map *map;
    VECTOR(struct reference) references;
    struct map referenced; /* the targets of those */
    struct map stored;     /* a place in data -> the address of code that it holds */
    struct map slots;      /* of the bindings */
    VECTOR(struct sequence) sequences;
    struct address_list continuations;
    struct address_list block_register_users; /* which may yet turn out to be data */
    struct instruction_cache decoded;
};

/* Divides the code into functions, named parts and gaps. */
void survey_ranges(struct code_map *map);
/* Lists the restartable sequences that data describes. */
void survey_find_sequences(struct survey *survey);
/* Decodes every range, and lists its transfers and references. */
void survey_instructions(struct survey *survey);
/* Marks the ways into code. */
void survey_entrances(struct survey *survey);
/* Finds the parts that have no name, and the function of each part. */
void survey_owners(struct survey *survey);
/* Marks where computed jumps lead, and doubts the functions in which that is not certain. */
void survey_jumps(struct survey *survey);
/* Doubts the functions that take the address of a restartable sequence's handler. */
void survey_doubt_undescribed_sequences(struct survey *survey);
/* Marks what is code and what is padding, and closes off what is doubted. */
void survey_reach(struct code_map *map);
/* Keeps all patches away from the listed sequences. */
void survey_pin_sequences(struct survey *survey);

/* A table of `function` leads to `target`, so the code there is its part, if it is nobody's. */
void survey_adopt_case(struct code_map *map, struct code_range *function, uint64_t target);

static inline struct cursor survey_data_at(const struct code_map *map, uint64_t address)
{
    size_t size = 0;
    const uint8_t *const bytes = image_bytes_at(map->image, address, &size);
    return cursor_over(bytes, bytes ? size : 0);
}

static inline bool survey_stored_at(const struct survey *survey, uint64_t place, uint64_t *out)
{
    const struct map_entry *const entry =
        place == MAP_NO_KEY ? NULL : map_find(&survey->stored, place);
    *out = entry ? entry->value : 0;
    return entry;
}

static inline void survey_mark(struct code_map *map, uint64_t address, unsigned marks)
{
    if (code_map_holds(map, address))
        map->marks[address - map->start] |= (uint16_t)marks;
}

static inline void survey_doubt(struct code_range *range, enum range_doubt doubt)
{
    range->doubt = MAX(range->doubt, doubt);
}
