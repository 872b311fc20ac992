/* The steps that build a code map, in their order. Only survey.c and they include this. */
#pragma once

#include "probe/survey/code_map.h"

/* An address that an instruction takes or reads. */
struct reference {
    uint64_t target;
    uint32_t range;
    bool is_read;
};

struct survey {
    struct code_map *map;
    VECTOR(struct reference) references;
    struct address_list continuations;
    struct address_list block_register_users; /* which may yet turn out to be data */
    struct instruction_cache decoded;
};

/* Divides the code into functions, named parts and gaps. */
void survey_ranges(struct code_map *map);
/* Decodes every range, and lists its transfers and references. */
void survey_instructions(struct survey *survey);
/* Marks the ways into code. */
void survey_entrances(struct survey *survey);
/* Finds the parts that have no name, and the function of each part. */
void survey_owners(struct survey *survey);
/* Marks what is code and what is padding, and closes off what is doubted. */
void survey_reach(struct code_map *map);

static inline void survey_mark(struct code_map *map, uint64_t address, unsigned marks)
{
    if (code_map_holds(map, address))
        map->marks[address - map->start] |= (uint16_t)marks;
}

static inline void survey_doubt(struct code_range *range, enum range_doubt doubt)
{
    range->doubt = MAX(range->doubt, doubt);
}
