/* A function that allocates often ends by jumping to another, which may have no name and no unwind
 * table. So its exits are found by following the instructions, wherever they lead. */
#include "probe/heap/allocator_sites.h"

#include "base/text.h"

enum { MOST_INSTRUCTIONS = 1 << 18 }; /* that are followed from one entry */

struct exits {
    struct plan *plan;
    struct map imports; /* slot -> name */
    struct map tried;   /* an exit's address -> whether it has its probe */
    struct map seen;    /* from the present entry */
    struct address_list unseen;
};

static const struct guarded_routine *routine_for(union heap_function how)
{
    if (how.role == HEAP_FREES)
        return &runtime_heap_free;
    if (how.size_argument != 1 || how.count_argument || how.takes_heap)
        return &runtime_heap_enter;
    return how.role == HEAP_MAY_THROW ? &runtime_heap_new : &runtime_heap_malloc;
}

static enum probe_outcome add_entry(struct plan *plan, const struct allocator_function *function)
{
    const union heap_function how = function->how;
    if (code_map_marks(plan->map, function->address) & MARK_RESTARTABLE)
        return PROBE_RESTARTABLE_CODE;
    const struct action enter = {function->address, ON_ARRIVAL, ACTION_CALL,
                                 how.role == HEAP_FREES ? 0 : how.bits,
                                 .routine = routine_for(how)};
    return sites_add_entry(plan, enter) ? PROBE_COMPLETE : PROBE_NO_ROOM_AT_ENTRY;
}

static bool add_exit(struct exits *exits, uint64_t address, bool is_return)
{
    const struct map_entry *const tried = map_find(&exits->tried, address);
    if (tried)
        return tried->value;
    const struct action leave = {address, ON_TAKING, ACTION_CALL,
                                 .routine =
                                     is_return ? &runtime_heap_leave : &runtime_heap_leave_to_fill};
    const size_t before = exits->plan->actions.count;
    const bool is_added =
        is_return ? sites_add_return(exits->plan, leave) : plan_add(exits->plan, leave);
    if (!is_added)
        plan_retract(exits->plan, before);
    map_insert(&exits->tried, address)->value = is_added;
    return is_added;
}

static bool fills_block(const char *name)
{
    name += strspn(name, "_");
    return text_starts_with(name, "memset") || text_starts_with(name, "memcpy") ||
           text_starts_with(name, "memmove");
}

static const struct transfer *transfer_at(const struct code_range *range, uint64_t address)
{
    vector_for_each (transfer, &range->transfers)
        if (transfer->address == address)
            return transfer;
    return NULL;
}

static void follow_cases(struct exits *exits, const struct code_range *range)
{
    const struct code_map *const map = exits->plan->map;
    code_map_for_each_part(
        part, map,
        range->owner == NO_RANGE
            ? range
            : &map->ranges.items[range->owner]) for (uint64_t at = part->start; at < part->end;
                                                     at++) if (code_map_marks(map, at) &
                                                               (MARK_CASE | MARK_POINTED_AT))
        vector_push(&exits->unseen, at);
}

/* A jump to another image, or through a pointer, is to an allocator that has probes of its own. If
 * it is not, the target counts the result as unseen. A slot without a name is an IFUNC's, and the
 * only ones that return a block are memset and its like. */
static bool follow_jump(struct exits *exits, const struct code_range *range,
                        const struct transfer *jump)
{
    const struct code_map *const map = exits->plan->map;
    if (jump->flow == FLOW_JUMP_COMPUTED && jump->stays_inside) {
        follow_cases(exits, range);
        return true;
    }
    const bool is_direct = flow_is_direct(jump->flow);
    const struct code_range *const target = is_direct ? code_map_range_at(map, jump->target) : NULL;
    if (target && target->start == jump->target && target->name_count &&
        fills_block(target->names->name))
        return add_exit(exits, jump->address, false);
    if (target) {
        vector_push(&exits->unseen, jump->target);
        return true;
    }
    const char *const name = map_pointer(&exits->imports, code_map_slot_of(map, jump));
    if (name ? fills_block(name) : is_direct)
        return add_exit(exits, jump->address, false);
    const uint64_t own = name ? image_find_export(map->image, name) : 0;
    if (own)
        vector_push(&exits->unseen, own);
    return true;
}

