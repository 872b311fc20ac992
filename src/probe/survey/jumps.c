/* Where each computed jump leads. A jump is understood in one of two ways, and any other puts its
 * function in doubt:
 *
 * - It goes through a table whose base, entry width and end are all known.
 * - It goes to a whole pointer, which can only be an address that is stored or taken somewhere,
 *   and it is clear whether that is a label of the function or another function. */
#include "probe/survey/flow_graph.h"
#include "probe/survey/steps.h"

enum {
    STEPS_PER_BYTE = 64,
    LEAST_STEPS = 4096,
    MOST_ROUNDS = 16,
    MOST_ENTRIES = 1 << 16,
    WIDEST_GAP = 16
};

/* Where a jump can lead; a bit for each. */
enum lead { LEADS_INSIDE = 1, LEADS_OUTSIDE = 2, LEADS_TO_POINTER = 4, LEADS_ANYWHERE = 8 };

struct jump {
    struct transfer *transfer;
    unsigned leads;
};

struct inquiry {
    struct survey *survey;
    struct code_range *function;
    struct flow_graph graph;
    struct jump_tracer *tracer;
    VECTOR(struct jump) jumps;
    size_t entries_left;      /* to be read; a corrupt file must not take for ever */
    bool has_array_of_labels; /* a table of pointers that no check ties to a switch */
};

static bool is_absolute(const struct jump_source *source)
{
    return source->table.width == sizeof(uint64_t) && !source->constant;
}

/* False if no address of code is there. */
static bool read_entry(const struct survey *survey, const struct jump_source *source,
                       uint64_t place, uint64_t *out)
{
    if (is_absolute(source))
        return survey_stored_at(survey, place, out);
    struct cursor bytes = survey_data_at(survey->map, place);
    const uint64_t sign = (uint64_t)source->table.is_signed << (8 * source->table.width - 1);
    *out = source->constant + ((cursor_number(&bytes, source->table.width) ^ sign) - sign);
    return !bytes.failed && *out - survey->map->start <= survey->map->size;
}

static bool is_instruction(const struct inquiry *inquiry, uint64_t address)
{
    return code_map_marks(inquiry->survey->map, address) & MARK_START;
}

static bool is_label(const struct inquiry *inquiry, uint64_t address)
{
    return address != inquiry->function->start && is_instruction(inquiry, address) &&
           flow_graph_holds(&inquiry->graph, address);
}

/* Compilers aim the entries that cannot be chosen at the end of the code. */
static bool is_hole(const struct inquiry *inquiry, uint64_t address)
{
    return flow_graph_holds(&inquiry->graph, address - 1) &&
           !flow_graph_holds(&inquiry->graph, address);
}

static bool starts_function(const struct inquiry *inquiry, uint64_t address)
{
    const struct code_range *const range = code_map_range_at(inquiry->survey->map, address);
    return range && range->kind == RANGE_FUNCTION && range->start == address;
}

static void add_case(struct inquiry *inquiry, const struct jump *jump, uint64_t target)
{
    survey_mark(inquiry->survey->map, target, MARK_ENTERED | MARK_HIDDEN | MARK_CASE);
    flow_graph_add(&inquiry->graph, jump->transfer->address, target);
}

/* Other data may be addressed from an entry of a table, so the table may go on beyond that. */
static void mark_possible_cases(struct inquiry *inquiry, const struct jump_source *source,
                                uint64_t place, int64_t step)
{
    for (uint64_t target; inquiry->entries_left; inquiry->entries_left--, place += (uint64_t)step) {
        if (!read_entry(inquiry->survey, source, place, &target) ||
            !(is_label(inquiry, target) || is_hole(inquiry, target)))
            return;
        if (is_label(inquiry, target))
            survey_mark(inquiry->survey->map, target, MARK_ENTERED | MARK_HIDDEN);
    }
}

/* As where the entries are fields of larger records, or one is a hole. */
static bool goes_on_after_gap(const struct inquiry *inquiry, const struct jump_source *source,
                              uint64_t place)
{
    for (uint64_t target, i = 0; i < WIDEST_GAP && !map_find(&inquiry->survey->referenced, place);
         i++, place += source->table.width)
        if (read_entry(inquiry->survey, source, place, &target) && is_label(inquiry, target))
            return true;
    return false;
}

