#include "probe/plan/patch.h"

/* A jump whose stub is known only when all are written. */
struct loop {
    uint64_t jump_end, function;
};

/* A guard whose call is yet to be written. */
struct guard {
    const struct action *action;
    uint64_t branch_end, end;
};

struct builder {
    const struct plan *plan;
    struct patch *patch;
    const struct action *action, *actions_end; /* the next one to write */
    struct map after_arrival;                  /* a function's start -> its stub beyond the probe */
    VECTOR(struct loop) loops;
    VECTOR(struct guard) guards;
    struct stub_writer site;
};

/* The distance that ends at `end` leads into the module, so it changes when either moves. */
static void note_outward(struct builder *builder, uint64_t end)
{
    vector_push(&builder->patch->outward, (uint32_t)(end - builder->patch->stubs.address));
}

/* Whether the code from `address` on surely replaces the flags before it reads any. */
static bool are_flags_dead(const struct code_map *map, uint64_t address)
{
    enum { FURTHEST = 24 }; /* instructions */
    struct instruction instruction;
    for (int i = 0; i < FURTHEST && code_map_decode(map, address, &instruction); i++) {
        const enum flag_use use =
            instruction_flag_use(code_map_bytes(map, address).at, instruction.length);
        if (use != FLAGS_UNREAD)
            return use == FLAGS_REPLACED;
        if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_JUMP &&
            instruction.flow != FLOW_CALL)
            return false;
        address = instruction.flow == FLOW_NEXT ? address + instruction.length : instruction.target;
    }
    return false;
}

/* Most sets of routines have only one for entering, and are spared the search. */
static bool may_change_flags(const struct builder *builder, const struct action *action)
{
    const struct runtime_routines *const routines = builder->patch->routines;
    const bool would_gain =
        action->kind == ACTION_COUNT ||
        (action->kind == ACTION_ENTER && routines->enter != routines->enter_without_flags);
    return would_gain && action->time != ON_PASSING &&
           are_flags_dead(builder->plan->map, action->address);
}

static void write_call(struct stub_writer *stubs, const struct action *action, int32_t stack_offset)
{
    stub_write_probe_call(stubs, stubs->address + runtime_offset(action->routine->routine),
                          action->counter, stack_offset);
}

static void write_guard_or_call(struct builder *builder, const struct action *action,
                                int32_t stack_offset)
{
    struct stub_writer *const stubs = &builder->patch->stubs;
    const struct guarded_routine *const called = action->routine;
    const uint64_t start = stub_here(stubs), guard = (uintptr_t)called->guard;
    if (stack_offset || called->guard == called->guard_end) {
        write_call(stubs, action, stack_offset);
        return;
    }
    stub_write_bytes(stubs, called->guard, (uintptr_t)called->guard_end - guard);
    vector_push(&builder->guards,
                {action, start + ((uintptr_t)called->branched - guard), stub_here(stubs)});
}

static void write_action(struct builder *builder, const struct action *action, int32_t pushed)
{
    const struct runtime_routines *const chosen = builder->patch->routines;
    const bool keeps_flags = !may_change_flags(builder, action);
    const uint8_t *const routines[] = {
        [ACTION_ENTER] = keeps_flags ? chosen->enter : chosen->enter_without_flags,
        [ACTION_COUNT] = chosen->count,
        [ACTION_LEAVE] = chosen->leave,
        [ACTION_LEAVE_BY_JUMP] = chosen->leave_by_jump ?: chosen->leave,
        [ACTION_RECOVER] = chosen->recover,
        [ACTION_NOTIFY] = runtime_notify};
    struct stub_writer *const stubs = &builder->patch->stubs;
    const uint32_t record = block_record_offset(action->counter);
    if (action->kind == ACTION_CALL)
        write_guard_or_call(builder, action, action->stack_offset + pushed);
    else if (action->kind == ACTION_COUNT && !chosen->count)
        stub_write_count(stubs, record + NODE_UNTIMED, keeps_flags);
    else
        stub_write_probe_call(stubs, stubs->address + runtime_offset(routines[action->kind]),
                              action->kind == ACTION_ENTER || action->kind == ACTION_COUNT ? record
                                                                                           : 0,
                              action->stack_offset + pushed);
}

static bool has_action(const struct builder *builder, uint64_t address, enum action_time time)
{
    return builder->action != builder->actions_end && builder->action->address == address &&
           builder->action->time == time;
}

/* Returns whether one of them marks a loop. */
static bool write_actions(struct builder *builder, uint64_t address, enum action_time time,
                          int32_t pushed)
{
    bool is_loop = false;
    for (; has_action(builder, address, time); builder->action++) {
        if (builder->action->kind == ACTION_LOOP)
            is_loop = true;
        else
            write_action(builder, builder->action, pushed);
    }
    return is_loop;
}

