/* Runs the code on symbols, three of which stand for the caller's stack pointer, return address and
 * frame pointer. Their places are wherever the machine then finds them. A stack pointer that the
 * code computes gets a symbol of its own, so that what is stored from it is found again. */
#include "arch/aarch64/encoding.h"
#include "arch/shared/frame_machine.h"
#include "arch/shared/outline_path.h"

enum { SLOT = 8, STACK_ALIGNMENT = 16, LONGEST_COMPUTED_JUMP = 4 };

/* HotSpot's stop, which the address of its message follows. */
static const uint32_t STOP = 0xd4bbd5c1; /* dcps1 #0xdeae */
enum { STOP_SIZE = WORD + SLOT };

static const struct value CALLER_SP = {VALUE_ORIGINAL, REGISTER_SP};
static const struct value CALLER_PC = {VALUE_ORIGINAL, REGISTER_RETURN};
static const struct value CALLER_FP = {VALUE_ORIGINAL, REGISTER_FP};
static const struct value_place NOWHERE = {PLACE_UNKNOWN};

struct outline_path {
    struct frame_machine machine;
};

/* Whether `value` is `base` plus a number. */
static bool find_distance(struct value base, struct value value, int32_t *out)
{
    return base.kind == VALUE_ORIGINAL && value.kind == VALUE_ORIGINAL && base.base == value.base &&
           !__builtin_sub_overflow(value.offset, base.offset, out);
}

static bool is_within(struct value value, struct value base)
{
    return find_distance(base, value, &(int32_t){0});
}

static bool is_in_use(const struct frame_machine *machine, struct value symbol)
{
    for (unsigned id = 0; id < GENERAL_REGISTER_COUNT; id++)
        if (is_within(machine->registers[id], symbol))
            return true;
    for (size_t i = 0; i < machine->slot_count; i++)
        if (is_within(machine->slots[i].address, symbol) ||
            is_within(machine->slots[i].content, symbol))
            return true;
    return false;
}

/* The symbols are those of the saved registers, because the machine remembers stores of these. */
static void give_symbol(struct frame_machine *machine, unsigned id)
{
    if (machine->registers[id].kind == VALUE_ORIGINAL)
        return;
    unsigned symbol = REGISTER_FIRST_SAVED;
    while (symbol < REGISTER_FP && is_in_use(machine, value_original(symbol)))
        symbol++;
    machine->registers[id] = symbol < REGISTER_FP ? value_original(symbol) : NO_VALUE;
}

/* A signal may overwrite what lies below the stack pointer, and perf does not copy it. */
static void drop_dead_slots(struct frame_machine *machine)
{
    size_t kept = 0;
    for (size_t i = 0; i < machine->slot_count; i++) {
        int32_t height = 0;
        const bool is_below =
            find_distance(machine->registers[REGISTER_SP], machine->slots[i].address, &height) &&
            height < 0;
        if (!is_below && machine->slots[i].content.kind == VALUE_ORIGINAL)
            machine->slots[kept++] = machine->slots[i];
    }
    machine->slot_count = kept;
}

static void put(struct frame_machine *machine, struct value_place place, struct value value)
{
    if (place.base >= GENERAL_REGISTER_COUNT)
        return;
    if (!place.is_loaded) {
        machine->registers[place.base] = value_plus(value, -(int64_t)place.offset);
        return;
    }
    give_symbol(machine, place.base);
    frame_machine_store(machine, value_plus(machine->registers[place.base], place.offset), value);
}

struct outline_path *outline_path_create(const struct caller_places *places)
{
    struct outline_path *const path = memory_zeroed(1, sizeof *path);
    put(&path->machine, places->sp, CALLER_SP);
    put(&path->machine, places->pc, CALLER_PC);
    put(&path->machine, places->fp, CALLER_FP);
    give_symbol(&path->machine, REGISTER_SP);
    return path;
}

struct outline_path *outline_path_copy(const struct outline_path *path)
{
    return memory_copy(path, sizeof *path);
}

/* The place of `value` that register `id` leads to. */
static struct value_place place_from(const struct frame_machine *machine, uint8_t id,
                                     struct value value)
{
    int32_t offset = 0;
    if (find_distance(machine->registers[id], value, &offset))
        return (struct value_place){id, false, offset};
    for (size_t i = 0; i < machine->slot_count; i++)
        if (value_equals(machine->slots[i].content, value) &&
            find_distance(machine->registers[id], machine->slots[i].address, &offset))
            return (struct value_place){id, true, offset};
    return NOWHERE;
}

/* The stack pointer is asked first, as a caller's frame has few other registers. */
static struct value_place place_of(const struct frame_machine *machine, struct value value)
{
    struct value_place place = place_from(machine, REGISTER_SP, value);
    if (place.base == PLACE_UNKNOWN)
        place = place_from(machine, REGISTER_FP, value);
    for (uint8_t id = REGISTER_SP; place.base == PLACE_UNKNOWN && id-- > 0;)
        if (value_equals(machine->registers[id], value))
            place = (struct value_place){id};
    return place;
}

static bool frame_holds(const struct frame_machine *machine, int offset, struct value value)
{
    return value_equals(
        frame_machine_load(machine, value_plus(machine->registers[REGISTER_FP], offset)), value);
}

/* It counts only while it leads to all three values: the interpreter sets it before it has stored
 * the caller's stack pointer, and gives that up first. */
static bool has_frame_pointer(const struct frame_machine *machine)
{
    return frame_holds(machine, 0, CALLER_FP) && frame_holds(machine, SLOT, CALLER_PC) &&
           (value_equals(value_plus(machine->registers[REGISTER_FP], 2 * (int64_t)SLOT),
                         CALLER_SP) ||
            frame_holds(machine, -SLOT, CALLER_SP));
}