/* A switch that covers all values checks no index. Every entry leads to an instruction, though, so
 * such a table has ended by the first word that does not. */
static enum lead follow_table(struct inquiry *inquiry, const struct jump *jump,
                              const struct jump_source *source)
{
    const struct jump_table *const table = &source->table;
    const enum lead unexplained = is_absolute(source) ? LEADS_TO_POINTER : LEADS_ANYWHERE;
    const uint64_t limit =
        table->limit && table->limit < MOST_ENTRIES ? table->limit : MOST_ENTRIES;
    uint64_t count = 0, labels = 0, place = table->address;
    if (!table->is_checked && table->width < sizeof(uint32_t))
        return LEADS_ANYWHERE;
    struct code_range *const holder = code_map_range_at(inquiry->survey->map, table->address);
    if (holder) {
        survey_doubt(holder, DOUBT_DATA);
        return LEADS_ANYWHERE;
    }
    for (uint64_t target; count < limit; count++, place += table->width) {
        if (!inquiry->entries_left)
            return LEADS_ANYWHERE;
        inquiry->entries_left--;
        if ((count && !table->is_checked && map_find(&inquiry->survey->referenced, place)) ||
            !read_entry(inquiry->survey, source, place, &target))
            break;
        if (is_hole(inquiry, target))
            continue;
        if (!is_instruction(inquiry, target))
            break;
        if (table->is_checked || !is_absolute(source))
            survey_adopt_case(inquiry->survey->map, inquiry->function, target);
        if (starts_function(inquiry, target))
            return labels ? LEADS_ANYWHERE : unexplained;
        if (is_absolute(source) && !table->is_checked && !is_label(inquiry, target))
            break;
        labels += is_label(inquiry, target);
        add_case(inquiry, jump, target);
    }
    if (!labels)
        return unexplained;
    if (table->is_checked)
        return count == table->limit ? LEADS_INSIDE : LEADS_ANYWHERE;
    if (count < limit && !is_absolute(source) && goes_on_after_gap(inquiry, source, place))
        return LEADS_ANYWHERE;
    inquiry->has_array_of_labels |= is_absolute(source) && !table->limit;
    mark_possible_cases(inquiry, source, place, table->width);
    mark_possible_cases(inquiry, source, table->address - table->width, -table->width);
    return count < MOST_ENTRIES && inquiry->entries_left ? LEADS_INSIDE : LEADS_ANYWHERE;
}

static enum lead follow_source(struct inquiry *inquiry, const struct jump *jump,
                               const struct jump_source *source)
{
    switch (source->kind) {
    case SOURCE_TABLE:
        return follow_table(inquiry, jump, source);
    case SOURCE_POINTER:
        return LEADS_TO_POINTER;
    case SOURCE_CONSTANT:
        if (is_label(inquiry, source->constant)) {
            add_case(inquiry, jump, source->constant);
            return LEADS_INSIDE;
        }
        return starts_function(inquiry, source->constant) ||
                       !code_map_range_at(inquiry->survey->map, source->constant)
                   ? LEADS_TO_POINTER
                   : LEADS_ANYWHERE;
    default:
        return LEADS_ANYWHERE;
    }
}

/* A table shows new paths, along which another may be found, or found to be wrong. */
static bool follow_jumps(struct inquiry *inquiry)
{
    AUTO_FREE struct jump_source_list sources = {0};
    for (unsigned round = 0; round < MOST_ROUNDS; round++) {
        const size_t edges = inquiry->graph.edges.count;
        vector_for_each (jump, &inquiry->jumps) {
            sources.count = jump->leads = 0;
            jump_tracer_add_sources(inquiry->tracer, jump->transfer->address, &sources);
            vector_for_each (source, &sources)
                jump->leads |= follow_source(inquiry, jump, source);
        }
        if (inquiry->graph.edges.count == edges)
            return true;
    }
    return false;
}

/* The marks of the labels that a pointer may hold. One that only data holds, and that a table
 * leads to, is taken to be that table's alone. */