static void note_origin(struct builder *builder, uint64_t address)
{
    vector_push(&builder->patch->origins, {stub_here(&builder->patch->stubs), address});
}

static void write_taken_jump(struct builder *builder, uint64_t address, uint64_t target)
{
    struct stub_writer *const stubs = &builder->patch->stubs;
    const bool is_loop = write_actions(builder, address, ON_TAKING, 0);
    note_origin(builder, address);
    stub_write_jump(stubs, target);
    if (is_loop)
        vector_push(&builder->loops, {stub_here(stubs), target});
    else
        note_outward(builder, stub_here(stubs));
}

static void write_branch(struct builder *builder, uint64_t address,
                         const struct instruction *branch)
{
    struct stub_writer *const stubs = &builder->patch->stubs;
    const bool has_actions = has_action(builder, address, ON_TAKING);
    note_origin(builder, address);
    stub_write_branch(stubs, branch->condition, has_actions, branch->target);
    if (!has_actions) {
        note_outward(builder, stub_here(stubs));
        return;
    }
    const uint64_t branch_end = stub_here(stubs);
    write_taken_jump(builder, address, branch->target);
    stub_aim(stubs, branch_end, stub_here(stubs));
}

static void write_imitated_call(struct builder *builder, uint64_t address,
                                const struct instruction *call)
{
    struct stub_writer *const stubs = &builder->patch->stubs;
    write_actions(builder, address, ON_TAKING, -STACK_WORD);
    note_origin(builder, address);
    const uint64_t distance_end =
        stub_write_imitated_call(stubs, code_map_bytes(builder->plan->map, address).at, call);
    stub_aim(stubs, distance_end, address + call->length);
    note_outward(builder, distance_end);
}

static void write_instruction(struct builder *builder, uint64_t address,
                              const struct instruction *instruction)
{
    struct stub_writer *const stubs = &builder->patch->stubs;
    if (has_action(builder, address, ON_ARRIVAL)) {
        write_actions(builder, address, ON_ARRIVAL, 0);
        map_insert(&builder->after_arrival, address)->value = stub_here(stubs);
    }
    write_actions(builder, address, ON_REACHING, 0);
    if (instruction->flow == FLOW_BRANCH) {
        write_branch(builder, address, instruction);
    } else if (instruction->flow == FLOW_JUMP) {
        write_taken_jump(builder, address, instruction->target);
    } else if (instruction->flow == FLOW_CALL_COMPUTED) {
        write_imitated_call(builder, address, instruction);
    } else {
        write_actions(builder, address, ON_TAKING, 0);
        note_origin(builder, address);
        stub_write_moved(stubs, code_map_bytes(builder->plan->map, address).at, instruction);
        if (instruction->displacement_offset)
            note_outward(builder, stub_here(stubs) - instruction->length +
                                      instruction->displacement_offset + DISTANCE_SIZE);
    }
    write_actions(builder, address, ON_PASSING, 0);
}

static void write_moved_run(struct builder *builder, const struct window *window)
{
    struct patch *const patch = builder->patch;
    struct instruction instruction = {0};
    for (uint64_t at = window->start; at < window->end; at += instruction.length) {
        if (!code_map_decode(builder->plan->map, at, &instruction)) {
            patch->stubs.is_out_of_reach = true; /* the file has changed */
            return;
        }
        if (at != window->start)
            vector_push(&patch->diversions, {at, stub_here(&patch->stubs)});
        write_instruction(builder, at, &instruction);
    }
    if (!flow_stops(instruction.flow) && !flow_is_call(instruction.flow)) {
        stub_write_jump(&patch->stubs, window->end);
        note_outward(builder, stub_here(&patch->stubs));
    }
}

static void write_callee_stub(struct builder *builder, const struct window *window)
{
    struct stub_writer *const stubs = &builder->patch->stubs;
    struct instruction call = {0};
    stubs->is_out_of_reach |= !code_map_decode(builder->plan->map, window->start, &call);
    write_actions(builder, window->start, ON_ARRIVAL, STACK_WORD);
    write_actions(builder, window->start, ON_REACHING, STACK_WORD);
    write_actions(builder, window->start, ON_TAKING, 0);
    if (call.flow == FLOW_CALL)
        stub_write_jump(stubs, call.target);
    else
        stub_write_jump_through(stubs, call.target);
    note_outward(builder, stub_here(stubs));
}

static struct stub_writer *open_site(struct builder *builder, uint64_t address)
{
    builder->site.address = address;
    builder->site.bytes.count = 0;
    return &builder->site;
}

