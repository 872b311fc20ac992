#include "probe/plan/sites.h"

#include "arch/arch.h"
#include "base/text.h"

const char *probe_outcome_text(enum probe_outcome outcome)
{
    static const char *const texts[PROBE_OUTCOME_COUNT] = {
        [PROBE_COMPLETE] = "complete",
        [PROBE_NO_ROOM_AT_EXIT] = "no room for a jump at an exit",
        [PROBE_NO_ROOM_AT_RETURN] = "no room for a jump where the call returns",
        [PROBE_TAIL_JUMP] = "a tail jump, which does not come back",
        [PROBE_WHOLE_PROGRAM] = "the call that runs the whole program",
        [PROBE_UNKNOWN_JUMPS] = "a computed jump with unknown targets",
        [PROBE_DATA_IN_CODE] = "data among the code",
        [PROBE_NO_ROOM_AT_ENTRY] = "no room for a jump at the entry",
        [PROBE_NO_ROOM_AT_LOOP] = "a loop back to the entry that cannot be told from a call",
        [PROBE_UNCERTAIN_CODE] = "in code that may be data",
        [PROBE_INSPECTED_CODE] = "code that is also read as data",
        [PROBE_RESTARTABLE_CODE] = "part of a restartable sequence",
        [PROBE_TOO_MANY] = "beyond the limit of counters",
    };
    return texts[outcome];
}

/* A push and then a call leave too little room, but the call can carry the probe. */
static bool add_after_push(struct plan *plan, struct action action)
{
    struct instruction first;
    if (!code_map_decode(plan->map, action.address, &first) || first.role != ROLE_PUSH)
        return false;
    action.address += first.length;
    action.stack_offset = STACK_WORD;
    return !(code_map_marks(plan->map, action.address) & MARK_ENTERED) && plan_add(plan, action);
}

bool sites_add_entry(struct plan *plan, struct action action)
{
    return plan_add(plan, action) || add_after_push(plan, action) ||
           plan_add_through_call(plan, action);
}

static bool is_direct_jump(const struct transfer *transfer)
{
    return transfer->flow == FLOW_JUMP || transfer->flow == FLOW_BRANCH;
}

/* No loop runs a prologue again, so a jump to one is a function's tail call to itself. */
static bool starts_with_prologue(const struct code_map *map, const struct code_range *function)
{
    struct instruction first;
    return code_map_decode(map, function->start, &first) &&
           (first.role == ROLE_PUSH || first.role == ROLE_PROLOGUE);
}

static bool add_loops(struct plan *plan, const struct code_range *function)
{
    if (starts_with_prologue(plan->map, function))
        return true;
    /* A call that carries the entry probe stays in place, so there is no way round the probe. */
    const bool has_bypass = !(code_map_marks(plan->map, function->start) & MARK_FIXED);
    code_map_for_each_part(part, plan->map, function) vector_for_each (
        transfer,
        &part->transfers) if (is_direct_jump(transfer) && transfer->target == function->start &&
                              !transfer->follows_epilogue &&
                              !(has_bypass &&
                                plan_add(plan, (struct action){transfer->address, ON_TAKING,
                                                               ACTION_LOOP}))) return false;
    return true;
}

/* A jump that is wrongly taken for an exit ends nothing unless the function has no frame. */
static bool is_exit(const struct code_map *map, const struct code_range *function,
                    const struct transfer *transfer)
{
    if (!(code_map_marks(map, transfer->address) & MARK_REACHED) || flow_is_call(transfer->flow))
        return false;
    if (transfer->flow == FLOW_JUMP_COMPUTED)
        return !transfer->stays_inside;
    if (!is_direct_jump(transfer))
        return true;
    if (transfer->target >= function->start && transfer->target < function->end)
        return false;
    const struct code_range *const range = code_map_range_at(map, transfer->target);
    return !range || (range->kind != RANGE_PART && range->owner != function->owner);
}

