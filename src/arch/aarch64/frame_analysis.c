/* What aarch64's instructions do to a frame. */
#include "arch/aarch64/encoding.h"
#include "arch/shared/frame_search.h"

enum {
    ZERO_REGISTER = 31, /* where that number does not mean the stack pointer */
    MOST_STEPS_TO_EDGE = 200,
    LONGEST_PROLOGUE = 12,
};

/* The lazy binder's `stp x16, x30, [sp, #-16]!`, and how far before its jump that is. */
static const uint32_t PUSH_FOR_BINDER = 0xa9bf7bf0;
static const uint32_t BINDER_PROLOGUE = 0xa9b327e8; /* stp x8, x9, [sp, #-208]! */
enum { BINDER_LENGTH = 4, BINDER_FRAME = 16 };

static struct value get(const struct frame_machine *machine, unsigned id)
{
    return id == ZERO_REGISTER ? NO_VALUE : machine->registers[id];
}

static void set(struct frame_machine *machine, unsigned id, struct value value)
{
    if (id != ZERO_REGISTER)
        machine->registers[id] = value;
}

/* What one load or store moves. */
struct transfer_of_data {
    int64_t offset;
    unsigned count, size; /* registers, and the bytes of each */
    bool loads, is_vector, adds_first, writes_back;
};

static struct transfer_of_data pair_transfer(uint32_t word)
{
    const bool is_vector = bits(word, 26, 1);
    const unsigned mode = bits(word, 23, 2);
    const unsigned size = 4U << (is_vector ? word >> 30 : word >> 31);
    return (struct transfer_of_data){signed_bits(word, 15, 7) * size,
                                     2,
                                     size,
                                     bits(word, 22, 1),
                                     is_vector,
                                     mode != 1,
                                     mode & 1};
}

static struct transfer_of_data single_transfer(uint32_t word)
{
    const bool is_vector = bits(word, 26, 1);
    const unsigned size = is_vector && bits(word, 23, 1) ? 16 : 1U << (word >> 30);
    const bool is_scaled = bits(word, 24, 1);
    const bool is_prefetch = !is_vector && size == 8 && bits(word, 23, 1);
    const unsigned mode = is_scaled ? 0 : bits(word, 10, 2);
    return (struct transfer_of_data){is_scaled ? (int64_t)bits(word, 10, 12) * size
                                               : signed_bits(word, 12, 9),
                                     !is_prefetch,
                                     size,
                                     bits(word, 22, is_vector ? 1 : 2),
                                     is_vector,
                                     mode != 1,
                                     mode & 1};
}

static void move_data(struct frame_machine *machine, uint32_t word, struct transfer_of_data data)
{
    const unsigned ids[] = {first_register(word), bits(word, 10, 5)};
    const struct value base = machine->registers[base_register(word)];
    const struct value moved = value_plus(base, data.offset);
    const bool is_whole = !data.is_vector && data.size == sizeof(uint64_t);
    for (unsigned i = 0; i < data.count; i++) {
        const struct value address =
            value_plus(data.adds_first ? moved : base, (int64_t)i * data.size);
        if (!data.loads)
            frame_machine_store(machine, address, is_whole ? get(machine, ids[i]) : NO_VALUE);
        else if (!data.is_vector)
            set(machine, ids[i], is_whole ? frame_machine_load(machine, address) : NO_VALUE);
    }
    if (data.writes_back)
        machine->registers[base_register(word)] = moved;
}

static void execute_load_or_store(struct frame_machine *machine, uint32_t word)
{
    const bool is_single = (word & 0x3a000000) == 0x38000000;
    const bool is_indexed = is_single && (word & 0x01200c00) == 0x00200800;
    if ((word & 0x3a000000) == 0x28000000)
        move_data(machine, word, pair_transfer(word));
    else if (is_single && (bits(word, 24, 1) || !bits(word, 21, 1)))
        move_data(machine, word, single_transfer(word));
    else if (bits(word, 26, 1) && !is_single && (word & 0x3e800000) == 0x0c800000)
        machine->registers[base_register(word)] = NO_VALUE; /* vectors, and then the next ones */
    else if (!bits(word, 26, 1) && !(is_indexed && !bits(word, 22, 2)))
        set(machine, first_register(word), NO_VALUE);
}

/* `add` and `sub`. Only those with a number or an extended register can name the stack pointer. */
static void execute_sum(struct frame_machine *machine, uint32_t word, struct value amount,
                        bool may_use_sp)
{
    const unsigned from = base_register(word), to = first_register(word);
    const struct value base = may_use_sp ? machine->registers[from] : get(machine, from);
    const int64_t sign = bits(word, 30, 1) ? -1 : 1;
    const struct value sum = word >> 31 && amount.kind == VALUE_NUMBER
                                 ? value_plus(base, sign * amount.offset)
                                 : NO_VALUE;
    if (may_use_sp && !bits(word, 29, 1))
        machine->registers[to] = sum;
    else
        set(machine, to, sum);
}

