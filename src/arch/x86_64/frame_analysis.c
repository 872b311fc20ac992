/* Works out a frame's layout from its code, for code that has no unwind table (musl, GMP, start-up
 * files, the PLTs of some linkers) and for a sleeping thread, whose frame pointer is unknown.
 *
 * The instructions run on symbols in place of numbers: each register is "what register R held at
 * the start, plus N", "what was in memory there", or unknown. Run from the entry, that tells where
 * the caller's values went; run to a return, it tells where they will be fetched from. */
#include "arch/x86_64/frame.h"
#include "arch/x86_64/frame_registers.h"
#include "base/map.h"
#include "base/vector.h"

enum {
    MOST_SLOTS = 12,
    MOST_STEPS_FROM_ENTRY = 20000,
    MOST_STEPS_TO_RETURN = 2000,
    MOST_STEPS_TO_NEAR_RETURN = 16,
    WORD = 8,
    CALL_ALIGNMENT = 16,
};

enum value_kind { VALUE_UNKNOWN, VALUE_ORIGINAL, VALUE_LOADED };

struct value {
    uint8_t kind, base;
    int32_t offset;
};

struct machine {
    size_t at;
    struct value registers[GENERAL_REGISTER_COUNT];
    struct {
        struct value address, content;
    } slots[MOST_SLOTS]; /* the stores that may matter later */
    size_t slot_count;
    struct value sp_at_call; /* at the latest call on this path */
    bool has_used_locals;    /* below the frame pointer that it started with */
};

enum flow { FLOW_NEXT, FLOW_CALL, FLOW_BRANCH, FLOW_JUMP, FLOW_RETURN, FLOW_END };

static const struct value UNKNOWN = {0};

static struct value original(unsigned id)
{
    return (struct value){VALUE_ORIGINAL, (uint8_t)id, 0};
}

static bool same(struct value a, struct value b)
{
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static struct value plus(struct value value, int64_t amount)
{
    if (amount && (value.kind != VALUE_ORIGINAL ||
                   __builtin_add_overflow(value.offset, amount, &value.offset)))
        return UNKNOWN;
    return value;
}

static struct value address_of(const struct machine *machine, const ZydisDecodedOperand *operand)
{
    const int base = register_id(operand->mem.base);
    if (base == NO_REGISTER || operand->mem.index != ZYDIS_REGISTER_NONE ||
        machine->registers[base].kind != VALUE_ORIGINAL)
        return UNKNOWN;
    return plus(machine->registers[base], operand->mem.disp.value);
}

static struct value load(const struct machine *machine, struct value address)
{
    if (address.kind != VALUE_ORIGINAL)
        return UNKNOWN;
    for (size_t i = 0; i < machine->slot_count; i++)
        if (same(machine->slots[i].address, address))
            return machine->slots[i].content;
    return (struct value){VALUE_LOADED, address.base, address.offset};
}

static void store(struct machine *machine, struct value address, struct value content)
{
    size_t i = 0;
    while (i < machine->slot_count && !same(machine->slots[i].address, address))
        i++;
    const bool matters =
        content.kind == VALUE_ORIGINAL &&
        (REGISTER_BIT(content.base) & (CALLEE_SAVED_BITS | REGISTER_BIT(REGISTER_SP)));
    if (address.kind != VALUE_ORIGINAL || i == MOST_SLOTS || (i == machine->slot_count && !matters))
        return;
    machine->slots[i].address = address;
    machine->slots[i].content = content;
    machine->slot_count = MAX(machine->slot_count, i + 1);
}

static struct value read_operand(const struct machine *machine, const ZydisDecodedOperand *operand)
{
    if (operand->size != WORD * 8)
        return UNKNOWN;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return load(machine, address_of(machine, operand));
    const bool is_register = operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
    const int id = is_register ? register_id(operand->reg.value) : NO_REGISTER;
    return id == NO_REGISTER ? UNKNOWN : machine->registers[id];
}

static void write_operand(struct machine *machine, const ZydisDecodedOperand *operand,
                          struct value value)
{
    if (operand->size != WORD * 8)
        value = UNKNOWN;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        store(machine, address_of(machine, operand), value);
    else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
             register_id(operand->reg.value) != NO_REGISTER)
        machine->registers[register_id(operand->reg.value)] = value;
}

