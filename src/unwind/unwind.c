#include "unwind/unwind.h"

enum { REMEMBERED_MODULES = 4, LARGEST_FRAME_SEARCHED = 2048 };

#define BITS_KEPT_BY_CALL \
    (CALLEE_SAVED_BITS | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC))

struct walk {
    const struct unwind_target *target;
    const struct registers *innermost;
    struct frame_state state;
    bool is_return; /* of the current frame's address */
    bool has_dropped_registers;
    bool is_sp_too_low; /* the frame pointer has led here, and does not tell where its frame ends */
    uint64_t lowest_live; /* saved registers below this address have been restored already */
    struct unwind_module modules[REMEMBERED_MODULES];
    size_t next_module;
};

static inline const struct unwind_module *module_at(struct walk *walk, uint64_t address)
{
    for (size_t i = 0; i < REMEMBERED_MODULES; i++)
        if (address - walk->modules[i].start < walk->modules[i].end - walk->modules[i].start)
            return &walk->modules[i];
    struct unwind_module found;
    if (!walk->target->find_module(walk->target->context, address, &found))
        return NULL;
    struct unwind_module *const kept = &walk->modules[walk->next_module++ % REMEMBERED_MODULES];
    *kept = found;
    return kept;
}

static bool step_by_layout(struct walk *walk, const struct frame_layout *layout)
{
    struct frame_state *const state = &walk->state;
    uint64_t cfa = 0;
    uint64_t return_address = 0;
    int64_t return_slot = 0;
    if (!frame_state_register(state, layout->cfa_register, &cfa))
        return false;
    cfa += (uint64_t)(int64_t)layout->cfa_offset;
    if (frame_return_slot(layout, &return_slot)
            ? !frame_state_read(state, cfa + (uint64_t)return_slot, &return_address)
            : !frame_state_register(state, REGISTER_RETURN, &return_address))
        return false;
    state->known &= BITS_KEPT_BY_CALL;
    for (unsigned i = 0; i < CALLEE_SAVED_COUNT; i++) {
        const uint64_t slot = cfa + (uint64_t)(int64_t)layout->saved_at[i];
        if (layout->lost >> i & 1)
            state->known &= ~REGISTER_BIT(FRAME_REGISTERS[i]);
        /* In an epilogue the table still names the slot of a register that has been popped. */
        else if ((layout->saved >> i & 1) && slot >= walk->lowest_live)
            frame_state_set(state, FRAME_REGISTERS[i], slot, true);
    }
    state->value[REGISTER_SP] = cfa;
    state->value[REGISTER_PC] = return_address_plain(return_address);
    walk->is_return = true;
    walk->is_sp_too_low = false;
    return true;
}

/* Takes `caller` as the state, with its stack pointer and address fetched. */
static bool enter(struct walk *walk, struct frame_state *caller, unsigned return_register)
{
    uint64_t sp = 0;
    uint64_t pc = 0;
    if (!frame_state_register(caller, REGISTER_SP, &sp) ||
        !frame_state_register(caller, return_register, &pc))
        return frame_state_fail(&walk->state, caller->failure);
    pc = return_address_plain(pc);
    if (sp == walk->state.value[REGISTER_SP] && pc == walk->state.value[REGISTER_PC])
        return frame_state_fail(&walk->state, UNWIND_NO_RULE);
    frame_state_set(caller, REGISTER_SP, sp, false);
    frame_state_set(caller, REGISTER_PC, pc, false);
    walk->state = *caller;
    walk->is_sp_too_low = false;
    return true;
}

static bool step_by_row(struct walk *walk, const struct cfi_row *row)
{
    struct frame_state *const state = &walk->state;
    uint64_t cfa = 0;
    bool is_value = false;
    if (!frame_state_evaluate(state, row->cfa, 0, &cfa, &is_value))
        return false;
    struct frame_state caller = *state;
    caller.known &= CALLEE_SAVED_BITS;
    if (row->return_register != REGISTER_PC)
        caller.known |= state->known & REGISTER_BIT(row->return_register);
    frame_state_set(&caller, REGISTER_SP, cfa, false);
    for (unsigned id = 0; id < DWARF_REGISTER_COUNT; id++) {
        const struct cfi_register *const rule = &row->registers[id];
        uint64_t value = cfa + (uint64_t)rule->offset;
        is_value = false;
        if (rule->recovery == CFI_EXPRESSION &&
            !frame_state_evaluate(state, rule->expression, cfa, &value, &is_value))
            caller.known &= ~REGISTER_BIT(id);
        else if (rule->recovery == CFI_AT_OFFSET || rule->recovery == CFI_EXPRESSION)
            frame_state_set(&caller, id, value, !is_value);
    }
    walk->is_return = !row->is_signal_frame;
    return enter(walk, &caller, row->return_register);
}

