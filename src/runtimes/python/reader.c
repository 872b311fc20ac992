#include "runtimes/python/reader.h"

#include "base/text.h"
#include "runtimes/python/objects.h"
#include "target/locks.h"

#include <linux/futex.h>
#include <stdio.h>

enum { LOOKS_BETWEEN_NAMES = 32, MOST_ATTRIBUTES = 64 };

void python_reader_deinit(struct python_reader *reader)
{
    python_view_deinit(&reader->view);
    python_threads_deinit(&reader->threads);
    python_codes_deinit(&reader->codes);
    vector_deinit(&reader->map.own);
    vector_deinit(&reader->chain);
}

/* The number of frames if there is none. */
static size_t innermost_own_frame(const struct python_native_stack *stack)
{
    size_t index = 0;
    while (index < stack->sample->frame_count && !python_native_is_own(stack, index))
        index++;
    return index;
}

/* The GIL is a mutex and conditions of the C library's, so the wait is one for a futex in it. */
static uint64_t awaited_gil(struct python_view *view, const struct runtime_sample *sample,
                            struct python_thread *thread)
{
    const uint32_t command =
        (uint32_t)registers_argument(sample->registers, 1) & ~(uint32_t)FUTEX_CLOCK_REALTIME;
    if (!sample->in_kernel ||
        (command != FUTEX_WAIT_PRIVATE && command != FUTEX_WAIT_BITSET_PRIVATE))
        return 0;
    python_want_trail(view, &thread->gil_trail);
    python_want_trail(view, &thread->trail);
    python_fetch(view);
    python_leave_trail(view, &thread->gil_trail);
    const uint64_t gil = python_gil_at(view, registers_argument(sample->registers, 0));
    python_leave_trail(view, NULL);
    return gil;
}

static void read_thread_name(struct python_view *view, uint64_t frame, struct python_thread *thread,
                             struct runtime_edits *edits)
{
    python_leave_trail(view, &thread->name_trail);
    const struct python_entries attributes =
        python_attributes(view, python_untagged(python_field(view, frame, PY_FRAME_LOCALS)));
    char text[PYTHON_TEXT_SIZE];
    for (uint64_t i = 0; i < MIN(attributes.count, MOST_ATTRIBUTES); i++) {
        if (!python_text(view, python_entry_key(view, &attributes, i), text) ||
            !text_equal(text, "_name"))
            continue;
        if (python_text(view, python_entry_value(view, &attributes, i), text))
            snprintf(edits->thread_name, sizeof edits->thread_name, "%.*s",
                     (int)sizeof edits->thread_name - 1, text);
        break;
    }
    python_leave_trail(view, NULL);
}

/* A sleeper may never be looked at again. */
static bool is_name_due(const struct python_thread *thread, const struct runtime_sample *sample)
{
    return !thread->name_trail.count || thread->looks % LOOKS_BETWEEN_NAMES == 0 ||
           !registers_has(sample->registers, REGISTER_FP);
}

static bool insert_frames(struct python_reader *reader, const struct runtime_sample *sample,
                          struct python_thread *thread, struct runtime_edits *edits)
{
    const struct python_chain *const chain = &reader->chain;
    const bool wants_name = is_name_due(thread, sample);
    if (wants_name)
        python_want_trail(&reader->view, &thread->name_trail);
    python_codes_fetch(&reader->codes, &reader->view, chain);
    for (size_t i = 0; i < chain->count; i++) {
        const struct python_frame *const frame = &chain->items[i];
        struct python_place place;
        if (!frame->address)
            continue;
        if (!python_codes_place(&reader->codes, &reader->view, chain, i, &place))
            return false;
        if (!place.is_hidden)
            runtime_insert(edits, frame->native, place.function, place.line);
        if (place.starts_thread && wants_name)
            read_thread_name(&reader->view, frame->address, thread, edits);
    }
    return true;
}

/* Outside the script, the frames by which the interpreter was entered stay. So does a call of the
 * evaluator whose frames are not known, such as one on the stack of another greenlet. */
static void fold_own_frames(const struct python_native_stack *stack,
                            const struct python_chain *chain, struct runtime_edits *edits)
{
    const size_t count = stack->sample->frame_count, outermost = vector_last(chain).native;
    for (size_t i = 0; i < count; i++) {
        if (!python_native_is_own(stack, i))
            continue;
        const bool is_way_in = i + 1 == count ? stack->sample->end == UNWIND_COMPLETE
                                              : !python_native_is_own(stack, i + 1);
        if (i > outermost && python_native_runs_script(stack, i))
            edits->unnamed += !chain->is_truncated;
        else if (i <= outermost || !is_way_in)
            runtime_fold(edits, i);
    }
    vector_for_each (frame, chain)
        if (frame->native < count)
            runtime_fold(edits, frame->native);
    /* What the interpreter has generated itself: its JIT's code, and the stubs of `-X perf`. */
    for (size_t i = count - 1; i-- > 0;)
        if (stack->sample->frames[i].is_generated &&
            (edits->fates.items[i + 1] == NATIVE_FOLDED || python_native_is_own(stack, i + 1)))
            runtime_fold(edits, i);
}

void python_reader_describe(struct python_reader *reader, const struct runtime_sample *sample,
                            struct runtime_edits *edits)
{
    const struct python_native_stack stack = {&reader->map, sample};
    struct python_chain *const chain = &reader->chain;
    const size_t own = innermost_own_frame(&stack), count = sample->frame_count;
    if (!count || (own == count && sample->end == UNWIND_COMPLETE))
        return;
    struct python_thread *const thread = python_threads_get(&reader->threads, sample);
    edits->needs_stillness = own < count || thread->state_count;
    if (!sample->is_still)
        return;
    python_view_begin(&reader->view, sample->stack);
    const uint64_t gil = own > 0 && own < count ? awaited_gil(&reader->view, sample, thread) : 0;
    python_threads_walk(&reader->threads, &reader->view, &stack, thread, chain);
    if (python_unexplained_calls(&stack, chain->items, chain->count,
                                 chain->count ? vector_last(chain).native : count)) {
        edits->has_failed = true;
        return;
    }
    if (gil) {
        edits->wait = (struct runtime_wait){"GIL", gil};
        runtime_insert(edits, chain->count ? MIN(own, chain->items[0].native) : own,
                       runtime_intern_function(reader->view.host, "[waiting for the GIL]", "", 0),
                       0);
    }
    if (!chain->count)
        return;
    edits->needs_stillness = true;
    edits->is_truncated |= chain->is_truncated;
    edits->has_failed = !insert_frames(reader, sample, thread, edits);
    if (edits->frames.count > (gil ? 1 : 0))
        fold_own_frames(&stack, chain, edits);
}

pid_t python_reader_gil_holder(struct python_reader *reader, uint64_t gil)
{
    uint64_t state = 0;
    python_view_begin(&reader->view, NULL);
    if (!python_gil_holder(&reader->view, gil, &state))
        return OWNER_UNKNOWN;
    if (!state)
        return OWNER_NONE;
    return python_threads_owner(&reader->threads, &reader->view, state) ?: OWNER_UNKNOWN;
}
