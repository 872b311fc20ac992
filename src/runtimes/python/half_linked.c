#include "runtimes/python/half_linked.h"

#include "runtimes/python/objects.h"

enum { DATA_STACK_CHUNK = 16 << 10 };

struct mending {
    struct python_view *view;
    const struct python_native_stack *stack;
    struct python_chain *chain;
    uint64_t state;
    size_t first; /* this state's first frame in the chain */
};

static size_t unexplained_from(const struct mending *mending, size_t first)
{
    const struct python_chain *const chain = mending->chain;
    return python_unexplained_calls(mending->stack,
                                    first < chain->count ? chain->items + first : NULL,
                                    chain->count - first, mending->stack->sample->frame_count);
}

/* Takes that walk in place of the present one, if it leaves fewer calls than `bound` unexplained.
 */
static void try_head(struct mending *mending, struct python_head head, size_t bound)
{
    struct python_chain *const chain = mending->chain;
    const size_t end = chain->count;
    if (!python_chain_walk(mending->view, mending->stack, head, chain) || chain->count == end)
        return;
    const size_t count = chain->count - end;
    const bool is_better = unexplained_from(mending, end) < bound;
    if (is_better)
        memmove(chain->items + mending->first, chain->items + end, count * sizeof *chain->items);
    chain->count = is_better ? mending->first + count : end;
}

/* Every call of the evaluator has a frame of the same size, and its record at the same place. */
static void try_outer_record(struct mending *mending)
{
    const struct runtime_sample *const sample = mending->stack->sample;
    const struct unwind_frame *const frames = sample->frames;
    const uint64_t place =
        python_field(mending->view, mending->state, PY_THREAD_CFRAME) - frames[0].sp;
    for (size_t i = 1; i + 1 < sample->frame_count && place < frames[1].sp - frames[0].sp; i++)
        if (frames[i + 1].sp - frames[i].sp == frames[1].sp - frames[0].sp)
            return try_head(mending, (struct python_head){mending->state, frames[i].sp + place},
                            unexplained_from(mending, mending->first));
}

/* A true chain has every live frame. Those just above its innermost have returned. */
static void try_as_frame(struct mending *mending, uint64_t value)
{
    const struct python_chain *const chain = mending->chain;
    for (size_t i = mending->first; i < chain->count; i++)
        if (value - chain->items[i].address < (i == mending->first ? DATA_STACK_CHUNK : 1))
            return;
    if (value % sizeof value == 0 &&
        python_is(mending->view, python_untagged(python_field(mending->view, value, PY_FRAME_CODE)),
                  PYTHON_CODE))
        try_head(mending, (struct python_head){mending->state, .frame = value},
                 unexplained_from(mending, mending->first) + 1);
}

static bool has_yet_to_start(const struct python_view *view, const struct python_frame *frame)
{
    return frame->address && frame->native == 0 &&
           frame->code + view->layout.at[PY_CODE_INSTRUCTIONS] - frame->instruction <= 2;
}

void python_walk_mending(struct python_view *view, const struct python_native_stack *stack,
                         uint64_t state, struct python_chain *chain)
{
    struct mending mending = {view, stack, chain, state, chain->count};
    const unsigned minor = view->layout.minor;
    const bool is_sound = python_chain_walk(view, stack, (struct python_head){state}, chain);
    /* A call would have had to wait for the stores. */
    if (!python_native_is_own(stack, 0) || chain->is_truncated)
        return;
    const bool doubts_frame = !is_sound || (chain->count > mending.first &&
                                            has_yet_to_start(view, &chain->items[mending.first]));
    struct python_trail *const trail = TAKE(view->trail);
    const struct registers *const registers = stack->sample->registers;
    for (unsigned id = 0; minor > 10 && doubts_frame && id < DWARF_REGISTER_COUNT; id++)
        if (id != REGISTER_PC && registers_has(registers, id))
            try_as_frame(&mending, registers->value[id]);
    if (minor <= 12 && python_native_is_entering(stack, 0) &&
        unexplained_from(&mending, mending.first))
        try_outer_record(&mending);
    view->trail = trail;
}