static struct caller_places places_of(const struct frame_machine *machine)
{
    const struct value_place sp = place_of(machine, CALLER_SP);
    /* The place of a return address says nothing of where its frame ends. */
    if (sp.base == PLACE_UNKNOWN)
        return (struct caller_places){NOWHERE, NOWHERE, NOWHERE};
    return (struct caller_places){sp, place_of(machine, CALLER_PC), place_of(machine, CALLER_FP),
                                  has_frame_pointer(machine)};
}

static void execute(struct frame_machine *machine, struct code_position code)
{
    const uint32_t word = word_at(code, 0);
    const struct value source = machine->registers[base_register(word)];
    const struct value sp = machine->registers[REGISTER_SP];
    machine->at = code.at;
    frame_machine_step(machine, code, &(size_t){0});
    /* `and sp, xN, #-16`. The caller's stack pointer is aligned, so the result is known. */
    if ((word & 0xfffffc1f) == 0x927cec1f && is_within(source, CALLER_SP))
        machine->registers[REGISTER_SP] = value_plus(CALLER_SP, source.offset & -STACK_ALIGNMENT);
    give_symbol(machine, REGISTER_SP);
    if (!value_equals(sp, machine->registers[REGISTER_SP]))
        drop_dead_slots(machine);
}

static bool is_adr(uint32_t word, unsigned id)
{
    return (word & 0x9f00001f) == (0x10000000 | id);
}

/* Of `adr`, and in pages of `adrp`. */
static int64_t adr_distance(uint32_t word)
{
    return signed_bits(word, 5, 19) * 4 + bits(word, 29, 2);
}

/* A call that is too far for `bl`: `adrp` and `add`, or `movz` and two `movk`, and then `blr`. */
static bool find_far_target(struct code_position code, uint64_t address, uint64_t *out)
{
    enum { PAGE_BITS = 12 };
    const unsigned id = base_register(word_at(code, 0));
    const uint32_t first = word_at(code, -3), second = word_at(code, -2), last = word_at(code, -1);
    if ((second & 0x9f00001f) == (0x90000000 | id) &&
        (last & 0xffc003ff) == (0x91000000 | id << 5 | id)) {
        const uint64_t page = (address + code.at - 2 * (size_t)WORD) >> PAGE_BITS;
        *out = ((page + (uint64_t)adr_distance(second)) << PAGE_BITS) + bits(last, 10, 12);
        return true;
    }
    *out = bits(first, 5, 16) | bits(second, 5, 16) << 16 | (uint64_t)bits(last, 5, 16) << 32;
    return (first & 0xffe0001f) == (0xd2800000 | id) &&
           (second & 0xffe0001f) == (0xf2a00000 | id) && (last & 0xffe0001f) == (0xf2c00000 | id);
}

/* A jump into the unrolled loop that follows it. */
static bool is_computed_jump(struct code_position code)
{
    for (ptrdiff_t back = 1; back <= LONGEST_COMPUTED_JUMP; back++)
        if (is_adr(word_at(code, -back), base_register(word_at(code, 0))))
            return adr_distance(word_at(code, -back)) > back * WORD;
    return false;
}

/* The slow path of the poll at a method's return runs without the frame, and often lies after a
 * call that never returns. It begins by storing the address of the poll in the thread. */
static bool precedes_return_poll(struct code_position code)
{
    enum { SCRATCH = 8 };
    return is_adr(word_at(code, 1), SCRATCH) && adr_distance(word_at(code, 1)) < 0 &&
           (word_at(code, 2) & 0xffc003ff) == 0xf9000388; /* str x8, [x28, #N] */
}

static void describe_transfer(struct code_position code, uint64_t address, struct outline_step *out)
{
    static const uint8_t KINDS[] = {
        [CALLS] = TRANSFER_CALL,      [CALLS_REGISTER] = TRANSFER_CALL,
        [BRANCHES] = TRANSFER_BRANCH, [JUMPS] = TRANSFER_JUMP,
        [RETURNS] = TRANSFER_END,     [JUMPS_TO_REGISTER] = TRANSFER_END,
        [FAULTS] = TRANSFER_END,
    };
    const uint32_t word = word_at(code, 0);
    const bool is_always = (word & 0xff00001e) == 0x5400000e; /* b.al */
    int64_t distance = 0;
    uint64_t far = 0;
    const enum transfer found = transfer_of(word, &distance);
    const enum transfer kind = word == STOP ? FAULTS : is_always ? JUMPS : found;
    out->is_transfer = kind != GOES_ON;
    out->transfer.kind = KINDS[kind];
    if (kind == CALLS || kind == BRANCHES || kind == JUMPS) {
        out->transfer.has_target = true;
        out->transfer.target = (int64_t)code.at + distance;
    } else if (kind == CALLS_REGISTER && find_far_target(code, address, &far)) {
        out->transfer.has_target = true;
        out->transfer.target = (int64_t)(far - address);
    }
    out->may_resume = transfer_is_call(kind) ? !precedes_return_poll(code)
                                             : kind == JUMPS_TO_REGISTER && is_computed_jump(code);
}

bool outline_path_step(struct outline_path *path, const struct outline_request *request,
                       uint32_t at, struct outline_step *out)
{
    const struct code_position code = {request->bytes, request->size, at};
    const uint8_t length = word_at(code, 0) == STOP ? STOP_SIZE : WORD;
    if (at % WORD || request->size - at < length)
        return false;
    *out = (struct outline_step){.transfer = {at, length}};
    describe_transfer(code, request->address, out);
    if (out->is_transfer && out->transfer.kind == TRANSFER_CALL)
        frame_machine_call(&path->machine);
    out->places = places_of(&path->machine);
    if (!out->is_transfer)
        execute(&path->machine, code);
    return true;
}