static struct value pop(struct machine *machine)
{
    const struct value top = load(machine, machine->registers[REGISTER_SP]);
    machine->registers[REGISTER_SP] = plus(machine->registers[REGISTER_SP], WORD);
    return top;
}

static void forget_outputs(struct machine *machine, const struct decoded *instruction)
{
    for (size_t i = 0; i < instruction->info.operand_count; i++)
        if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            write_operand(machine, &instruction->operands[i], UNKNOWN);
}

static void execute(struct machine *machine, const struct decoded *instruction)
{
    const ZydisDecodedOperand *const first = &instruction->operands[0];
    const ZydisDecodedOperand *const second = &instruction->operands[1];
    const ZydisMnemonic mnemonic = instruction->info.mnemonic;
    struct value *const sp = &machine->registers[REGISTER_SP];
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
        const struct value pushed = read_operand(machine, first);
        *sp = plus(*sp, -WORD);
        store(machine, *sp, mnemonic == ZYDIS_MNEMONIC_PUSH ? pushed : UNKNOWN);
    } else if (mnemonic == ZYDIS_MNEMONIC_POP) {
        write_operand(machine, first, pop(machine));
    } else if (mnemonic == ZYDIS_MNEMONIC_POPFQ) {
        pop(machine);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        *sp = machine->registers[REGISTER_FP];
        machine->registers[REGISTER_FP] = pop(machine);
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV) {
        write_operand(machine, first, read_operand(machine, second));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA) {
        write_operand(machine, first, address_of(machine, second));
    } else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
               second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        const int64_t amount = second->imm.value.s;
        write_operand(
            machine, first,
            plus(read_operand(machine, first), mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount));
    } else {
        forget_outputs(machine, instruction);
    }
}

static bool uses_locals(const struct machine *machine, const struct decoded *instruction)
{
    for (size_t i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *const operand = &instruction->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RBP &&
            operand->mem.disp.value < 0)
            return same(machine->registers[REGISTER_FP], original(REGISTER_FP));
    }
    return false;
}

static void execute_call(struct machine *machine)
{
    for (unsigned id = 0; id < GENERAL_REGISTER_COUNT; id++)
        if (id != REGISTER_SP && !(REGISTER_BIT(id) & CALLEE_SAVED_BITS))
            machine->registers[id] = UNKNOWN;
    machine->sp_at_call = machine->registers[REGISTER_SP];
}

/* Runs one instruction. `*target` is where a direct jump or branch goes. */
static enum flow step(struct machine *machine, struct code_position code, size_t *target)
{
    struct decoded instruction;
    if (machine->at >= code.size ||
        !decoder_decode(code.bytes + machine->at, code.size - machine->at, &instruction))
        return FLOW_END;
    machine->at += instruction.info.length;
    const ZydisDecodedOperand *const first = &instruction.operands[0];
    *target = machine->at + (size_t)instruction.info.raw.imm[0].value.s;
    switch (instruction.info.meta.category) {
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    case ZYDIS_CATEGORY_CALL:
        execute_call(machine);
        return FLOW_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return FLOW_JUMP;
        /* Through the GOT it is a tail call; anything else may be a switch. */
        return first->type == ZYDIS_OPERAND_TYPE_MEMORY && first->mem.base == ZYDIS_REGISTER_RIP
                   ? FLOW_RETURN
                   : FLOW_END;
    default:
        break;
    }
    const ZydisMnemonic mnemonic = instruction.info.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_HLT || mnemonic == ZYDIS_MNEMONIC_UD2 ||
        mnemonic == ZYDIS_MNEMONIC_INT3)
        return FLOW_END;
    machine->has_used_locals |= uses_locals(machine, &instruction);
    execute(machine, &instruction);
    return FLOW_NEXT;
}

/* The paths still to be followed, oldest first. */
struct search {
    VECTOR(struct machine) paths;
    size_t next_path;
    struct map seen; /* place -> the stack pointer there */
    bool paths_disagree;
};

static void search_deinit(struct search *search)
{
    vector_deinit(&search->paths);
    map_deinit(&search->seen);
}