static void close_site(struct builder *builder, enum patch_step step, uint64_t stub)
{
    struct patch_write write = {
        builder->site.address, .stub = (uint32_t)(stub - builder->patch->stubs.address),
        .size = (uint16_t)builder->site.bytes.count, .step = (uint16_t)step};
    size_t size = 0;
    const uint8_t *const before = image_bytes_at(builder->plan->map->image, write.address, &size);
    if (before)
        memcpy(write.before, before, MIN(size, write.size));
    memcpy(write.after, builder->site.bytes.items, write.size);
    vector_push(&builder->patch->writes, write);
}

static void write_window(struct builder *builder, const struct window *window)
{
    const uint64_t stub = stub_here(&builder->patch->stubs);
    if (window->form == WINDOW_CALL) {
        write_callee_stub(builder, window);
        stub_write_call(open_site(builder, window->start), stub, window->end - window->start);
        close_site(builder, STEP_JUMPS, stub);
        return;
    }
    write_moved_run(builder, window);
    const bool is_hop = window->form == WINDOW_HOP;
    stub_write_jump(open_site(builder, is_hop ? window->slot : window->start), stub);
    close_site(builder, is_hop ? STEP_SLOTS : STEP_JUMPS, stub);
    if (is_hop) {
        stub_write_hop(open_site(builder, window->start), window->slot);
        close_site(builder, STEP_HOPS, stub);
    }
}

static int compare_diversions(const void *left, const void *right)
{
    const struct diversion *const a = left, *const b = right;
    return COMPARE(a->from, b->from);
}

static int compare_writes(const void *left, const void *right)
{
    const struct patch_write *const a = left, *const b = right;
    return COMPARE(a->address, b->address);
}

void patch_build(const struct plan *plan, const struct runtime_routines *routines,
                 struct patch *out)
{
    *out = (struct patch){.stubs.address = plan->map->start, .routines = routines};
    struct builder builder = {plan, out, plan->actions.items,
                              plan->actions.count ? &vector_last(&plan->actions) + 1
                                                  : plan->actions.items};
    stub_write_bytes(&out->stubs, runtime_start, runtime_offset(runtime_end));
    vector_for_each (window, &plan->windows) {
        write_window(&builder, window);
        vector_push(&out->windows, *window);
    }
    vector_for_each (loop, &builder.loops)
        stub_aim(&out->stubs, loop->jump_end,
                 map_find(&builder.after_arrival, loop->function)->value);
    vector_for_each (guard, &builder.guards) {
        stub_aim(&out->stubs, guard->branch_end, stub_here(&out->stubs));
        write_call(&out->stubs, guard->action, 0);
        stub_write_jump(&out->stubs, guard->end);
    }
    vector_sort(&out->writes, compare_writes);
    out->stubs.is_out_of_reach |= builder.site.is_out_of_reach;
    map_deinit(&builder.after_arrival);
    vector_deinit(&builder.loops);
    vector_deinit(&builder.guards);
    vector_deinit(&builder.site.bytes);
}

void patch_place(const struct patch *built, uint64_t bias, uint64_t stubs_address,
                 struct patch *out)
{
    const uint64_t shift = stubs_address - built->stubs.address;
    bool fits = !built->stubs.is_out_of_reach;
    *out = (struct patch){.stubs.address = stubs_address};
    stub_write_bytes(&out->stubs, built->stubs.bytes.items, built->stubs.bytes.count);
    vector_for_each (end, &built->outward)
        fits &= stub_lengthen(out->stubs.bytes.items + *end, (int64_t)(bias - shift));
    vector_reserve(&out->writes, built->writes.count);
    vector_for_each (original, &built->writes) {
        struct patch_write write = *original;
        write.address += bias;
        fits &= write.step == STEP_HOPS ||
                stub_lengthen(write.after + write.size, (int64_t)(shift - bias));
        vector_push(&out->writes, write);
    }
    vector_reserve(&out->diversions, built->diversions.count);
    vector_for_each (diversion, &built->diversions)
        vector_push(&out->diversions, {diversion->from + bias, diversion->to + shift});
    out->stubs.is_out_of_reach = !fits;
}

void patch_deinit(struct patch *patch)
{
    vector_deinit(&patch->outward);
    vector_deinit(&patch->stubs.bytes);
    vector_deinit(&patch->writes);
    vector_deinit(&patch->diversions);
    vector_deinit(&patch->origins);
    vector_deinit(&patch->windows);
}

uint64_t diversion_find(const struct diversion_list *list, uint64_t address)
{
    const struct diversion key = {address};
    const struct diversion *const found =
        list->count ? bsearch(&key, list->items, list->count, sizeof key, compare_diversions)
                    : NULL;
    return found ? found->to : 0;
}

const struct window *patch_window_with(const struct patch *patch, uint64_t address)
{
    vector_for_each (window, &patch->windows)
        if (address >= window->start && address < window->end)
            return window;
    return NULL;
}
