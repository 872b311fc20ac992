/* Finds the memory access behind a sample.
 *
 * An interrupt waits for the instruction that is holding the processor up, so a sample shows the
 * registers after that instruction, and often after a few quick ones that finished along with it.
 * The finder therefore walks back (history.h) to the latest instruction that touched memory. Its
 * address comes from the first of these that works:
 *
 *   1. the sampled registers, with the instructions in between undone
 *   2. a replay of the code before it, for a load that overwrote its own address register
 *   3. running on from the sample until that instruction comes again, as in a list walk
 *
 * The last two read the target's memory, which may have moved on since the sample. They then give
 * an address that the same instruction uses at about that time, if not the very one. */
#include "arch/interface/access_finder.h"

#include "arch/interface/timing.h"
#include "arch/x86_64/emulate/history.h"

enum {
    MOST_GUESSES = 8,   /* at jumps that depend on what is not emulated, such as floating point */
    LONGEST_RUN = 4000, /* instructions emulated in search of the next execution */
};

struct access_finder {
    struct routine_cache routines;
    struct history history;
    struct shadow_memory memory;
};

struct access_finder *access_finder_create(void)
{
    struct access_finder *const finder = memory_zeroed(1, sizeof *finder);
    finder->history.routines = &finder->routines;
    finder->history.memory = &finder->memory;
    return finder;
}

void access_finder_destroy(struct access_finder *finder)
{
    if (finder)
        routine_cache_deinit(&finder->routines);
    free(finder);
}

/* A repeated string instruction is the one kind that is interrupted in the middle. */
static bool is_under_way(const struct history_step *sampled)
{
    const struct operation *const operation = sampled->place.operation;
    return operation->opcode == OP_STRING && operation->repeats &&
           sampled->before.registers[REGISTER_RCX].value;
}

/* Extends the history up to the access that took the time, if there is one. */
static bool walk_back_to_access(struct history *history)
{
    if (is_under_way(&history->steps[0]))
        return true;
    /* Samples at a division mostly waited for its own first part. */
    const struct operation *const sampled = history->steps[0].place.operation;
    const bool took_the_time = sampled->opcode == OP_DIVIDE && !operation_touches_memory(sampled);
    while (history->count <= RETIRED_AT_ONCE && history_extend(history)) {
        const struct operation *const operation =
            history->steps[history->count - 1].place.operation;
        if (operation_touches_memory(operation))
            return true;
        if (operation->is_slow || took_the_time)
            break;
    }
    return false;
}

static bool take_accesses(const struct history_step *step, const struct machine *before,
                          struct finding *finding)
{
    /* The last thing that a call does is to return, from the place where it put the address. */
    static const struct operation RETURN_SLOT = {.opcode = OP_PUSH};
    const struct operation *const operation =
        step->is_whole_call ? &RETURN_SLOT : step->place.operation;
    finding->access_count = machine_accesses(before, operation, finding->accesses);
    if (step->is_whole_call)
        finding->accesses[0].direction = ACCESS_READ;
    return finding->access_count;
}

/* The way that leads towards `goal`, which in a loop is the one that stays in it. */
static uint64_t guess_jump(const struct operation *jump, uint64_t goal)
{
    const uint64_t target = jump->constant;
    const bool is_taken = target <= jump->address ? target <= goal && goal <= jump->address
                                                  : jump->address < goal && target <= goal;
    return is_taken ? target : operation_end(jump);
}

static bool run_to_next_execution(struct access_finder *finder, const struct operation *wanted,
                                  struct finding *finding)
{
    const struct history *const history = &finder->history;
    const struct machine_bus bus = {&finder->memory, false};
    struct machine machine = history->steps[0].before;
    struct code_place place = history->steps[0].place;
    for (size_t i = 0, guesses = 0; i < LONGEST_RUN && place.operation; i++) {
        if (place.operation->address == wanted->address &&
            (finding->access_count = machine_accesses(&machine, wanted, finding->accesses)))
            return true;
        struct bits next = machine_step(&machine, place.operation, bus);
        if (!bits_are_known(next) && place.operation->opcode == OP_JUMP_IF &&
            guesses++ < MOST_GUESSES)
            next = bits_exactly(guess_jump(place.operation, wanted->address));
        if (!bits_are_known(next))
            break;
        if (next.value == operation_end(place.operation) &&
            place.operation != &vector_last(&place.routine->operations))
            place.operation++;
        else
            place = routine_cache_find(&finder->routines, history->code, place.routine, next.value);
    }
    return false;
}

static bool has_process_ended(struct access_finder *finder)
{
    return !shadow_memory_is_mapped(&finder->memory,
                                    finder->history.steps[0].place.operation->address);
}

/* Once the process has ended nothing can be checked, but nothing stale has been read either. */
static bool is_mapped(struct access_finder *finder, const struct finding *finding)
{
    return shadow_memory_is_mapped(&finder->memory, finding->accesses[0].address) ||
           has_process_ended(finder);
}

