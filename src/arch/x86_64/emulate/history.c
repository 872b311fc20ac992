#include "arch/x86_64/emulate/history.h"

enum {
    MOST_WAYS_TRIED = 24,
    TRIAL_LENGTH = 10, /* enough to reach the comparison behind a jump, and a little more */
};

enum likelihood { UNFIT, BY_WILD_ACCESS, BY_JUMP, BY_RUNNING_ON, BY_LOOP };

static struct history_step *oldest(struct history *history)
{
    return &history->steps[history->count - 1];
}

static bool push_step(struct history *history, struct code_place place, bool is_whole_call)
{
    if (history->count == LONGEST_HISTORY || !place.operation)
        return false;
    struct history_step *const step = &history->steps[history->count++];
    *step = (struct history_step){place, is_whole_call, false, step[-1].before};
    if (is_whole_call)
        machine_skip_call(&step->before);
    else
        machine_undo(&step->before, place.operation);
    return true;
}

static bool push_within(struct history *history, const struct operation *operation)
{
    const struct code_place place = {oldest(history)->place.routine, operation};
    return push_step(history, place, operation && operation->opcode == OP_CALL);
}

/* Whether the step can lead to `next`, the step after it. */
static bool replay_step(const struct history_step *step, struct machine_bus bus,
                        struct machine *machine)
{
    const struct history_step *const next = step - 1;
    const struct operation *const operation = step->place.operation;
    struct bits target = BITS_UNKNOWN;
    if (step->is_whole_call)
        machine_skip_call(machine);
    else if (operation->opcode == OP_STRING)
        *machine = next->before;
    else
        target = machine_step(machine, operation, bus);
    struct machine merged = next->before;
    const bool agrees = machine_merge(&merged, machine);
    *machine = merged;
    return agrees && (!bits_are_known(target) || target.value == next->place.operation->address);
}

bool history_replay(const struct history *history, size_t index, bool uses_memory,
                    struct machine *out)
{
    const struct machine_bus bus = {uses_memory ? history->memory : NULL, true};
    struct machine machine = history->steps[history->count - 1].before;
    bool fits = true;
    for (size_t i = history->count - 1; i > 0; i--) {
        if (i == index)
            *out = machine;
        if (!replay_step(&history->steps[i], bus, &machine) && i <= index)
            fits = false;
    }
    if (!index)
        *out = machine;
    return fits;
}

/* The instruction before the oldest step if there is only one that it can be, else NULL. */
static const struct operation *only_way(struct history *history)
{
    const struct code_place place = oldest(history)->place;
    const struct operation *const previous = routine_previous(place.routine, place.operation);
    const struct routine_jump *jumps = NULL;
    const size_t count = routine_jumps_to(place.routine, place.operation->address, &jumps);
    if (!count)
        return previous;
    return count == 1 && !previous ? &place.routine->operations.items[jumps->from] : NULL;
}

/* Whether the latest access among the steps from `first` on is to memory that is not there. */
static bool has_wild_access(const struct history *history, size_t first)
{
    struct data_access accesses[MOST_ACCESSES];
    for (const struct history_step *step = &history->steps[first];
         step < history->steps + history->count; step++)
        if (step->place.operation->memory.direction &&
            machine_accesses(&step->before, step->place.operation, accesses))
            return !shadow_memory_is_mapped(history->memory, accesses->address);
    return false;
}

/* `usual` is the likelihood of such a way if nothing speaks against it. */
static enum likelihood try_way(struct history *history, const struct operation *way,
                               enum likelihood usual)
{
    const size_t count = history->count;
    for (size_t i = 0; i < TRIAL_LENGTH && push_within(history, way); i++)
        way = only_way(history);
    struct machine unused;
    const bool fits = history_replay(history, history->count - 1, false, &unused);
    const enum likelihood likelihood = !fits                             ? UNFIT
                                       : has_wild_access(history, count) ? BY_WILD_ACCESS
                                                                         : usual;
    history->count = count;
    return likelihood;
}

struct choice {
    const struct operation *way;
    enum likelihood likelihood;
    size_t fitting;
};

static void consider(struct history *history, const struct operation *way, enum likelihood usual,
                     struct choice *choice)
{
    const enum likelihood likelihood = way ? try_way(history, way, usual) : UNFIT;
    choice->fitting += likelihood != UNFIT;
    if (likelihood > choice->likelihood) {
        choice->way = way;
        choice->likelihood = likelihood;
    }
}

/* Tries the jumps to `target`, and the instruction before. */
static bool extend_at_join(struct history *history, uint64_t target)
{
    const struct code_place place = oldest(history)->place;
    const struct routine_jump *jumps = NULL;
    const size_t count = routine_jumps_to(place.routine, target, &jumps);
    struct choice choice = {0};
    consider(history, routine_previous(place.routine, place.operation), BY_RUNNING_ON, &choice);
    for (size_t i = 0; i < MIN(count, MOST_WAYS_TRIED); i++)
        consider(history, &place.routine->operations.items[jumps[i].from],
                 jumps[i].closes_loop ? BY_LOOP : BY_JUMP, &choice);
    if (!push_within(history, choice.way))
        return false;
    oldest(history)->is_guess = choice.fitting > 1 || count > MOST_WAYS_TRIED;
    return true;
}

static struct code_place place_at(const struct history *history, uint64_t address)
{
    return routine_cache_find(history->routines, history->code, NULL, address);
}

/* The indirect jump that is all there is to the function at `address`, as in a PLT entry. */
static struct code_place stub_at(const struct history *history, uint64_t address)
{
    struct code_place place = place_at(history, address);
    if (place.operation && !operation_touches_memory(place.operation) && !place.operation->written)
        place = place_at(history, operation_end(place.operation));
    const bool is_stub =
        place.operation && place.operation->opcode == OP_JUMP && place.operation->memory.direction;
    return is_stub ? place : (struct code_place){0};
}

/* At a function's first instruction, the top of the stack tells which call led there. */
static bool extend_into_caller(struct history *history)
{
    const struct history_step *const entry = oldest(history);
    const struct bits sp = entry->before.registers[REGISTER_SP];
    const struct bits back =
        bits_are_known(sp) ? shadow_memory_load(history->memory, sp.value, 8) : BITS_UNKNOWN;
    struct code_place call =
        bits_are_known(back) ? place_at(history, back.value) : (struct code_place){0};
    if (!call.operation || call.operation == call.routine->operations.items ||
        (--call.operation)->opcode != OP_CALL)
        return false;
    const bool is_direct = operation_is_direct(call.operation);
    if (is_direct && call.operation->constant == entry->place.operation->address)
        return push_step(history, call, false);
    if (!push_step(history, is_direct ? stub_at(history, call.operation->constant) : call, false))
        return false;
    oldest(history)->is_guess = true; /* a tail call may have come between */
    return true;
}

bool history_extend(struct history *history)
{
    const struct code_place place = oldest(history)->place;
    const bool is_entry =
        place.routine->span.bytes && place.operation == place.routine->operations.items;
    const struct operation *const way = is_entry ? NULL : only_way(history);
    if (way)
        return push_within(history, way);
    return extend_at_join(history, place.operation->address) ||
           (is_entry ? extend_into_caller(history) : extend_at_join(history, COMPUTED_TARGET));
}
