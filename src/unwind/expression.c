/* The part of DWARF's stack machine that unwind tables use: no branches, so it always ends. */
#include "unwind/state.h"

#include <dwarf.h>

enum { STACK_DEPTH = 16, WORD_BITS = 64 };

struct evaluation {
    uint64_t stack[STACK_DEPTH];
    size_t depth;
    bool is_invalid;
};

static void push(struct evaluation *evaluation, uint64_t value)
{
    evaluation->is_invalid |= evaluation->depth == STACK_DEPTH;
    if (!evaluation->is_invalid)
        evaluation->stack[evaluation->depth++] = value;
}

static uint64_t pop(struct evaluation *evaluation)
{
    evaluation->is_invalid |= evaluation->depth == 0;
    return evaluation->is_invalid ? 0 : evaluation->stack[--evaluation->depth];
}

static void apply_binary(struct evaluation *evaluation, uint8_t atom)
{
    const uint64_t right = pop(evaluation);
    const uint64_t left = pop(evaluation);
    const int order = COMPARE((int64_t)left, (int64_t)right);
    const struct {
        uint8_t atom;
        uint64_t result;
    } results[] = {
        {DW_OP_plus, left + right},
        {DW_OP_minus, left - right},
        {DW_OP_mul, left * right},
        {DW_OP_and, left & right},
        {DW_OP_or, left | right},
        {DW_OP_xor, left ^ right},
        {DW_OP_shl, right < WORD_BITS ? left << right : 0},
        {DW_OP_shr, right < WORD_BITS ? left >> right : 0},
        {DW_OP_eq, order == 0},
        {DW_OP_ne, order != 0},
        {DW_OP_lt, order < 0},
        {DW_OP_le, order <= 0},
        {DW_OP_gt, order > 0},
        {DW_OP_ge, order >= 0},
    };
    size_t i = 0;
    while (i < COUNT_OF(results) && results[i].atom != atom)
        i++;
    evaluation->is_invalid |= i == COUNT_OF(results);
    push(evaluation, evaluation->is_invalid ? 0 : results[i].result);
}

static bool push_register(struct evaluation *evaluation, struct frame_state *state, uint64_t id,
                          uint64_t offset)
{
    uint64_t value = 0;
    if (!frame_state_register(state, id, &value))
        return false;
    push(evaluation, value + offset);
    return true;
}

static bool apply(struct evaluation *evaluation, struct frame_state *state,
                  const Dwarf_Op *operation, uint64_t cfa)
{
    const uint8_t atom = operation->atom;
    uint64_t value = 0;
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_register(evaluation, state, atom - (unsigned)DW_OP_breg0, operation->number);
    if (atom == DW_OP_bregx || atom == DW_OP_regx)
        return push_register(evaluation, state, operation->number,
                             atom == DW_OP_bregx ? operation->number2 : 0);
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
        push(evaluation, atom - (unsigned)DW_OP_lit0);
    } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
        push(evaluation, operation->number);
    } else if (atom == DW_OP_call_frame_cfa) {
        push(evaluation, cfa);
    } else if (atom == DW_OP_plus_uconst) {
        push(evaluation, pop(evaluation) + operation->number);
    } else if (atom == DW_OP_deref) {
        if (!frame_state_read(state, pop(evaluation), &value))
            return false;
        push(evaluation, value);
    } else if (atom == DW_OP_dup) {
        value = pop(evaluation);
        push(evaluation, value);
        push(evaluation, value);
    } else if (atom == DW_OP_drop) {
        pop(evaluation);
    } else if (atom != DW_OP_nop && atom != DW_OP_stack_value) {
        apply_binary(evaluation, atom);
    }
    return true;
}

bool frame_state_evaluate(struct frame_state *state, struct cfi_expression expression, uint64_t cfa,
                          uint64_t *out, bool *is_value)
{
    struct evaluation evaluation = {0};
    for (size_t i = 0; i < expression.count && !evaluation.is_invalid; i++) {
        const Dwarf_Op *const operation = &expression.operations[i];
        if (!apply(&evaluation, state, operation, cfa))
            return false;
        *is_value = operation->atom == DW_OP_stack_value || operation->atom == DW_OP_regx;
    }
    *out = pop(&evaluation);
    return !evaluation.is_invalid || frame_state_fail(state, UNWIND_NO_RULE);
}
