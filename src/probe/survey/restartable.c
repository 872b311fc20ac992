/* Restartable sequences. The kernel aborts one if it interrupts the thread between two addresses,
 * so an instruction that has moved to a stub would run unprotected. */
#include "probe/survey/steps.h"

#include <linux/rseq.h>

static bool has_signature(const struct code_map *map, uint64_t handler)
{
    struct cursor before = code_map_bytes(map, handler - sizeof(uint32_t));
    return cursor_u32(&before) == RESTART_SIGNATURE;
}

/* A descriptor is known by its section, or anywhere else by the C library's signature. */
void survey_find_sequences(struct survey *survey)
{
    struct code_map *const map = survey->map;
    struct image_section section = {0};
    image_find_section(map->image, "__rseq_cs", &section);
    map_for_each (stored, &survey->stored) {
        const uint64_t descriptor = stored->key - offsetof(struct rseq_cs, abort_ip);
        struct sequence sequence = {.handler = stored->value};
        if (descriptor % _Alignof(struct rseq_cs) ||
            !(descriptor - section.address < section.size || has_signature(map, stored->value)) ||
            !survey_stored_at(survey, descriptor + offsetof(struct rseq_cs, start_ip),
                              &sequence.start))
            continue;
        struct cursor size =
            survey_data_at(map, descriptor + offsetof(struct rseq_cs, post_commit_offset));
        const uint64_t claimed = cursor_u64(&size);
        if (claimed > map->start + map->size - sequence.start)
            continue;
        sequence.end = sequence.start + claimed;
        vector_push(&survey->sequences, sequence);
        /* The signature need not be an instruction, so decoding must start afresh after it. */
        survey_mark(map, sequence.handler, MARK_ENTERED);
    }
}

static void pin(struct code_map *map, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end && code_map_holds(map, at); at++) {
        uint16_t *const marks = &map->marks[at - map->start];
        *marks = (*marks | MARK_FIXED | MARK_RESTARTABLE) & (uint16_t)~MARK_SPARE;
    }
}

static int by_start(const void *left, const void *right)
{
    return COMPARE(((const struct sequence *)left)->start, ((const struct sequence *)right)->start);
}

void survey_pin_sequences(struct survey *survey)
{
    struct code_map *const map = survey->map;
    uint64_t pinned = map->start; /* up to here */
    vector_sort(&survey->sequences, by_start);
    vector_for_each (sequence, &survey->sequences) {
        /* The instruction before arms the sequence, and an interrupt outside it disarms it. */
        pin(map, MAX(code_map_instruction_before(map, sequence->start), pinned), sequence->end);
        pinned = MAX(pinned, sequence->end);
        pin(map, code_map_instruction_before(map, sequence->handler - sizeof(uint32_t) + 1),
            sequence->handler);
    }
}

void survey_doubt_undescribed_sequences(struct survey *survey)
{
    struct code_map *const map = survey->map;
    vector_for_each (reference, &survey->references)
        if (code_map_holds(map, reference->target) && has_signature(map, reference->target))
            survey_doubt(&map->ranges.items[reference->range], DOUBT_RESTARTABLE);
}