static bool step_out_of_signal(struct walk *walk)
{
    struct frame_state interrupted = walk->state;
    for (unsigned id = 0; id < DWARF_REGISTER_COUNT; id++)
        frame_state_set(&interrupted, id, walk->state.value[REGISTER_SP] + signal_frame_offset(id),
                        true);
    walk->is_return = false;
    return enter(walk, &interrupted, REGISTER_PC);
}

static struct code_reader code_of(const struct walk *walk, const struct unwind_module *module)
{
    return (struct code_reader){walk->target->read_code, walk->target->context, module->start,
                                module->end};
}

static struct generated_site *site_at(const struct walk *walk, const struct code_reader *code,
                                      uint64_t address, bool is_return)
{
    return code->read ? generated_find(walk->target->generated, code, address, is_return) : NULL;
}

static bool can_be_returned_to(struct walk *walk, uint64_t address, bool must_follow_call)
{
    const struct unwind_module *const module = module_at(walk, address - 1);
    if (!module || !must_follow_call)
        return module != NULL;
    if (!module->rules) {
        const struct code_reader code = code_of(walk, module);
        const struct generated_site *const site = site_at(walk, &code, address, true);
        return !site || site->follows_call;
    }
    address -= module->bias;
    if (rule_table_find(module->rules, address, RULE_QUESTION_CALLER)->follows_call)
        return true;
    const uint8_t kind = rule_table_find(module->rules, address, RULE_QUESTION_RETURN)->kind;
    return kind == RULE_SIGNAL || kind == RULE_OUTERMOST;
}

/* Start-up code that only jumps on clears both the link register and the frame pointer. */
static bool is_past_outermost(struct walk *walk)
{
    uint64_t fp = 0;
    return CALLS_USE_LINK_REGISTER && !walk->state.value[REGISTER_PC] && walk->is_return &&
           frame_state_register(&walk->state, REGISTER_FP, &fp) && !fp;
}

/* For a layout that no table vouches for: it holds only if it leads to a return address. */
static bool step_checked(struct walk *walk, struct frame_layout layout, bool must_follow_call)
{
    const struct frame_state before = walk->state;
    const bool was_return = walk->is_return, was_sp_too_low = walk->is_sp_too_low;
    if (!step_by_layout(walk, &layout))
        return false;
    const uint64_t address = walk->state.value[REGISTER_PC];
    const bool has_moved = address != before.value[REGISTER_PC] ||
                           walk->state.value[REGISTER_SP] != before.value[REGISTER_SP];
    if (has_moved && (can_be_returned_to(walk, address, must_follow_call) ||
                      (must_follow_call && is_past_outermost(walk))))
        return true;
    walk->state = before;
    walk->is_return = was_return;
    walk->is_sp_too_low = was_sp_too_low;
    return frame_state_fail(&walk->state,
                            module_at(walk, address) ? UNWIND_NO_RULE : UNWIND_NO_MODULE);
}

static bool step_by_frame_pointer(struct walk *walk)
{
    uint64_t frame_pointer = 0;
    if (!frame_state_register(&walk->state, REGISTER_FP, &frame_pointer))
        return false;
    if (!frame_pointer || frame_pointer % sizeof frame_pointer)
        return frame_state_fail(&walk->state, UNWIND_NO_RULE);
    walk->lowest_live = 0; /* the chain may lead to another stack */
    if (!step_checked(walk, FRAME_POINTER_LAYOUT, false))
        return false;
    walk->is_sp_too_low = !FRAME_POINTER_GIVES_CFA;
    return true;
}

/* Code that saves the frame pointer nearly always points it at that place, which tells the CFA. */
static bool step_from_low_sp(struct walk *walk, struct frame_layout layout)
{
    struct frame_layout by_fp = layout;
    by_fp.cfa_register = REGISTER_FP;
    by_fp.cfa_offset = -layout.saved_at[0];
    return (layout.cfa_register == REGISTER_SP && (layout.saved & 1) &&
            step_checked(walk, by_fp, false)) ||
           step_checked(walk, layout, true);
}

/* Where a call leaves its return address in a register, that may name a caller that the frame
 * pointer would skip. */