/* Extends the history until the registers alone give the address of step `index`, which is tried at
 * doubling distances. More than one round of a loop would tell nothing new. */
static bool recompute_address(struct history *history, size_t index, struct finding *finding)
{
    const struct history_step *const step = &history->steps[index];
    bool has_guessed = false;
    for (size_t distance = 1; history_extend(history); distance++) {
        const struct history_step *const oldest = &history->steps[history->count - 1];
        const bool is_last = oldest->place.operation == step->place.operation;
        const bool is_due = is_last || oldest->is_guess || !(distance & (distance - 1));
        struct machine before;
        if (is_due && !has_guessed) {
            history->count -= oldest->is_guess;
            const bool fits =
                history->count > index + 1 && history_replay(history, index, false, &before);
            history->count += oldest->is_guess;
            if (fits && take_accesses(step, &before, finding))
                return true;
        }
        has_guessed |= oldest->is_guess;
        if (is_last)
            break;
    }
    return false;
}

/* For the oldest step, whose address registers did not survive until the sample. */
static enum finding_kind recover_address(struct access_finder *finder, struct finding *finding)
{
    struct history *const history = &finder->history;
    const size_t index = history->count - 1;
    const struct history_step *const step = &history->steps[index];
    if (recompute_address(history, index, finding))
        return FINDING_REGISTERS;

    /* A replay is borne out if it loads the value that the sample shows. */
    struct machine before;
    const bool is_borne_out = history_replay(history, index, true, &before);
    struct finding replayed = *finding;
    const bool was_replayed = take_accesses(step, &before, &replayed);
    const bool is_usable = was_replayed && is_mapped(finder, &replayed);
    const bool has_run = !(is_usable && is_borne_out) &&
                         run_to_next_execution(finder, step->place.operation, finding);
    if (has_run && is_mapped(finder, finding))
        return FINDING_NEXT_EXECUTION;
    *finding = replayed;
    if (is_usable)
        return FINDING_REPLAY;
    return was_replayed || has_run || has_process_ended(finder) ? FINDING_UNMAPPED
                                                                : FINDING_OVERWRITTEN;
}

static enum finding_kind find_before_sample(struct access_finder *finder, struct finding *finding)
{
    struct history *const history = &finder->history;
    if (!walk_back_to_access(history))
        return FINDING_NO_MEMORY;
    const struct history_step *const step = &history->steps[history->count - 1];
    const struct memory_operand *const memory = &step->place.operation->memory;
    finding->instruction = step->place.operation->address;
    finding->is_nearby = history->count > 2;
    if (take_accesses(step, &step->before, finding))
        return FINDING_REGISTERS;
    if (memory->is_unknowable)
        return FINDING_VECTOR_ADDRESS;
    if (memory->is_thread_relative && !bits_are_known(step->before.thread_pointer))
        return FINDING_NO_THREAD_POINTER;
    return recover_address(finder, finding);
}

/* Only the size and direction are missing. A fault in fetching code is not a data access. */
static enum finding_kind describe_given(const struct history_step *sampled, uint64_t address,
                                        struct finding *finding)
{
    const struct operation *const operation = sampled->place.operation;
    if (!operation_touches_memory(operation) || address - operation->address < operation->length)
        return FINDING_NO_MEMORY;
    struct data_access given = {address, operation->memory.size ?: 8,
                                operation->memory.direction ?: ACCESS_READ};
    const size_t count = machine_accesses(&sampled->before, operation, finding->accesses);
    uint64_t nearest = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const uint64_t own = finding->accesses[i].address;
        if (MAX(own, address) - MIN(own, address) < nearest) {
            nearest = MAX(own, address) - MIN(own, address);
            given.direction = finding->accesses[i].direction;
        }
    }
    finding->accesses[0] = given;
    finding->access_count = 1;
    return FINDING_EVENT;
}

struct finding access_finder_find(struct access_finder *finder, const struct code_source *target,
                                  const struct finder_sample *sample)
{
    const struct registers *const registers = &sample->registers;
    struct finding finding = {.kind = FINDING_NO_CODE,
                              .instruction = registers->value[REGISTER_PC]};
    routine_cache_trim(&finder->routines);
    struct history_step *const sampled = &finder->history.steps[0];
    sampled->place = routine_cache_find(&finder->routines, target, NULL, finding.instruction);
    if (!sampled->place.operation)
        return finding;
    machine_init(&sampled->before, registers);
    finder->history.code = target;
    finder->history.count = 1;
    shadow_memory_reset(&finder->memory,
                        &(struct memory_source){target->read, target->context,
                                                registers->value[REGISTER_SP], sample->stack,
                                                sample->stack_size});
    finding.kind = sample->data_address ? describe_given(sampled, sample->data_address, &finding)
                                        : find_before_sample(finder, &finding);
    if (finding.kind >= FINDING_NO_MEMORY)
        finding.access_count = 0;
    return finding;
}
