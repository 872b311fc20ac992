/* Chooses the rule for an address: what the code plainly is, then the unwind table, then what the
 * code does. Frame pointers are trusted only where the compiler is known to keep them. */
#include "base/text.h"
#include "unwind/rules.h"

#include <dwarf.h>

/* Start-up code is this short, and often has no unwind table. */
enum { ENTRY_CODE_SIZE = 64 };

#define GO_ENTRY_PREFIX "_rt0_"

struct site {
    struct rule_table *table;
    uint64_t address;
    uint64_t inside; /* an address in the same function, even if it ends in a call */
    bool is_return;
    struct code_position code; /* the whole segment */
};

static bool function_at(const struct site *site, uint64_t address, struct image_symbol *out)
{
    const struct module_tables *const module = &site->table->module;
    return module->function_at(module->context, address, out);
}

static bool is_register_plus_offset(struct cfi_expression cfa)
{
    return cfa.count == 1 && cfa.operations[0].atom == DW_OP_bregx &&
           cfa.operations[0].number < DWARF_REGISTER_COUNT &&
           (int64_t)cfa.operations[0].number2 == (int32_t)cfa.operations[0].number2;
}

static bool layout_of_row(const struct cfi_row *row, struct frame_layout *out)
{
    if (row->is_signal_frame || !is_register_plus_offset(row->cfa))
        return false;
    *out = (struct frame_layout){(int32_t)row->cfa.operations[0].number2,
                                 (uint8_t)row->cfa.operations[0].number};
    /* libdw's default for the stack pointer is two operations: the CFA, as a value. */
    const struct cfi_register *const sp = &row->registers[REGISTER_SP];
    if (sp->recovery == CFI_AT_OFFSET ||
        (sp->recovery == CFI_EXPRESSION &&
         (sp->expression.count != 2 || sp->expression.operations[0].atom != DW_OP_call_frame_cfa)))
        return false;
    for (size_t i = 0; i < FRAME_REGISTER_COUNT; i++) {
        const struct cfi_register *const saved = &row->registers[FRAME_REGISTERS[i]];
        if (saved->recovery == CFI_EXPRESSION || saved->offset != (frame_offset)saved->offset)
            return false;
        if (saved->recovery == CFI_AT_OFFSET) {
            out->saved |= (frame_mask)(1U << i);
            out->saved_at[i] = (frame_offset)saved->offset;
        }
    }
    const struct cfi_register *const return_address = &row->registers[row->return_register];
    int64_t slot = 0;
    return frame_return_slot(out, &slot)
               ? return_address->recovery == CFI_AT_OFFSET && return_address->offset == slot
               : row->return_register == REGISTER_RETURN;
}

static bool from_table(const struct site *site, struct rule *out)
{
    struct rule_table *const table = site->table;
    struct cfi_row row;
    if (!table->module.row_at(table->module.context, site->inside, &row))
        return false;
    if (row.registers[row.return_register].recovery == CFI_UNDEFINED) {
        out->kind = RULE_OUTERMOST;
    } else if (layout_of_row(&row, &out->layout)) {
        out->kind = RULE_LAYOUT;
    } else {
        out->kind = RULE_ROW;
        out->row = (uint32_t)table->rows.count;
        vector_push(&table->rows, cfi_row_keep(&row, DWARF_REGISTER_COUNT, &table->arena));
    }
    return true;
}

static bool from_entry(const struct site *site, const struct image_symbol *function,
                       struct frame_layout *out)
{
    const uint64_t distance = site->address - function->address;
    if (distance > site->code.at || distance > function->size)
        return false;
    const size_t start = site->code.at - distance;
    const struct code_position code = {site->code.bytes + start,
                                       MIN(function->size, site->code.size - start), distance};
    return frame_layout_from_entry(code, site->is_return, out);
}

static bool is_one_of(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; name && i < count; i++) {
        /* Go marks its assembly functions so. */
        if (text_starts_with(name, names[i]) &&
            (!name[strlen(names[i])] || text_equal(name + strlen(names[i]), ".abi0")))
            return true;
    }
    return false;
}

