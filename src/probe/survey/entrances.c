/* Every way into code other than a direct branch, and from those, what is code at all. */
#include "probe/survey/steps.h"

static void mark_hidden(struct code_map *map, uint64_t address)
{
    survey_mark(map, address, MARK_ENTERED | MARK_HIDDEN);
}

static void mark_label(struct code_map *map, struct code_range *range, uint64_t address)
{
    survey_mark(map, address, MARK_POINTED_AT);
    range->has_labels = true;
}

/* A stored or constant number may only look like an address, so it casts no doubt. */
static void note_address(struct code_map *map, uint64_t address)
{
    if (!(code_map_marks(map, address) & MARK_START))
        return;
    struct code_range *const range = code_map_range_at(map, address);
    mark_hidden(map, address);
    range->is_referenced |= address == range->start;
    if (address != range->start)
        mark_label(map, range, address);
}

static void note_reference(struct code_map *map, const struct reference *reference)
{
    struct code_range *const range = code_map_range_at(map, reference->target);
    if (!range)
        return;
    const bool is_instruction = code_map_marks(map, reference->target) & MARK_START;
    if (reference->is_read)
        survey_doubt(range, reference->target - range->start < 16 ? DOUBT_INSPECTED : DOUBT_DATA);
    else if (!reference->is_guess && !is_instruction)
        survey_doubt(range, DOUBT_DATA);
    note_address(map, reference->target);
    if (reference->target != range->start)
        survey_mark(map, reference->target, MARK_LABEL);
}

/* Marks what may be a table of 32-bit offsets from its own start, whether or not a jump is found to
 * use it. It ends where the next thing starts that code refers to. */
static void guess_table(struct survey *survey, const struct reference *table)
{
    struct code_map *const map = survey->map;
    struct cursor entries = survey_data_at(map, table->target);
    struct code_range *const user = &map->ranges.items[table->range];
    for (uint64_t place = table->target;
         place == table->target || !map_find(&survey->referenced, place);
         place += sizeof(int32_t)) {
        const uint64_t target = table->target + (uint64_t)(int32_t)cursor_u32(&entries);
        if (entries.failed || target - map->start > map->size)
            return;
        if (!(code_map_marks(map, target) & MARK_START))
            continue;
        mark_hidden(map, target);
        if (target > user->start && target < user->end)
            mark_label(map, user, target);
    }
}

static void follow_references(struct survey *survey)
{
    vector_for_each (reference, &survey->references)
        if (reference->target != MAP_NO_KEY)
            map_insert(&survey->referenced, reference->target);
    vector_for_each (reference, &survey->references) {
        if (code_map_bytes(survey->map, reference->target).left)
            note_reference(survey->map, reference);
        else if (!reference->is_guess && reference->target < MAP_NO_KEY / 2)
            guess_table(survey, reference);
    }
}

static void follow_transfers(struct code_map *map, const struct code_range *from)
{
    vector_for_each (transfer, &from->transfers) {
        const bool is_call = transfer->flow == FLOW_CALL;
        const bool is_aligned = code_map_marks(map, transfer->target) & MARK_START;
        const bool is_inside = transfer->target >= from->start && transfer->target < from->end;
        if (!flow_is_direct(transfer->flow) || (is_inside && is_aligned && !is_call))
            continue;
        struct code_range *const range = code_map_range_at(map, transfer->target);
        if (!range)
            continue;
        range->is_called |= is_call && transfer->target == range->start;
        if (!is_aligned)
            survey_doubt(range, DOUBT_DATA);
        else
            mark_hidden(map, transfer->target);
    }
}

void survey_entrances(struct survey *survey)
{
    struct code_map *const map = survey->map;
    note_address(map, image_info(map->image)->entry);
    map_for_each (stored, &survey->stored)
        note_address(map, stored->value);
    vector_for_each (pad, &map->landing_pads)
        survey_mark(map, *pad, MARK_ENTERED | MARK_HIDDEN | MARK_LANDING_PAD);
    follow_references(survey);
    vector_for_each (range, &map->ranges) {
        follow_transfers(map, range);
        if (range->kind != RANGE_GAP)
            mark_hidden(map, range->start);
    }
}

/* What the code before a byte says about it. */
enum reach { REACH_UNKNOWN, REACH_RUNS, REACH_DEAD };

