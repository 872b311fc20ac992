#include "probe/plan/plan.h"

#include "arch/arch.h"

enum byte_use {
    USE_MOVED = 1 << 0,   /* part of an instruction in a window */
    USE_WRITTEN = 1 << 1, /* part of a jump, hop or slot */
    USE_WINDOW = 1 << 2,  /* a window starts here */
};

enum {
    CHEAP_GROWTH = 16,  /* bytes by which a window grows rather than having another behind it */
    FURTHEST_BACK = 32, /* a window starts no further before the instruction that it is for */
};

static uint8_t *use_of(const struct plan *plan, uint64_t address)
{
    return &plan->uses[address - plan->map->start];
}

static bool has_use(const struct plan *plan, uint64_t address, unsigned uses)
{
    return code_map_holds(plan->map, address) && *use_of(plan, address) & uses;
}

static void add_use(struct plan *plan, uint64_t start, uint64_t end, uint8_t use)
{
    for (uint64_t at = start; at < end; at++)
        *use_of(plan, at) |= use;
}

static bool has_mark(const struct plan *plan, uint64_t address, unsigned marks)
{
    return code_map_marks(plan->map, address) & marks;
}

static bool can_move(const struct plan *plan, uint64_t address)
{
    const unsigned marks = code_map_marks(plan->map, address);
    return (marks & (MARK_REACHED | MARK_FIXED)) == MARK_REACHED &&
           !has_use(plan, address, USE_MOVED);
}

static uint64_t end_of_instruction(const struct plan *plan, uint64_t address)
{
    struct instruction instruction = {.length = 1};
    code_map_decode(plan->map, address, &instruction);
    return address + instruction.length;
}

/* The instruction from which alone `address` is reached, or 0. */
static uint64_t only_predecessor(const struct plan *plan, uint64_t address)
{
    if (has_mark(plan, address, MARK_ENTERED))
        return 0;
    while (!has_mark(plan, --address, MARK_START))
        continue;
    return address;
}

static bool is_free(const struct plan *plan, uint64_t address)
{
    return !has_use(plan, address, USE_WRITTEN) &&
           (has_mark(plan, address, MARK_SPARE) || has_use(plan, address, USE_MOVED));
}

/* Where a run from `start` ends that reaches at least to `goal`, or 0 if there is none. Padding
 * may make up the rest. */
static uint64_t end_of_run(const struct plan *plan, uint64_t start, uint64_t goal, bool use_padding)
{
    uint64_t end = start;
    while (end < goal && can_move(plan, end) &&
           (end == start || !has_mark(plan, end, MARK_ENTERED)))
        end = end_of_instruction(plan, end);
    for (uint64_t at = end; at < goal; at++)
        if (!use_padding || end == start || !has_mark(plan, at, MARK_SPARE) || !is_free(plan, at))
            return 0;
    return end;
}

static void add_window(struct plan *plan, struct window window)
{
    const uint64_t written = window.form == WINDOW_JUMP  ? JUMP_SIZE
                             : window.form == WINDOW_HOP ? HOP_SIZE
                                                         : window.end - window.start;
    add_use(plan, window.start, window.end, USE_MOVED);
    add_use(plan, window.start, window.start + written, USE_WRITTEN);
    *use_of(plan, window.start) |= USE_WINDOW;
    map_insert(&plan->window_at, window.start)->value = plan->windows.count;
    vector_push(&plan->windows, window);
}

/* The window that has the moved byte at `address`. */
static struct window *window_with(const struct plan *plan, uint64_t address)
{
    while (!has_use(plan, address, USE_WINDOW))
        address--;
    return &plan->windows.items[map_find(&plan->window_at, address)->value];
}

/* Lengthens the window that ends at most `reach` bytes before `address`, so that it has it too. */
static bool grow_to(struct plan *plan, uint64_t address, uint64_t reach)
{
    uint64_t at = address;
    while (at && address - at <= reach && can_move(plan, at))
        at = only_predecessor(plan, at);
    if (at == address || !has_use(plan, at, USE_MOVED))
        return false;
    struct window *const window = window_with(plan, at);
    const uint64_t end = end_of_instruction(plan, address);
    add_use(plan, window->end, end, USE_MOVED);
    window->end = end;
    return true;
}