static bool has_caller_in_register(struct walk *walk, uint64_t fp)
{
    uint64_t linked = 0, saved = 0;
    if (!CALLS_USE_LINK_REGISTER || walk->is_return)
        return false;
    if (!frame_state_register(&walk->state, REGISTER_RETURN, &linked) ||
        !frame_state_read(&walk->state, fp + sizeof fp, &saved))
        return true;
    linked = return_address_plain(linked);
    return linked != return_address_plain(saved) && can_be_returned_to(walk, linked, true);
}

/* Code without a frame of its own leaves its return address below where the frame pointer points.
 * So if nothing there could be one, the frame pointer is this frame's. */
static bool stack_proves_frame_pointer(struct walk *walk)
{
    const uint64_t sp = walk->state.value[REGISTER_SP];
    uint64_t fp = 0;
    if (!frame_state_register(&walk->state, REGISTER_FP, &fp) || fp - sp > LARGEST_FRAME_SEARCHED)
        return false;
    for (uint64_t at = sp, word = 0; at < fp; at += sizeof word)
        if (!frame_state_read(&walk->state, at, &word) ||
            can_be_returned_to(walk, return_address_plain(word), true))
            return false;
    return !has_caller_in_register(walk, fp);
}

/* The arguments may still be on the stack. */
static bool step_to_register(struct walk *walk, unsigned id)
{
    uint64_t address = 0;
    if (!frame_state_register(&walk->state, id, &address) ||
        !can_be_returned_to(walk, address, true))
        return false;
    walk->state.known &= BITS_KEPT_BY_CALL;
    walk->state.value[REGISTER_PC] = address;
    walk->is_return = walk->is_sp_too_low = true;
    return true;
}

/* To follow the frame pointer blindly would skip the caller of a function that has no frame, or
 * has not made it yet, or has given it up. Either the stack or the code must show the way. */
static bool step_through_generated(struct walk *walk)
{
    const uint64_t address = walk->state.value[REGISTER_PC];
    const bool is_return = walk->is_return;
    const struct code_reader code = code_of(walk, module_at(walk, address - is_return));
    walk->state.failure = UNWIND_NO_RULE;
    const bool is_proven = stack_proves_frame_pointer(walk);
    if (is_proven && is_return)
        return step_by_frame_pointer(walk);
    /* The proof misses a return address that is in a register, or leads to code not yet known. */
    struct generated_site *const found = site_at(walk, &code, address, is_return);
    if (is_proven && !(found && found->is_outside_frame))
        return step_by_frame_pointer(walk);
    if (!found)
        return false;
    if (found->returns_to_register)
        return step_to_register(walk, found->return_register);
    generated_analyse(found, &code);
    const struct generated_site site = *found; /* the check may replace it */
    for (size_t i = 0; i < site.layout_count; i++) {
        if (site.layouts[i].cfa_register == REGISTER_FP &&
            site.layouts[i].cfa_offset == FRAME_POINTER_LAYOUT.cfa_offset)
            return step_by_frame_pointer(walk);
        if (step_checked(walk, site.layouts[i], true))
            return true;
        if (walk->state.failure == UNWIND_NO_MEMORY || walk->state.failure == UNWIND_NO_REGISTER)
            break;
    }
    return false;
}

static bool read_word(void *context, uint64_t address, uint64_t *out)
{
    return frame_state_read(context, address, out);
}

static bool step_across_stacks(struct walk *walk, const struct module_tables *module,
                               uint64_t address)
{
    struct registers registers = *walk->innermost;
    registers.known &= REGISTER_BIT(REGISTER_THREAD_POINTER);
    for (unsigned id = 0; id < DWARF_REGISTER_COUNT; id++)
        if (walk->state.known & ~walk->state.in_memory & REGISTER_BIT(id))
            registers_set(&registers, id, walk->state.value[id]);
    if (!frame_run_to_return(module->code_at(module->context, address), &registers,
                             &(struct word_reader){read_word, &walk->state}))
        return frame_state_fail(&walk->state,
                                walk->state.memory->move ? UNWIND_NO_REGISTER : UNWIND_NO_MEMORY);
    frame_state_set(&walk->state, REGISTER_SP, registers.value[REGISTER_SP], false);
    return step_checked(walk, EMPTY_FRAME_LAYOUT, true);
}