static unsigned marks_of_loose_labels(const struct inquiry *inquiry)
{
    const struct code_map *const map = inquiry->survey->map;
    unsigned all = inquiry->has_array_of_labels ? MARK_POINTED_AT : 0;
    code_map_for_each_part(part, map, inquiry->function) for (uint64_t at = part->start;
                                                              part->has_labels && at < part->end;
                                                              at++)
    {
        const unsigned marks = code_map_marks(map, at);
        if (marks & MARK_LABEL || (marks & (MARK_POINTED_AT | MARK_CASE)) == MARK_POINTED_AT)
            all |= marks;
    }
    return all;
}

static enum lead lead_of_pointer(struct inquiry *inquiry, const struct jump *jump,
                                 unsigned label_marks)
{
    if (jump->transfer->follows_epilogue)
        return LEADS_OUTSIDE;
    const enum frame_stage frame =
        jump_tracer_frame_stage(inquiry->tracer, jump->transfer->address);
    if (frame == FRAME_TORN_DOWN || (frame == FRAME_NEVER_BUILT && !label_marks))
        return LEADS_OUTSIDE;
    /* Code that takes the address of a label may have added to it. */
    return frame == FRAME_STANDING && inquiry->function->has_labels && !(label_marks & MARK_LABEL)
               ? LEADS_INSIDE
               : LEADS_ANYWHERE;
}

static bool understand_jumps(struct inquiry *inquiry)
{
    bool is_understood = follow_jumps(inquiry);
    const unsigned label_marks = marks_of_loose_labels(inquiry);
    vector_for_each (jump, &inquiry->jumps) {
        if (jump->leads & LEADS_TO_POINTER)
            jump->leads =
                (jump->leads ^ LEADS_TO_POINTER) | lead_of_pointer(inquiry, jump, label_marks);
        jump->transfer->stays_inside = jump->leads == LEADS_INSIDE;
        is_understood &= jump->leads == LEADS_INSIDE || jump->leads == LEADS_OUTSIDE;
    }
    return is_understood;
}

/* Compilers keep a binding's address in a register, to call it more than once. */
static void find_loaded_slots(const struct inquiry *inquiry)
{
    struct code_map *const map = inquiry->survey->map;
    code_map_for_each_part(part, map, inquiry->function)
        vector_for_each (transfer, &part->transfers) if (transfer->flow == FLOW_CALL_COMPUTED ||
                                                         transfer->flow == FLOW_JUMP_COMPUTED)
            map->transfers.items[transfer - map->transfers.items]
                .target = jump_tracer_find_slot(inquiry->tracer, transfer->address);
}

static void survey_function(struct survey *survey, struct code_range *function)
{
    struct code_map *const map = survey->map;
    struct inquiry inquiry = {survey, function};
    size_t size = 0;
    code_map_for_each_part(part, map, function)
    {
        size += part->end - part->start;
        vector_for_each (transfer, &part->transfers)
            if (transfer->flow == FLOW_JUMP_COMPUTED)
                vector_push(&inquiry.jumps,
                            {&map->transfers.items[transfer - map->transfers.items]});
    }
    inquiry.entries_left = LEAST_STEPS + STEPS_PER_BYTE * size;
    flow_graph_init(&inquiry.graph, map, function);
    const struct code_paths paths = flow_graph_paths(&inquiry.graph);
    inquiry.tracer = jump_tracer_create(&paths, LEAST_STEPS + STEPS_PER_BYTE * size);
    if (!understand_jumps(&inquiry))
        survey_doubt(function, DOUBT_JUMPS);
    if (function->loads_slot && !function->doubt)
        find_loaded_slots(&inquiry);
    jump_tracer_destroy(inquiry.tracer);
    flow_graph_deinit(&inquiry.graph);
    vector_deinit(&inquiry.jumps);
}

void survey_jumps(struct survey *survey)
{
    vector_for_each (range, &survey->map->ranges)
        if ((range->has_computed_jump || range->loads_slot) &&
            (range->kind != RANGE_PART || range->owner == NO_RANGE))
            survey_function(survey, range);
}