static bool is_entry_code(const struct site *site, const struct image_symbol *function)
{
    const struct module_tables *const module = &site->table->module;
    if (!module->entry)
        return false;
    /* A loader's entry code goes on under other names. */
    if (function && !module->is_loader)
        return function->address == module->entry;
    const uint64_t distance = site->address - module->entry;
    if (distance > ENTRY_CODE_SIZE || distance > site->code.at)
        return false;
    const size_t start = site->code.at - distance;
    return code_runs_straight_to(
        (struct code_position){site->code.bytes + start, site->code.size - start, distance});
}

/* In musl's shared library the functions that call `main` and a thread's function have no name, no
 * unwind table and no return. There, and only there, `exit(f())` is proof of one of them. */
static bool is_caller_of_main(const struct site *site)
{
    static const char *const endings[] = {"exit", "pthread_exit", "__pthread_exit", "thrd_exit"};
    int64_t distance = 0;
    struct image_symbol callee;
    return site->table->module.is_loader && site->is_return &&
           code_passes_result_on(site->code, &distance) &&
           function_at(site, site->address + (uint64_t)distance, &callee) &&
           is_one_of(callee.name, endings, COUNT_OF(endings));
}

/* Go's runtime changes stacks in a few functions, which its unwind table does not describe. */
static enum rule_kind from_go_runtime(const struct site *site, const struct image_symbol *function)
{
    static const char *const outermost[] = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go",
                                            "runtime.clone"};
    /* Below these the scheduler runs on the thread's own stack, for no goroutine. */
    static const char *const leaving[] = {"runtime.morestack", "runtime.mcall"};
    /* These come back. Before Go 1.21 they make no frame. */
    static const char *const visiting[] = {"runtime.systemstack", "runtime.asmcgocall"};
    static const char *const clocks[] = {"runtime.nanotime1", "runtime.walltime", "time.now"};
    const char *const name = function->name;
    if (is_one_of(name, outermost, COUNT_OF(outermost)) || text_starts_with(name, GO_ENTRY_PREFIX))
        return RULE_OUTERMOST;
    if (is_one_of(name, clocks, COUNT_OF(clocks)))
        return site->is_return ? RULE_FRAME_POINTER : RULE_NONE;
    const bool leaves = is_one_of(name, leaving, COUNT_OF(leaving));
    struct frame_layout layout;
    if ((!leaves && !is_one_of(name, visiting, COUNT_OF(visiting))) ||
        (!site->is_return && from_entry(site, function, &layout)))
        return RULE_NONE;
    if (leaves)
        return RULE_OUTERMOST;
    const struct module_tables *const module = &site->table->module;
    return code_starts_frame(module->code_at(module->context, function->address))
               ? RULE_FRAME_POINTER
               : RULE_STACK_SWITCH;
}

static bool is_go_function(const struct site *site, const struct image_symbol *function)
{
    return site->table->module.is_go && function && function->name &&
           (strchr(function->name, '.') || text_starts_with(function->name, GO_ENTRY_PREFIX));
}

static struct rule from_code(const struct site *site, const struct image_symbol *function)
{
    const bool is_go = is_go_function(site, function);
    struct rule rule = {.kind = (uint8_t)(is_go ? from_go_runtime(site, function) : RULE_NONE)};
    if (rule.kind != RULE_NONE)
        return rule;
    const enum clone_part part = code_part_of_clone(site->code);
    if (part == CLONE_CHILD || is_entry_code(site, function) || is_caller_of_main(site))
        return (struct rule){.kind = RULE_OUTERMOST};
    /* V8's built-in code, which shares its frames with JavaScript. In a stripped libnode it is
     * the code that has neither a name nor an unwind table. */
    const bool is_v8 = function && function->name ? text_starts_with(function->name, "Builtins_")
                                                  : site->table->module.is_libnode;
    rule.keeps_frame_pointer = is_go || is_v8;
    rule.may_start_thread = !site->is_return && part == CLONE_BOTH;
    if (is_v8 && site->is_return)
        rule.kind = RULE_FRAME_POINTER;
    else if ((function && from_entry(site, function, &rule.layout)) ||
             (!is_v8 && frame_layout_from_return(site->code, site->is_return, &rule.layout)))
        rule.kind = RULE_DERIVED;
    else
        rule.kind = rule.keeps_frame_pointer ? RULE_AS_GENERATED : RULE_NONE;
    return rule;
}