static struct machine machine_at(size_t at)
{
    struct machine machine = {.at = at};
    for (unsigned id = 0; id < GENERAL_REGISTER_COUNT; id++)
        machine.registers[id] = original(id);
    return machine;
}

static bool is_first_visit(struct search *search, const struct machine *machine)
{
    const struct value sp = machine->registers[REGISTER_SP];
    const uint64_t packed =
        map_pair(1U << 16 | (unsigned)sp.kind << 8 | sp.base, (uint32_t)sp.offset);
    struct map_entry *const entry = map_insert(&search->seen, machine->at);
    const bool is_first = !entry->value;
    search->paths_disagree |= !is_first && entry->value != packed;
    entry->value = is_first ? packed : entry->value;
    return is_first;
}

/* Takes one step on the current path, or moves to the next path; false when none is left. What
 * follows a call waits its turn, because the callee may never return. */
static bool search_step(struct search *search, struct machine *machine, struct code_position code,
                        enum flow *flow)
{
    if (*flow == FLOW_RETURN || *flow == FLOW_END || *flow == FLOW_CALL) {
        if (search->next_path == search->paths.count)
            return false;
        *machine = search->paths.items[search->next_path++];
        *flow = FLOW_NEXT;
        return true;
    }
    size_t target = 0;
    const bool is_new = machine->at < code.size && is_first_visit(search, machine);
    *flow = is_new ? step(machine, code, &target) : FLOW_END;
    if (*flow == FLOW_CALL || *flow == FLOW_BRANCH)
        vector_push(&search->paths, *machine);
    if (*flow == FLOW_BRANCH)
        vector_last(&search->paths).at = target;
    if (*flow == FLOW_JUMP)
        machine->at = target;
    return true;
}

static void set_saved(struct frame_layout *layout, size_t index, int64_t offset)
{
    if (offset >= RETURN_ADDRESS_OFFSET || offset < INT16_MIN)
        return;
    layout->lost &= (uint8_t) ~(1U << index);
    layout->saved |= (uint8_t)(1U << index);
    layout->saved_at[index] = (int16_t)offset;
}

static void mark_changed_as_lost(const struct machine *machine, struct frame_layout *layout)
{
    for (size_t i = 0; i < CALLEE_SAVED_COUNT; i++)
        if (!same(machine->registers[CALLEE_SAVED[i]], original(CALLEE_SAVED[i])))
            layout->lost |= (uint8_t)(1U << i);
}

static bool is_on_entry_stack(struct value value)
{
    return value.kind == VALUE_ORIGINAL && value.base == REGISTER_SP && value.offset <= 0 &&
           value.offset > INT32_MIN + WORD;
}

static bool layout_since_entry(const struct machine *machine, bool size_is_fixed,
                               struct frame_layout *out)
{
    const bool by_sp = size_is_fixed && is_on_entry_stack(machine->registers[REGISTER_SP]);
    const uint8_t base = by_sp ? REGISTER_SP : REGISTER_FP;
    if (!is_on_entry_stack(machine->registers[base]))
        return false;
    *out = (struct frame_layout){WORD - machine->registers[base].offset, base};
    mark_changed_as_lost(machine, out);
    for (size_t i = 0; i < CALLEE_SAVED_COUNT; i++)
        for (size_t slot = 0; slot < machine->slot_count; slot++)
            if ((out->lost & 1U << i) && is_on_entry_stack(machine->slots[slot].address) &&
                same(machine->slots[slot].content, original(CALLEE_SAVED[i])))
                set_saved(out, i, machine->slots[slot].address.offset - WORD);
    return true;
}

/* Reads straight through, so that it also sees the cases of a switch. */
static bool has_variable_frame(struct code_position code)
{
    for (size_t at = 0, target = 0; at < code.size;) {
        struct machine machine = machine_at(at);
        step(&machine, code, &target);
        if (machine.registers[REGISTER_SP].kind == VALUE_UNKNOWN)
            return true;
        at = MAX(machine.at, at + 1);
    }
    return false;
}