bool sites_has_tail_call(const struct code_map *map, const struct code_range *function)
{
    vector_for_each (transfer, &function->transfers)
        if (transfer->flow != FLOW_RETURN && is_exit(map, function, transfer))
            return true;
    return false;
}

/* For an instruction without room: puts the action on every way to it. */
static bool add_on_ways_to(struct plan *plan, const struct code_range *range, struct action action)
{
    const struct code_map *const map = plan->map;
    const uint64_t goal = action.address;
    if (code_map_marks(map, goal) & (MARK_HIDDEN | MARK_RETURNED_TO))
        return false;
    action.time = ON_TAKING;
    vector_for_each (transfer, &range->transfers) {
        action.address = transfer->address;
        if (is_direct_jump(transfer) && transfer->target == goal && !plan_add(plan, action))
            return false;
    }
    action.time = ON_PASSING;
    action.address = code_map_instruction_before(map, goal);
    return (code_map_marks(map, action.address) & (MARK_REACHED | MARK_STOPS)) != MARK_REACHED ||
           plan_add(plan, action);
}

bool sites_add_return(struct plan *plan, struct action action)
{
    return plan_add(plan, action) ||
           add_on_ways_to(plan, code_map_range_at(plan->map, action.address), action);
}

static bool add_exit(struct plan *plan, const struct transfer *exit)
{
    return exit->flow == FLOW_RETURN
               ? sites_add_return(plan, (struct action){exit->address, ON_TAKING, ACTION_LEAVE})
               : plan_add(plan, (struct action){exit->address, ON_TAKING, ACTION_LEAVE_BY_JUMP});
}

static bool add_exits(struct plan *plan, const struct code_range *function)
{
    code_map_for_each_part(part, plan->map, function)
        vector_for_each (transfer, &part->transfers) if (is_exit(plan->map, function, transfer) &&
                                                         !add_exit(plan, transfer)) return false;
    return true;
}

enum probe_outcome sites_add_function(struct plan *plan, const struct code_range *function,
                                      uint32_t counter, bool is_timed)
{
    const size_t entry = plan->actions.count;
    if (function->doubt == DOUBT_INSPECTED)
        return PROBE_INSPECTED_CODE;
    if (function->doubt == DOUBT_RESTARTABLE ||
        code_map_marks(plan->map, function->start) & MARK_RESTARTABLE)
        return PROBE_RESTARTABLE_CODE;
    if (!sites_add_entry(plan, (struct action){function->start, ON_ARRIVAL, ACTION_COUNT, counter}))
        return PROBE_NO_ROOM_AT_ENTRY;
    if (!add_loops(plan, function)) {
        plan_retract(plan, entry);
        return PROBE_NO_ROOM_AT_LOOP;
    }
    if (!is_timed)
        return PROBE_COMPLETE;
    if (function->doubt)
        return function->doubt == DOUBT_JUMPS ? PROBE_UNKNOWN_JUMPS : PROBE_DATA_IN_CODE;
    const size_t counting = plan->actions.count;
    if (!add_exits(plan, function)) {
        plan_retract(plan, counting);
        return PROBE_NO_ROOM_AT_EXIT;
    }
    plan->actions.items[entry].kind = ACTION_ENTER;
    return PROBE_COMPLETE;
}

/* At a place where the calls of the running function have ended. */
static bool add_recovery(struct plan *plan, uint64_t address)
{
    return plan_add(plan, (struct action){address, ON_REACHING, ACTION_RECOVER, 0, -STACK_WORD});
}

static bool is_setjmp(const char *name)
{
    name += strspn(name, "_");
    return text_equal(name, "setjmp") || text_equal(name, "sigsetjmp");
}

/* Where nothing but the return of a call leads, that call is known to have been open. */
static bool add_after_call(struct plan *plan, uint64_t site, const char *name)
{
    return code_map_marks(plan->map, site) & (MARK_BRANCHED_TO | MARK_HIDDEN) || is_setjmp(name)
               ? add_recovery(plan, site)
               : plan_add(plan, (struct action){site, ON_REACHING, ACTION_LEAVE, 0, -STACK_WORD});
}