/* Finds the shortest window of at least `size` bytes that has the instruction at `address`. */
static bool find_window(const struct plan *plan, uint64_t address, uint64_t size, bool use_padding,
                        struct window *out)
{
    for (uint64_t start = address;
         start && address - start < FURTHEST_BACK && can_move(plan, start);
         start = only_predecessor(plan, start)) {
        const uint64_t end = end_of_run(plan, start, MAX(start + size, address + 1), use_padding);
        if (end) {
            *out = (struct window){start, end};
            return true;
        }
    }
    return false;
}

static uint64_t find_slot(const struct plan *plan, uint64_t hop)
{
    uint64_t run = 0;
    for (uint64_t at = hop + HOP_SIZE - HOP_REACH_BACK;
         at != hop + HOP_SIZE + HOP_REACH_FORWARD + JUMP_SIZE; at++) {
        run = is_free(plan, at) && at - hop >= HOP_SIZE ? run + 1 : 0;
        if (run == JUMP_SIZE)
            return at + 1 - JUMP_SIZE;
    }
    return 0;
}

/* Code with taken addresses may be a restartable sequence, which must run where it is. */
static bool may_donate(const struct plan *plan, uint64_t address)
{
    if (!can_move(plan, address))
        return false;
    const struct code_range *const range = code_map_range_at(plan->map, address);
    return range->kind != RANGE_GAP && !range->doubt &&
           (!range->has_labels || range->has_computed_jump);
}

/* Moves instructions near the hop away, only to free their bytes. */
static uint64_t make_slot(struct plan *plan, const struct window *hop)
{
    const uint64_t first = hop->start + HOP_SIZE - HOP_REACH_BACK;
    for (uint64_t at = first; at != first + HOP_REACH_BACK + HOP_REACH_FORWARD - JUMP_SIZE; at++) {
        if (!may_donate(plan, at) || (at >= hop->start && at < hop->end))
            continue;
        const uint64_t end = end_of_run(plan, at, at + 2 * JUMP_SIZE, true);
        if (end && (end <= hop->start || at >= hop->end)) {
            add_window(plan, (struct window){at, end, .form = WINDOW_JUMP});
            return at + JUMP_SIZE;
        }
    }
    for (uint64_t at = first; at != first + HOP_REACH_BACK + HOP_REACH_FORWARD; at++) {
        const bool is_clear = at < hop->start || at >= hop->end;
        const uint64_t slot = is_clear && may_donate(plan, at) && grow_to(plan, at, 0)
                                  ? find_slot(plan, hop->start)
                                  : 0;
        if (slot)
            return slot;
    }
    return 0;
}

static bool place_hop(struct plan *plan, struct window hop)
{
    hop.form = WINDOW_HOP;
    hop.slot = find_slot(plan, hop.start) ?: make_slot(plan, &hop);
    if (!hop.slot)
        return false;
    add_use(plan, hop.slot, hop.slot + JUMP_SIZE, USE_WRITTEN);
    add_window(plan, hop);
    return true;
}

static bool add_call(struct plan *plan, uint64_t address)
{
    struct instruction call;
    if (!code_map_decode(plan->map, address, &call) || call.length < JUMP_SIZE ||
        call.length > LONGEST_PATCH || (call.flow != FLOW_CALL && call.flow != FLOW_CALL_SLOT))
        return false;
    add_window(plan, (struct window){address, address + call.length, .form = WINDOW_CALL});
    return true;
}