static bool step_by_rule(struct walk *walk, const struct rule_table *table, const struct rule *rule,
                         uint64_t address)
{
    if (walk->is_sp_too_low && (rule->kind == RULE_LAYOUT || rule->kind == RULE_DERIVED))
        return step_from_low_sp(walk, rule->layout);
    switch (rule->kind) {
    case RULE_LAYOUT:
        return step_by_layout(walk, &rule->layout);
    case RULE_ROW:
        return step_by_row(walk, table->rows.items[rule->row]);
    case RULE_DERIVED: {
        /* The check may move the rule. Runtimes with frame pointers also fake calls. */
        const bool has_chain = rule->keeps_frame_pointer;
        return step_checked(walk, rule->layout, !has_chain) ||
               (has_chain && step_through_generated(walk));
    }
    case RULE_FRAME_POINTER:
        return step_by_frame_pointer(walk);
    case RULE_AS_GENERATED:
        return step_through_generated(walk);
    case RULE_STACK_SWITCH:
        return step_across_stacks(walk, &table->module, address);
    case RULE_SIGNAL:
        return step_out_of_signal(walk);
    default:
        return frame_state_fail(&walk->state,
                                rule->kind == RULE_OUTERMOST ? UNWIND_COMPLETE : UNWIND_NO_RULE);
    }
}

/* Of a sleeping thread little more than the stack pointer is known. */
static bool step_without_registers(struct walk *walk, struct rule_table *table, uint64_t address)
{
    const struct rule *const rule = rule_table_find(
        table, address, walk->is_return ? RULE_QUESTION_RETURN_BY_SP : RULE_QUESTION_SAMPLED_BY_SP);
    return (rule->kind == RULE_DERIVED && step_checked(walk, rule->layout, true)) ||
           frame_state_fail(&walk->state, UNWIND_NO_REGISTER);
}

static enum unwind_step offer(struct walk *walk, struct unwind_frame *frame)
{
    struct frame_state *const state = &walk->state;
    state->failure = UNWIND_NO_RULE;
    const enum unwind_step result = walk->target->step_own(walk->target->context, frame, state);
    if (result != STEP_TAKEN)
        return result;
    walk->is_return = true;
    walk->is_sp_too_low = frame->is_in_chain && !FRAME_POINTER_GIVES_CFA;
    const uint64_t sp = state->value[REGISTER_SP];
    if (sp > frame->sp || (sp == frame->sp && state->value[REGISTER_PC] != frame->address))
        return STEP_TAKEN;
    state->failure = UNWIND_NO_RULE;
    return STEP_FAILED;
}

static bool step_as_usual(struct walk *walk, const struct unwind_module *module,
                          struct unwind_frame *frame)
{
    struct rule_table *const table = module->rules;
    if (!table)
        return module->is_generated ? step_through_generated(walk)
                                    : frame_state_fail(&walk->state, UNWIND_NO_RULE);
    const uint64_t address = frame->address - module->bias;
    const struct rule *const rule = rule_table_find(
        table, address, walk->is_return ? RULE_QUESTION_RETURN : RULE_QUESTION_SAMPLED);
    frame->is_return &= !rule->is_artificial;
    if (rule->may_start_thread && (walk->state.known & REGISTER_BIT(REGISTER_RESULT)) &&
        !walk->state.value[REGISTER_RESULT])
        return frame_state_fail(&walk->state, UNWIND_COMPLETE);
    if (step_by_rule(walk, table, rule, address))
        return true;
    return walk->state.failure == UNWIND_NO_REGISTER && !walk->has_dropped_registers &&
           step_without_registers(walk, table, address);
}

static bool step(struct walk *walk, const struct unwind_module *module, struct unwind_frame *frame)
{
    frame->bias = module->bias;
    const enum unwind_step own = module->is_offered ? offer(walk, frame) : STEP_DECLINED;
    if (own != STEP_DECLINED)
        return own == STEP_TAKEN;
    return step_as_usual(walk, module, frame) ||
           (frame->is_in_chain && walk->state.failure != UNWIND_NO_REGISTER &&
            step_by_frame_pointer(walk));
}

/* The tuned path: steps through callers with the usual frame for as long as there are any. It
 * keeps only the stack and frame pointers, which is all that nearly every stack needs. */