bool frame_layout_from_entry(struct code_position code, struct frame_layout *out)
{
    CLEANUP(search_deinit) struct search search = {0};
    struct machine machine = machine_at(0);
    struct machine arrived = machine;
    bool has_arrived = code.at == 0;
    bool sets_frame_pointer = false;
    enum flow flow = FLOW_NEXT;
    for (size_t steps = 0; search_step(&search, &machine, code, &flow); steps++) {
        if (steps == MOST_STEPS_FROM_ENTRY)
            return false;
        sets_frame_pointer |= is_on_entry_stack(machine.registers[REGISTER_FP]);
        if (!has_arrived && machine.at == code.at && flow != FLOW_END && flow != FLOW_RETURN) {
            arrived = machine;
            has_arrived = true;
        }
    }
    /* A frame varies only between the setting of its frame pointer and the restoring. */
    const bool is_outside_frame =
        sets_frame_pointer && same(arrived.registers[REGISTER_FP], original(REGISTER_FP));
    const bool size_is_fixed =
        code.at == 0 || is_outside_frame || (!search.paths_disagree && !has_variable_frame(code));
    return has_arrived && layout_since_entry(&arrived, size_is_fixed, out);
}

static bool layout_at_return(const struct machine *machine, struct frame_layout *out)
{
    const struct value cfa = plus(machine->registers[REGISTER_SP], WORD);
    if (cfa.kind != VALUE_ORIGINAL || (cfa.base == REGISTER_SP && cfa.offset < WORD))
        return false;
    /* A path that ran off a call that never returns, into the next function, is misaligned. */
    const struct value at_call = machine->sp_at_call;
    if (at_call.kind == VALUE_ORIGINAL && at_call.base == cfa.base &&
        ((int64_t)cfa.offset - at_call.offset) % CALL_ALIGNMENT != 0)
        return false;
    *out = (struct frame_layout){cfa.offset, cfa.base};
    mark_changed_as_lost(machine, out);
    for (size_t i = 0; i < CALLEE_SAVED_COUNT; i++) {
        const struct value value = machine->registers[CALLEE_SAVED[i]];
        if (value.kind == VALUE_LOADED && value.base == cfa.base)
            set_saved(out, i, (int64_t)value.offset - cfa.offset);
    }
    return true;
}

bool frame_layout_from_return(struct code_position code, bool after_call, struct frame_layout *out)
{
    CLEANUP(search_deinit) struct search search = {0};
    struct machine machine = machine_at(code.at);
    if (after_call)
        execute_call(&machine);
    enum flow flow = FLOW_NEXT;
    for (size_t steps = 0;
         steps < MOST_STEPS_TO_RETURN && search_step(&search, &machine, code, &flow); steps++)
        if (flow == FLOW_RETURN && layout_at_return(&machine, out))
            return true;
    return false;
}

bool frame_layout_from_use(struct code_position code, bool after_call, struct frame_layout *out)
{
    CLEANUP(search_deinit) struct search search = {0};
    struct machine machine = machine_at(code.at);
    enum flow flow = FLOW_NEXT;
    for (size_t steps = 0;
         steps < MOST_STEPS_TO_RETURN && search_step(&search, &machine, code, &flow); steps++) {
        /* The first call of a function may be to a routine that makes its frame. */
        if (!after_call && machine.sp_at_call.kind != VALUE_UNKNOWN)
            continue;
        if (machine.has_used_locals) {
            *out = FRAME_POINTER_LAYOUT;
            return true;
        }
        const struct value fp = machine.registers[REGISTER_FP];
        if (!after_call && is_on_entry_stack(fp) && fp.offset >= -WORD) {
            *out = (struct frame_layout){fp.offset + FRAME_POINTER_LAYOUT.cfa_offset, REGISTER_SP,
                                         .lost = FRAME_POINTER_LAYOUT.lost};
            return true;
        }
    }
    return false;
}

bool code_is_outside_frame(struct code_position code)
{
    CLEANUP(search_deinit) struct search search = {0};
    struct machine machine = machine_at(code.at);
    enum flow flow = FLOW_NEXT;
    for (size_t steps = 0;
         steps < MOST_STEPS_TO_NEAR_RETURN && search_step(&search, &machine, code, &flow); steps++)
        if (flow == FLOW_RETURN && machine.sp_at_call.kind == VALUE_UNKNOWN)
            return same(machine.registers[REGISTER_FP], original(REGISTER_FP));
    return false;
}