static bool cover(struct plan *plan, uint64_t address)
{
    if (!has_mark(plan, address, MARK_START) || has_mark(plan, address, MARK_RESTARTABLE))
        return false;
    if (has_use(plan, address, USE_MOVED))
        return true;
    if (has_mark(plan, address, MARK_FIXED))
        return add_call(plan, address);
    if (!has_mark(plan, address, MARK_REACHED))
        return false;
    if (grow_to(plan, address, CHEAP_GROWTH))
        return true;
    struct window window;
    if (!find_window(plan, address, JUMP_SIZE, false, &window) &&
        !find_window(plan, address, JUMP_SIZE, true, &window))
        return find_window(plan, address, HOP_SIZE, true, &window) && place_hop(plan, window);
    add_window(plan, window);
    return true;
}

void plan_init(struct plan *plan, const struct code_map *map)
{
    *plan = (struct plan){map, .uses = memory_zeroed(map->size + 1, 1)};
}

bool plan_add(struct plan *plan, struct action action)
{
    if (!cover(plan, action.address))
        return false;
    vector_push(&plan->actions, action);
    return true;
}

static bool can_imitate(const struct plan *plan, uint64_t address)
{
    struct instruction call;
    return !plan->map->may_use_shadow_stack && has_mark(plan, address, MARK_REACHED) &&
           !has_mark(plan, address, MARK_RESTARTABLE) && !has_use(plan, address, USE_MOVED) &&
           code_map_decode(plan->map, address, &call) &&
           stub_can_imitate_call(code_map_bytes(plan->map, address).at, &call);
}

bool plan_add_through_call(struct plan *plan, struct action action)
{
    const uint64_t start = action.address;
    const uint64_t call = can_move(plan, start) ? end_of_instruction(plan, start) : start;
    if (!can_imitate(plan, call) || (call != start && has_mark(plan, call, MARK_ENTERED)))
        return false;
    const struct window window = {start, end_of_instruction(plan, call)};
    if (window.end - start >= JUMP_SIZE)
        add_window(plan, window);
    else if (!place_hop(plan, window))
        return false;
    vector_push(&plan->actions, action);
    return true;
}

void plan_retract(struct plan *plan, size_t count)
{
    plan->actions.count = count;
}

static int compare_windows(const void *left, const void *right)
{
    const struct window *const a = left, *const b = right;
    return COMPARE(a->start, b->start);
}

/* At one instruction, a call ends before the next one starts, unless it is the same call.
 * A call that returns there does so before any that were left are ended. */
static int compare_actions(const void *left, const void *right)
{
    const struct action *const a = left, *const b = right;
    const int by_height = a->time == ON_REACHING ? COMPARE(a->stack_offset, b->stack_offset) : 0;
    return COMPARE(a->address, b->address) ?: COMPARE(a->time, b->time) ?: by_height
                                           ?: COMPARE(b->kind, a->kind);
}

void plan_finish(struct plan *plan)
{
    AUTO_FREE bool *is_needed = memory_zeroed(plan->windows.count + 1, sizeof *is_needed);
    vector_for_each (action, &plan->actions)
        is_needed[window_with(plan, action->address) - plan->windows.items] = true;
    for (size_t i = 0; i < plan->windows.count; i++)
        plan->windows.items[i].has_actions = is_needed[i];
    /* A slot lies in a window that was made before its hop. */
    for (size_t i = plan->windows.count; i--;) {
        const uint64_t slot = plan->windows.items[i].slot;
        for (uint64_t at = slot; is_needed[i] && slot && at < slot + JUMP_SIZE; at++)
            if (has_use(plan, at, USE_MOVED))
                is_needed[window_with(plan, at) - plan->windows.items] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < plan->windows.count; i++)
        if (is_needed[i])
            plan->windows.items[kept++] = plan->windows.items[i];
    plan->windows.count = kept;
    vector_sort(&plan->windows, compare_windows);
    vector_sort(&plan->actions, compare_actions);
    free(TAKE(plan->uses));
    map_deinit(&plan->window_at);
}

void plan_deinit(struct plan *plan)
{
    vector_deinit(&plan->windows);
    vector_deinit(&plan->actions);
    map_deinit(&plan->window_at);
    free(TAKE(plan->uses));
}