static size_t run_through_usual_frames(struct walk *walk, struct unwind_frame *frames, size_t count)
{
    struct frame_state *const state = &walk->state;
    struct unwind_memory memory = *state->memory;
    const size_t first = count;
    uint64_t pc = state->value[REGISTER_PC];
    uint64_t sp = state->value[REGISTER_SP];
    uint64_t fp = state->value[REGISTER_FP];
    bool has_fp = state->known & REGISTER_BIT(REGISTER_FP);
    bool fp_in_memory = state->in_memory & REGISTER_BIT(REGISTER_FP);
    const bool wants_fp = walk->target->wants_frame_pointers;
    for (const struct unwind_module *module = NULL; count < UNWIND_MOST_FRAMES; count++) {
        if (!module || pc - 1 - module->start >= module->end - module->start)
            module = module_at(walk, pc - 1);
        if (!module || !module->rules || module->is_offered)
            break;
        if (wants_fp && has_fp && fp_in_memory) {
            if (!unwind_memory_holds(&memory, fp))
                break;
            fp = unwind_memory_word(&memory, fp);
            fp_in_memory = false;
        }
        const struct rule *const rule =
            rule_table_find(module->rules, pc - module->bias, RULE_QUESTION_RETURN);
        uint64_t cfa = sp;
        if (rule->kind != RULE_LAYOUT)
            break;
        if (rule->layout.cfa_register != REGISTER_SP) {
            if (rule->layout.cfa_register != REGISTER_FP || !has_fp ||
                (fp_in_memory && !unwind_memory_holds(&memory, fp)))
                break;
            cfa = fp_in_memory ? unwind_memory_word(&memory, fp) : fp;
        }
        cfa += (uint64_t)(int64_t)rule->layout.cfa_offset;
        int64_t return_slot = 0;
        if (!frame_return_slot(&rule->layout, &return_slot) ||
            !unwind_memory_holds(&memory, cfa + (uint64_t)return_slot))
            break;
        frames[count] = (struct unwind_frame){
            pc, module->tag, true, false, false, sp, wants_fp && has_fp ? fp : 0};
        pc = return_address_plain(unwind_memory_word(&memory, cfa + (uint64_t)return_slot));
        sp = cfa;
        const bool saves_fp = rule->layout.saved & 1;
        fp = saves_fp ? cfa + (uint64_t)(int64_t)rule->layout.saved_at[0] : fp;
        has_fp |= saves_fp;
        fp_in_memory |= saves_fp;
    }
    *state->memory = memory;
    if (count > first) {
        walk->has_dropped_registers = true;
        state->known = 0;
        frame_state_set(state, REGISTER_PC, pc, false);
        frame_state_set(state, REGISTER_SP, sp, false);
        if (has_fp)
            frame_state_set(state, REGISTER_FP, fp, fp_in_memory);
    }
    return count;
}

static enum unwind_end walk_stack(struct walk *walk, bool is_quick, struct unwind_frame *frames,
                                  size_t *count)
{
    const struct registers *const registers = walk->innermost;
    walk->state =
        (struct frame_state){.known = registers->known & (REGISTER_BIT(DWARF_REGISTER_COUNT) - 1),
                             .memory = walk->target->memory};
    memcpy(walk->state.value, registers->value, sizeof walk->state.value);
    walk->is_return = walk->target->begins_at_return;
    walk->has_dropped_registers = walk->is_sp_too_low = false;
    for (*count = 0; *count < UNWIND_MOST_FRAMES;) {
        const uint64_t address = walk->state.value[REGISTER_PC];
        const struct unwind_module *const module = module_at(walk, address - walk->is_return);
        if (!module && *count)
            return is_past_outermost(walk) ? UNWIND_COMPLETE : UNWIND_NO_MODULE;
        struct unwind_frame *const frame = &frames[(*count)++];
        *frame = (struct unwind_frame){address,         module ? module->tag : NULL,
                                       walk->is_return, module && module->is_generated,
                                       false,           walk->state.value[REGISTER_SP]};
        if (walk->target->wants_frame_pointers &&
            !frame_state_register(&walk->state, REGISTER_FP, &frame->fp))
            frame->fp = 0;
        if (!module)
            return UNWIND_NO_MODULE;
        /* A copy lacks the red zone, where a leaf may save registers; live memory has it. */
        walk->lowest_live =
            walk->target->memory->move || *count > 1 ? 0 : walk->state.value[REGISTER_SP];
        if (!step(walk, module, frame))
            return walk->state.failure;
        if (is_quick && walk->is_return && !walk->is_sp_too_low)
            *count = run_through_usual_frames(walk, frames, *count);
    }
    return UNWIND_TOO_DEEP;
}

enum unwind_end unwind(const struct unwind_target *target, const struct registers *registers,
                       struct unwind_frame *frames, size_t *count)
{
    *count = 0;
    target->memory->lowest_read = UINT64_MAX;
    target->memory->highest_read = 0;
    if (!registers_has(registers, REGISTER_PC) || !registers_has(registers, REGISTER_SP))
        return UNWIND_NO_REGISTER;
    struct walk walk = {.target = target, .innermost = registers};
    if (target->generated)
        target->generated->walks++;
    const enum unwind_end end = walk_stack(&walk, true, frames, count);
    if (end != UNWIND_NO_REGISTER || !walk.has_dropped_registers)
        return end;
    return walk_stack(&walk, false, frames, count);
}