/* Python's greenlets take turns on one stack, so what lies above this frame is another's. */
static bool is_base_of_greenlet(const struct site *site)
{
    struct image_symbol function;
    return site->table->module.is_greenlet && function_at(site, site->inside, &function) &&
           function.name && strstr(function.name, "inner_bootstrap");
}

/* Some compilers describe a frame only once it is whole, and never its taking down. */
static void correct_lagging_table(const struct site *site, struct rule *rule)
{
    struct image_symbol function;
    struct frame_layout layout;
    struct rule at_entry = {0};
    if (rule->kind != RULE_LAYOUT || frame_mend_table(site->code, site->is_return, &rule->layout))
        return;
    if (site->is_return || !code_may_outrun_table(site->code) ||
        !function_at(site, site->inside, &function) ||
        !from_table(&(struct site){site->table, .inside = function.address}, &at_entry))
        return;
    const bool starts_empty = at_entry.kind == RULE_LAYOUT && !at_entry.layout.saved &&
                              at_entry.layout.cfa_offset == ENTRY_CFA_OFFSET;
    if (!starts_empty)
        return;
    /* The way from the entry ends at a jump table. */
    if (from_entry(site, &function, &layout))
        rule->layout = layout;
    else if (frame_layout_from_return(site->code, false, &layout))
        rule->layout = layout.cfa_register == REGISTER_SP ? layout : rule->layout;
    else if (rule->layout.cfa_register == REGISTER_FP)
        rule->kind = RULE_NONE; /* it may be the caller's by now */
}

static struct rule for_any_registers(const struct site *site)
{
    struct rule rule = {0};
    struct image_symbol symbol;
    struct rule_table *const table = site->table;
    if (is_base_of_greenlet(site))
        return (struct rule){.kind = RULE_OUTERMOST};
    /* Go's table does not tell where the frame pointer is saved, so its code says more. */
    const bool is_go = table->module.is_go && function_at(site, site->inside, &symbol) &&
                       is_go_function(site, &symbol);
    const bool is_in_table = !is_go && from_table(site, &rule);
    correct_lagging_table(site, &rule);
    /* Reading the code costs a page fault, so the usual frame is taken at its word. */
    if (rule.kind == RULE_LAYOUT && !table->module.has_c_library)
        return rule;
    if (code_is_signal_return(site->code))
        return (struct rule){.kind = RULE_SIGNAL, .is_artificial = true};
    if (site->is_return && code_is_coroutine_base(site->code))
        return (struct rule){.kind = RULE_OUTERMOST, .is_artificial = true};
    if (!is_in_table)
        return from_code(site, function_at(site, site->inside, &symbol) ? &symbol : NULL);
    rule.may_start_thread = !site->is_return && code_part_of_clone(site->code) == CLONE_BOTH;
    return rule;
}

static struct rule for_stack_pointer_only(const struct site *site)
{
    struct image_symbol function;
    struct rule rule = {0};
    if (function_at(site, site->inside, &function) && from_entry(site, &function, &rule.layout) &&
        rule.layout.cfa_register == REGISTER_SP)
        rule.kind = RULE_DERIVED;
    return rule;
}

struct rule rule_derive(struct rule_table *table, uint64_t address, enum rule_question question)
{
    const bool is_sampled =
        question == RULE_QUESTION_SAMPLED || question == RULE_QUESTION_SAMPLED_BY_SP;
    struct site site = {table, address, address - !is_sampled, !is_sampled};
    site.code = table->module.code_at(table->module.context, site.inside);
    if (!site.code.bytes)
        return (struct rule){0};
    site.code.at += site.is_return;
    switch (question) {
    case RULE_QUESTION_SAMPLED:
    case RULE_QUESTION_RETURN:
        return for_any_registers(&site);
    case RULE_QUESTION_CALLER:
        return (struct rule){.follows_call = code_follows_call(site.code)};
    default:
        return for_stack_pointer_only(&site);
    }
}