static enum probe_outcome follow(struct exits *exits, uint64_t address)
{
    const struct code_map *const map = exits->plan->map;
    const struct code_range *const range = code_map_range_at(map, address);
    struct instruction instruction;
    if (!range || !code_map_decode(map, address, &instruction))
        return PROBE_UNCERTAIN_CODE;
    if (range->doubt && !(code_map_marks(map, address) & MARK_REACHED))
        return range->doubt == DOUBT_JUMPS         ? PROBE_UNKNOWN_JUMPS
               : range->doubt == DOUBT_RESTARTABLE ? PROBE_RESTARTABLE_CODE
                                                   : PROBE_DATA_IN_CODE;
    const enum instruction_flow flow = instruction.flow;
    const uint64_t next = address + instruction.length;
    /* A call at a function's end does not return. */
    if (!flow_stops(flow) && !(flow_is_call(flow) && next == range->end))
        vector_push(&exits->unseen, next);
    if (flow == FLOW_RETURN)
        return add_exit(exits, address, true) ? PROBE_COMPLETE : PROBE_NO_ROOM_AT_EXIT;
    if (flow < FLOW_BRANCH || flow_is_call(flow))
        return PROBE_COMPLETE;
    const struct transfer *const jump = transfer_at(range, address);
    if (!jump)
        return PROBE_UNCERTAIN_CODE;
    return follow_jump(exits, range, jump) ? PROBE_COMPLETE : PROBE_NO_ROOM_AT_EXIT;
}

static enum probe_outcome add_exits(struct exits *exits, uint64_t entry)
{
    enum probe_outcome outcome = PROBE_COMPLETE;
    map_deinit(&exits->seen);
    exits->unseen.count = 0;
    vector_push(&exits->unseen, entry);
    while (exits->unseen.count && outcome == PROBE_COMPLETE) {
        const uint64_t address = exits->unseen.items[--exits->unseen.count];
        if (!map_insert(&exits->seen, address)->value++)
            outcome = exits->seen.count > MOST_INSTRUCTIONS ? PROBE_UNCERTAIN_CODE
                                                            : follow(exits, address);
    }
    return outcome;
}

static void add_all_exits(struct plan *plan, const struct allocator_code *code,
                          enum probe_outcome *outcomes)
{
    struct exits exits = {plan};
    AUTO_FREE struct import_list imports = {0};
    image_imports(plan->map->image, &imports);
    vector_for_each (import, &imports)
        if (import->slot != MAP_NO_KEY)
            map_insert(&exits.imports, import->slot)->pointer = (void *)import->name;
    for (size_t i = 0; i < code->functions.count; i++) {
        const struct allocator_function *const function = &code->functions.items[i];
        if (outcomes[i] == PROBE_COMPLETE && !allocator_function_only_releases(function))
            outcomes[i] = add_exits(&exits, function->address);
    }
    map_deinit(&exits.imports);
    map_deinit(&exits.tried);
    map_deinit(&exits.seen);
    vector_deinit(&exits.unseen);
}

void allocator_sites_add(struct plan *plan, const struct allocator_code *code,
                         enum probe_outcome *outcomes)
{
    const size_t first = plan->actions.count, count = code->functions.count;
    AUTO_FREE size_t *entries = memory_zeroed(count, sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        entries[i] = plan->actions.count;
        outcomes[i] = add_entry(plan, &code->functions.items[i]);
        if (outcomes[i] != PROBE_COMPLETE)
            entries[i] = SIZE_MAX;
    }
    add_all_exits(plan, code, outcomes);
    bool lacks_essential = false, lacks_mapping = false;
    for (size_t i = 0; i < count; i++) {
        const bool has_failed = outcomes[i] != PROBE_COMPLETE;
        lacks_essential |= has_failed && code->functions.items[i].is_essential;
        lacks_mapping |= has_failed && allocator_function_maps(&code->functions.items[i]);
    }
    /* An exit's probe does nothing by itself, so only the entries need to go. */
    for (size_t i = count; i--;)
        if (entries[i] != SIZE_MAX &&
            (outcomes[i] != PROBE_COMPLETE ||
             (lacks_mapping && allocator_function_maps(&code->functions.items[i]))))
            plan->actions.items[entries[i]] = plan->actions.items[--plan->actions.count];
    if (lacks_essential)
        plan_retract(plan, first);
}