static bool never_returns(const char *name)
{
    static const char *const names[] = {
        "__assert_fail", "__cxa_rethrow", "__cxa_throw",    "__longjmp_chk",  "__stack_chk_fail",
        "_exit",         "_longjmp",      "_Unwind_Resume", "abort",          "exit",
        "longjmp",       "pthread_exit",  "siglongjmp",     "_ZSt9terminatev"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(name, names[i]))
            return true;
    return text_starts_with(name, "_ZSt") && strstr(name, "__throw_");
}

static bool add_return(struct plan *plan, const struct transfer *call, const char *name)
{
    const uint64_t site = call->address + call->length;
    const bool ends_its_function = site == code_map_range_at(plan->map, call->address)->end;
    return ends_its_function || never_returns(name) || add_after_call(plan, site, name);
}

/* A call through a register is too short for a jump, and cannot move. */
static bool add_before_transfer(struct plan *plan, const struct transfer *transfer,
                                uint32_t counter)
{
    const struct action action = {transfer->address, ON_TAKING, ACTION_COUNT, counter};
    if (transfer->flow != FLOW_CALL_COMPUTED)
        return plan_add(plan, action);
    const struct action before = {code_map_instruction_before(plan->map, transfer->address),
                                  ON_PASSING, ACTION_COUNT, counter, -STACK_WORD};
    const unsigned marks = code_map_marks(plan->map, transfer->address);
    return ((marks & (MARK_ENTERED | MARK_REACHED)) == MARK_REACHED && plan_add(plan, before)) ||
           plan_add_through_call(plan, action);
}

enum probe_outcome sites_add_binding(struct plan *plan, const struct transfer *transfer,
                                     const char *name, uint32_t counter)
{
    const size_t entry = plan->actions.count;
    if (!add_before_transfer(plan, transfer, counter))
        return code_map_marks(plan->map, transfer->address) & MARK_REACHED ? PROBE_NO_ROOM_AT_ENTRY
                                                                           : PROBE_UNCERTAIN_CODE;
    if (!flow_is_call(transfer->flow))
        return PROBE_TAIL_JUMP;
    if (text_equal(name, "__libc_start_main"))
        return PROBE_WHOLE_PROGRAM;
    if (!add_return(plan, transfer, name))
        return PROBE_NO_ROOM_AT_RETURN;
    plan->actions.items[entry].kind = ACTION_ENTER;
    return PROBE_COMPLETE;
}

static void find_setjmps(const struct code_map *map, struct map *out)
{
    struct import_list imports = {0};
    image_imports(map->image, &imports);
    vector_for_each (import, &imports)
        if (is_setjmp(import->name) && import->slot != MAP_NO_KEY)
            map_insert(out, import->slot);
    vector_deinit(&imports);
    vector_for_each (range, &map->ranges)
        if (range->name_count && is_setjmp(range->names->name))
            map_insert(out, range->start);
}

void sites_add_recoveries(struct plan *plan)
{
    const struct code_map *const map = plan->map;
    struct map places = {0}, setjmps = {0};
    vector_for_each (pad, &map->landing_pads)
        if (code_map_holds(map, *pad))
            map_insert(&places, *pad);
    find_setjmps(map, &setjmps);
    vector_for_each (transfer, &map->transfers)
        if (setjmps.count && flow_is_call(transfer->flow) &&
            map_find(&setjmps, code_map_slot_of(map, transfer) ?: transfer->target))
            map_insert(&places, transfer->address + transfer->length);
    /* A word higher than a return would be, which tells the calls that they have been left. */
    map_for_each (place, &places)
        plan_add(plan, (struct action){place->key, ON_REACHING, ACTION_RECOVER});
    map_deinit(&places);
    map_deinit(&setjmps);
}

bool sites_add_notification(struct plan *plan, uint64_t address)
{
    return sites_add_entry(plan, (struct action){address, ON_ARRIVAL, ACTION_NOTIFY});
}
