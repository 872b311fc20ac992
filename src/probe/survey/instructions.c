/* One pass of the decoder over all the code. */
#include "probe/survey/steps.h"

#include <sys/syscall.h>

enum { EPILOGUE_REACH = 8 }; /* instructions that may stand between an epilogue and its jump */

/* What the instructions just before tell about the next. */
struct recent {
    unsigned epilogue_left;
    uint64_t immediate;
};

static void note_transfer(struct code_map *map, struct code_range *range, uint64_t address,
                          const struct instruction *instruction, const struct recent *recent)
{
    range->has_computed_jump |= instruction->flow == FLOW_JUMP_COMPUTED;
    vector_push(&map->transfers,
                {address, instruction->target, (uint8_t)instruction->flow, instruction->length,
                 .follows_epilogue = recent->epilogue_left > 0});
    range->transfers.count++;
}

static void remember(struct recent *recent, const struct instruction *instruction)
{
    if (instruction->role == ROLE_EPILOGUE)
        recent->epilogue_left = EPILOGUE_REACH;
    else if (recent->epilogue_left)
        recent->epilogue_left = instruction->flow == FLOW_NEXT ? recent->epilogue_left - 1 : 0;
    recent->immediate = instruction->immediate;
}

static void note_references(struct survey *survey, uint32_t range, bool is_fixed_address,
                            const struct instruction *instruction)
{
    const bool is_taken = instruction->role == ROLE_ADDRESS;
    if (instruction->displacement_offset &&
        (is_taken || code_map_holds(survey->map, instruction->target)))
        vector_push(&survey->references, {instruction->target, range, !is_taken});
    if (is_fixed_address && code_map_holds(survey->map, instruction->immediate))
        vector_push(&survey->references, {instruction->immediate, range, .is_guess = true});
}

static void note_slot_load(struct survey *survey, struct code_range *range,
                           const struct instruction *instruction)
{
    if (!instruction->displacement_offset || instruction->flow != FLOW_NEXT ||
        instruction->role != ROLE_OTHER || instruction->target == MAP_NO_KEY ||
        !map_find(&survey->slots, instruction->target))
        return;
    map_insert(&survey->map->loaded_slots, instruction->target);
    range->loads_slot = true;
}

static void mark_instruction(struct code_map *map, uint64_t address,
                             const struct instruction *instruction)
{
    survey_mark(map, address,
                MARK_START | (instruction->is_movable ? 0 : MARK_FIXED) |
                    (flow_stops(instruction->flow) ? MARK_STOPS : 0) |
                    (instruction->role == ROLE_FILLER ? MARK_FILLER : 0));
    if (flow_is_direct(instruction->flow))
        survey_mark(map, instruction->target, MARK_ENTERED | MARK_BRANCHED_TO);
    if (flow_is_call(instruction->flow) || instruction->flow == FLOW_SYSTEM_CALL)
        survey_mark(map, address + instruction->length, MARK_ENTERED | MARK_RETURNED_TO);
}

/* How far to go on: an earlier branch into the instruction shows that it is none. */
static size_t length_until_entered(const struct code_map *map, uint64_t address, size_t length)
{
    size_t i = 1;
    while (i < length && !(map->marks[address + i - map->start] & MARK_ENTERED))
        i++;
    return i;
}

static void sweep(struct survey *survey, uint32_t index, bool is_fixed_address)
{
    struct code_map *const map = survey->map;
    struct code_range *const range = &map->ranges.items[index];
    struct recent recent = {0};
    for (uint64_t at = range->start, step; at < range->end; at += step) {
        struct instruction instruction;
        const bool is_valid =
            instruction_cache_decode(&survey->decoded, range->bytes + (at - range->start),
                                     range->end - at, at, &instruction);
        step = is_valid ? length_until_entered(map, at, instruction.length) : 1;
        if (is_valid && step == 1 && instruction.is_locked) {
            /* glibc jumps over the lock prefix while a process has one thread. */
            survey_mark(map, at, MARK_START | MARK_FIXED);
            survey_mark(map, at + 1, MARK_FIXED);
            continue;
        }
        if (!is_valid || step != instruction.length) {
            survey_doubt(range, DOUBT_DATA);
            continue;
        }
        mark_instruction(map, at, &instruction);
        note_references(survey, index, is_fixed_address, &instruction);
        note_slot_load(survey, range, &instruction);
        if (instruction.flow >= FLOW_RETURN)
            note_transfer(map, range, at, &instruction, &recent);
        if (instruction.flow == FLOW_SYSTEM_CALL && recent.immediate == SYS_rt_sigreturn &&
            at - range->start < 16)
            survey_doubt(range, DOUBT_INSPECTED);
        if (instruction.uses_block_register)
            vector_push(&survey->block_register_users, at);
        remember(&recent, &instruction);
    }
}

void survey_instructions(struct survey *survey)
{
    const bool is_fixed_address = !image_info(survey->map->image)->is_position_independent;
    for (uint32_t i = 0; i < survey->map->ranges.count; i++)
        sweep(survey, i, is_fixed_address);
    const struct transfer *next = survey->map->transfers.items;
    vector_for_each (range, &survey->map->ranges) {
        range->transfers.items = next;
        next += range->transfers.count;
    }
}