static enum reach reach_of(unsigned marks, enum reach before)
{
    if (marks & MARK_ENTERED)
        return REACH_RUNS;
    return before == REACH_DEAD && !(marks & MARK_FILLER) ? REACH_UNKNOWN : before;
}

/* Most code runs on from the instruction before. No branch here depends on where one starts. */
static uint16_t *mark_until_stop(uint16_t *marks, const uint16_t *end)
{
    for (; marks < end && !(*marks & MARK_STOPS); marks++)
        *marks |= (uint16_t)((*marks & MARK_START) * MARK_REACHED);
    return marks;
}

static enum reach trace_range(struct code_map *map, struct code_range *range, enum reach reach)
{
    const struct code_range *const function =
        range->owner == NO_RANGE ? range : &map->ranges.items[range->owner];
    uint16_t *const end = map->marks + (range->end - map->start);
    enum reach next = reach;
    for (uint16_t *marks = map->marks + (range->start - map->start); marks < end; marks++) {
        if (next == REACH_RUNS && (marks = mark_until_stop(marks, end)) == end)
            break;
        if (*marks & MARK_START) {
            /* Only a computed jump could run a label that nothing else leads to. */
            if (*marks & MARK_LABEL && next != REACH_RUNS && !function->has_computed_jump)
                survey_doubt(range, DOUBT_DATA);
            reach = reach_of(*marks, next);
            next = *marks & MARK_STOPS && reach == REACH_RUNS ? REACH_DEAD : reach;
            *marks |= reach == REACH_RUNS ? MARK_REACHED : 0;
            if (reach == REACH_UNKNOWN && function->has_computed_jump && !(*marks & MARK_STOPS))
                survey_doubt(range, DOUBT_JUMPS);
        }
        *marks |= reach == REACH_DEAD ? MARK_SPARE : 0;
    }
    return next;
}

static void share_doubt(struct code_map *map, struct code_range *function)
{
    for (uint32_t i = function->next_part; i != NO_RANGE; i = map->ranges.items[i].next_part)
        survey_doubt(function, MIN(map->ranges.items[i].doubt, DOUBT_DATA));
    for (uint32_t i = function->next_part; i != NO_RANGE; i = map->ranges.items[i].next_part)
        survey_doubt(&map->ranges.items[i], function->doubt);
}

static bool is_entered_midway(const struct code_map *map, uint64_t address, size_t length)
{
    for (size_t i = 1; i < length; i++)
        if (code_map_marks(map, address + i) & MARK_ENTERED)
            return true;
    return false;
}

/* Leaves a function's prologue and the instruction after it, which no jump aims between. */
static uint64_t end_of_trust(const struct code_map *map, const struct code_range *range)
{
    uint64_t at = range->start;
    /* The padding that starts a gap belongs to the function before it. */
    while (range->kind == RANGE_GAP && at < range->end && code_map_marks(map, at) & MARK_SPARE)
        at++;
    if (range->kind != RANGE_FUNCTION || range->doubt >= DOUBT_INSPECTED)
        return at;
    struct instruction instruction = {.role = ROLE_PUSH};
    while ((instruction.role == ROLE_PUSH || instruction.role == ROLE_PROLOGUE) &&
           code_map_marks(map, at) & MARK_START && code_map_decode(map, at, &instruction) &&
           !is_entered_midway(map, at, instruction.length))
        at += instruction.length;
    return at;
}

static void close_off(struct code_map *map, const struct code_range *range)
{
    for (uint64_t at = end_of_trust(map, range); at < range->end; at++) {
        uint16_t *const marks = &map->marks[at - map->start];
        *marks = (*marks | MARK_ENTERED) & (uint16_t) ~(MARK_REACHED | MARK_SPARE);
    }
}

void survey_reach(struct code_map *map)
{
    enum reach reach = REACH_UNKNOWN;
    uint64_t end = 0;
    vector_for_each (range, &map->ranges) {
        reach = trace_range(map, range, range->start == end ? reach : REACH_UNKNOWN);
        end = range->doubt ? 0 : range->end;
    }
    vector_for_each (range, &map->ranges)
        if (range->kind != RANGE_PART || range->owner == NO_RANGE)
            share_doubt(map, range);
    vector_for_each (range, &map->ranges)
        if (range->doubt)
            close_off(map, range);
}