static struct value number(uint64_t value)
{
    return value <= INT32_MAX ? (struct value){VALUE_NUMBER, .offset = (int32_t)value} : NO_VALUE;
}

/* `movz`, `movk` and `movn`. */
static struct value wide_number(const struct frame_machine *machine, uint32_t word)
{
    const unsigned shift = bits(word, 21, 2) * 16;
    const uint64_t part = (uint64_t)bits(word, 5, 16) << shift;
    const struct value before = get(machine, first_register(word));
    if (bits(word, 29, 2) == 3 && before.kind == VALUE_NUMBER)
        return number(((uint64_t)before.offset & ~(UINT64_C(0xffff) << shift)) | part);
    return bits(word, 29, 2) == 2 ? number(part) : NO_VALUE;
}

static bool writes_first_register(uint32_t word)
{
    const bool has_number = (word & 0x1c000000) == 0x10000000;
    const bool has_registers = (word & 0x0e000000) == 0x0a000000;
    const bool compares_if = (word & 0x1fe00000) == 0x1a400000;
    const bool reads_system = (word & 0xffe00000) == 0xd5200000;
    const bool converts =
        (word & 0x5f20fc00) == 0x1e200000 && (bits(word, 16, 3) & 6) != 2 && bits(word, 16, 3) != 7;
    const bool takes_lane = (word & 0xbfe0ec00) == 0x0e002c00;
    return has_number || (has_registers && !compares_if) || reads_system || converts || takes_lane;
}

static void execute(struct frame_machine *machine, uint32_t word)
{
    const struct value second = get(machine, bits(word, 16, 5));
    if (is_load_or_store(word))
        execute_load_or_store(machine, word);
    else if ((word & 0x1f800000) == 0x11000000)
        execute_sum(machine, word, number(bits(word, 10, 12) << bits(word, 22, 1) * 12), true);
    else if ((word & 0x1fe00000) == 0x0b200000)
        execute_sum(machine, word, bits(word, 10, 6) == 0x18 ? second : NO_VALUE, true);
    else if ((word & 0x1f200000) == 0x0b000000)
        execute_sum(machine, word, bits(word, 10, 6) ? NO_VALUE : second, false);
    else if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        set(machine, first_register(word), second);
    else if ((word & 0x1f800000) == 0x12800000)
        set(machine, first_register(word), wide_number(machine, word));
    else if (((word & 0x1f800000) == 0x12000000 && bits(word, 29, 2) != 3) || /* and, orr, eor */
             (word & 0xffa0f800) == 0x04205000)                               /* addvl, addpl */
        machine->registers[first_register(word)] = NO_VALUE;
    else if (word == SYSTEM_CALL)
        set(machine, REGISTER_RESULT, NO_VALUE);
    else if (writes_first_register(word))
        set(machine, first_register(word), NO_VALUE);
}

/* Through one of the linker's registers it is a tail call; any other may be a switch. */
static enum step_kind jump_to_register(struct frame_machine *machine, struct code_position code)
{
    const unsigned id = base_register(word_at(code, 0));
    const bool is_binder = word_at(code, -BINDER_LENGTH) == PUSH_FOR_BINDER;
    if (is_binder)
        machine->registers[REGISTER_SP] = value_plus(machine->registers[REGISTER_SP], BINDER_FRAME);
    const bool follows_load = is_load_or_store(word_at(code, -1)) ||
                              is_load_or_store(word_at(code, -2)) ||
                              is_load_or_store(word_at(code, -3));
    return id == REGISTER_RETURN || (id == REGISTER_IP1 && follows_load) ? STEPPED_RETURN
                                                                         : STEPPED_END;
}

enum step_kind frame_machine_step(struct frame_machine *machine, struct code_position code,
                                  size_t *target)
{
    code.at = machine->at;
    const uint32_t word = word_at(code, 0);
    int64_t distance = 0;
    const enum transfer transfer = transfer_of(word, &distance);
    *target = machine->at + (size_t)distance;
    machine->at += WORD;
    switch (transfer) {
    case GOES_ON:
        execute(machine, word);
        return STEPPED_NEXT;
    case CALLS:
    case CALLS_REGISTER:
        frame_machine_call(machine);
        return STEPPED_CALL;
    case BRANCHES:
        return STEPPED_BRANCH;
    case JUMPS:
        return STEPPED_JUMP;
    case JUMPS_TO_REGISTER:
        return jump_to_register(machine, code);
    case RETURNS:
        /* `retaa` and `retab` have 31 there. */
        if (base_register(word) != ZERO_REGISTER)
            machine->registers[REGISTER_RETURN] = machine->registers[base_register(word)];
        return STEPPED_RETURN;
    default:
        return STEPPED_END;
    }
}

/* A path that ran off a call that never returns, into the next function, fetches its return address
 * from below the stack pointer. */
bool frame_is_plausible(const struct frame_layout *layout, struct value sp_at_call)
{
    (void)sp_at_call;
    int64_t slot = 0;
    if (!frame_return_slot(layout, &slot))
        return !(layout->lost >> RETURN_INDEX & 1);
    return layout->cfa_register != REGISTER_SP || layout->cfa_offset + slot >= 0;
}

static bool has_stored(const struct frame_machine *machine, unsigned id)
{
    for (size_t i = 0; i < machine->slot_count; i++)
        if (value_equals(machine->slots[i].content, value_original(id)))
            return true;
    return false;
}

static bool reaches_local(const struct frame_machine *machine, struct code_position code)
{
    code.at = machine->at;
    const uint32_t word = word_at(code, 0);
    const bool is_unscaled = (word & 0x3b200c00) == 0x38000000; /* ldur, stur */
    return is_unscaled && base_register(word) == REGISTER_FP && signed_bits(word, 12, 9) < 0 &&
           value_equals(machine->registers[REGISTER_FP], value_original(REGISTER_FP));
}

bool frame_layout_from_use(struct code_position code, bool after_call, struct frame_layout *out)
{
    CLEANUP(frame_search_deinit) struct frame_search search = {0};
    struct frame_machine machine = frame_machine_at(code.at);
    enum step_kind flow = after_call ? STEPPED_CALL : STEPPED_NEXT;
    for (size_t steps = 0; flow != STEPPED_CALL && !reaches_local(&machine, code); steps++) {
        if (steps == MOST_STEPS_TO_RETURN || !frame_search_step(&search, &machine, code, &flow))
            return false;
        const struct value fp = machine.registers[REGISTER_FP];
        if (value_is_on_stack(fp) && fp.offset >= -FRAME_POINTER_LAYOUT.cfa_offset) {
            *out = EMPTY_FRAME_LAYOUT;
            out->cfa_offset = fp.offset + FRAME_POINTER_LAYOUT.cfa_offset;
            return true;
        }
    }
    /* Code that calls without saving its return address has done so already. */
    *out = FRAME_POINTER_LAYOUT;
    return !has_stored(&machine, REGISTER_RETURN);
}

/* A return address is never among the arguments. */
bool code_returns_to_register(struct code_position code, uint8_t *id)
{
    (void)code;
    *id = REGISTER_RETURN;
    return false;
}

bool code_is_outside_frame(struct code_position code)
{
    CLEANUP(frame_search_deinit) struct frame_search search = {0};
    struct frame_machine machine = frame_machine_at(code.at);
    enum step_kind flow = STEPPED_NEXT;
    for (size_t steps = 0; steps < MOST_STEPS_TO_EDGE && flow != STEPPED_CALL &&
                           frame_search_step(&search, &machine, code, &flow);
         steps++) {
        const struct value fp = machine.registers[REGISTER_FP];
        if (value_is_on_stack(fp) || flow == STEPPED_RETURN)
            return fp.kind == VALUE_ORIGINAL;
    }
    return false;
}

bool code_may_outrun_table(struct code_position code)
{
    for (ptrdiff_t back = 1; back <= LONGEST_PROLOGUE; back++) {
        struct frame_machine machine = frame_machine_at(code.at - (size_t)back * WORD);
        if (frame_machine_step(&machine, code, &(size_t){0}) != STEPPED_NEXT)
            return false;
        if (!value_equals(machine.registers[REGISTER_SP], value_original(REGISTER_SP)) ||
            !value_equals(machine.registers[REGISTER_FP], value_original(REGISTER_FP)))
            return true;
    }
    return false;
}

/* glibc's lazy binder leaves out of its frame what the PLT has pushed for it. */
bool frame_mend_table(struct code_position code, bool after_call, struct frame_layout *layout)
{
    int64_t slot = 0;
    if (frame_return_slot(layout, &slot) ? slot < 0
                                         : after_call || word_at(code, 1) != BINDER_PROLOGUE)
        return false;
    layout->cfa_offset += BINDER_FRAME;
    layout->saved_at[RETURN_INDEX] -= BINDER_FRAME;
    layout->saved = layout->cfa_offset ? layout->saved : 0;
    return true;
}

/* Before 1.21, Go leaves no way back from its system stack but its own tables. */
bool frame_run_to_return(struct code_position code, struct registers *registers,
                         const struct word_reader *memory)
{
    (void)code, (void)registers, (void)memory;
    return false;
}
