#include "runtimes/python/frame_chain.h"

#include "runtimes/python/objects.h"

enum {
    OWNED_BY_EVALUATOR = 3, /* an entry frame */
    LAST_OWNER = 4,
    LARGEST_STATE = 4096, /* from 3.15 a state holds a frame that ends the chain */
};

struct walk {
    struct python_view *view;
    const struct python_native_stack *stack;
    struct python_chain *chain;
    struct python_head head;
    size_t unplaced; /* the first frame in the chain that has no native one yet */
    size_t native;   /* the innermost that the next record can be in */
    size_t steps;
    uint64_t landmark; /* a frame that was passed; to meet it again is to go in a circle */
};

static uint64_t first_frame(const struct walk *walk)
{
    return walk->head.frame ?: python_field(walk->view, walk->head.state, PY_THREAD_FRAME);
}

static uint64_t first_record(const struct walk *walk)
{
    return walk->head.record ?: python_field(walk->view, walk->head.state, PY_THREAD_CFRAME);
}

static bool goes_on(struct walk *walk, uint64_t frame)
{
    if (frame % sizeof frame || frame == walk->landmark)
        walk->view->has_failed = true;
    if (!(walk->steps & (walk->steps - 1)))
        walk->landmark = frame;
    walk->chain->is_truncated |= ++walk->steps > PYTHON_MOST_FRAMES;
    return !walk->view->has_failed && walk->steps <= PYTHON_MOST_FRAMES;
}

static void add_frame(struct walk *walk, uint64_t frame)
{
    struct python_view *const view = walk->view;
    const uint64_t instruction = view->layout.minor == 10
                                     ? (uint64_t)python_int(view, frame, PY_FRAME_INSTRUCTION)
                                     : python_field(view, frame, PY_FRAME_INSTRUCTION);
    const uint32_t copy = view->layout.at[PY_FRAME_COPY_INDEX]
                              ? (uint32_t)python_int(view, frame, PY_FRAME_COPY_INDEX)
                              : 0;
    vector_push(walk->chain, {frame, python_untagged(python_field(view, frame, PY_FRAME_CODE)),
                              instruction, copy});
}

static void place_at(struct walk *walk, size_t native)
{
    struct python_chain *const chain = walk->chain;
    if (walk->unplaced == chain->count)
        vector_push(chain, {0});
    for (; walk->unplaced < chain->count; walk->unplaced++)
        chain->items[walk->unplaced].native = (uint32_t)native;
    walk->native = MIN(native + 1, walk->stack->sample->frame_count);
}

/* The frames since the last record are run by the call that has this one. */
static bool place_by_record(struct walk *walk, uint64_t record)
{
    size_t native = walk->native;
    if (!python_native_find(walk->stack, record, &native))
        return false;
    place_at(walk, native);
    return true;
}

/* A walk that was cut short never came to the record of its last frames. */
static bool place_by_symbol(struct walk *walk)
{
    for (size_t native = walk->native; native < walk->stack->sample->frame_count; native++) {
        if (python_native_is_evaluator(walk->stack, native)) {
            place_at(walk, native);
            return true;
        }
    }
    return false;
}

/* From 3.13 the entry frames are links of the chain. */
static bool walk_entry_frames(struct walk *walk)
{
    struct python_view *const view = walk->view;
    uint64_t frame = first_frame(walk);
    while (frame && goes_on(walk, frame)) {
        const uint8_t owner = python_byte(view, frame, PY_FRAME_OWNER);
        const uint64_t previous = python_field(view, frame, PY_FRAME_PREVIOUS);
        const bool is_base =
            view->layout.minor >= 15 && !previous && frame - walk->head.state < LARGEST_STATE;
        if (owner > LAST_OWNER)
            return false;
        if (owner < OWNED_BY_EVALUATOR)
            add_frame(walk, frame);
        else if (!is_base && !place_by_record(walk, frame))
            return false;
        frame = previous;
    }
    return walk->unplaced == walk->chain->count || (frame && place_by_symbol(walk));
}

/* One that has returned is still intact, above the top of the thread's data stack. */
static bool has_returned(struct walk *walk, uint64_t frame)
{
    return frame >= python_field(walk->view, walk->head.state, PY_THREAD_DATA_TOP) &&
           frame < python_field(walk->view, walk->head.state, PY_THREAD_DATA_LIMIT);
}

/* The frames of one call end with its entry, which leads to the current frame of the call before.
 */
static bool walk_call(struct walk *walk, uint64_t frame, uint64_t outer_frame)
{
    struct python_view *const view = walk->view;
    bool is_entry = false;
    if (has_returned(walk, frame))
        return false;
    for (; frame != outer_frame; frame = python_field(view, frame, PY_FRAME_PREVIOUS)) {
        if (!goes_on(walk, frame))
            return !view->has_failed;
        const uint8_t owner = python_byte(view, frame, PY_FRAME_OWNER);
        if (owner > OWNED_BY_EVALUATOR || (is_entry && view->layout.minor == 12))
            return false;
        is_entry = view->layout.minor == 11 ? python_byte(view, frame, PY_FRAME_IS_ENTRY) == 1
                                            : owner == OWNED_BY_EVALUATOR;
        if (owner < OWNED_BY_EVALUATOR)
            add_frame(walk, frame);
    }
    return is_entry;
}

/* In 3.11 and 3.12 each record has the current frame of its call. The last is the state's own. */
static bool walk_cframes(struct walk *walk)
{
    struct python_view *const view = walk->view;
    uint64_t record = first_record(walk), outer = 0;
    uint64_t frame = walk->head.frame ?: python_field(view, record, PY_CFRAME_FRAME);
    for (; (outer = python_field(view, record, PY_CFRAME_PREVIOUS)) && goes_on(walk, record);
         record = outer) {
        const uint64_t outer_frame = python_field(view, outer, PY_CFRAME_FRAME);
        if (frame == outer_frame)
            continue; /* the base of a greenlet */
        size_t native = walk->native;
        if (!python_native_find(walk->stack, record, &native) ||
            !walk_call(walk, frame, outer_frame))
            return false;
        place_at(walk, native);
        frame = outer_frame;
    }
    return true;
}

struct native_list {
    size_t *items;
    size_t count, capacity;
};

/* The outermost may be the base of a greenlet, which is in no frame of the interpreter's. */
static void find_calls(struct walk *walk, struct native_list *out)
{
    struct python_view *const view = walk->view;
    uint64_t record = first_record(walk), outer = 0;
    for (size_t native = 0; out->count < PYTHON_MOST_FRAMES &&
                            (outer = python_field(view, record, PY_CFRAME_PREVIOUS)) &&
                            python_native_find(walk->stack, record, &native);
         record = outer) {
        vector_push(out, native);
        native = MIN(native + 1, walk->stack->sample->frame_count);
    }
}

/* Some extension modules link frames that no evaluator runs. */
static void drop_idle_frames(struct walk *walk, size_t first)
{
    struct python_chain *const chain = walk->chain;
    size_t kept = first;
    for (size_t i = first; i < chain->count; i++)
        if ((int8_t)python_byte(walk->view, chain->items[i].address, PY_FRAME_STATE) >= 0)
            chain->items[kept++] = chain->items[i];
    chain->count = kept;
}

/* `throw` links the generators that it passes through, without running them. One that is being
 * traced looks the same, so this is asked only if there are more frames than calls. */
static bool is_passed_through(struct python_view *view, uint64_t frame)
{
    return python_field(view, frame, PY_FRAME_GENERATOR) &&
           !python_byte(view, frame, PY_FRAME_STATE) &&
           python_int(view, frame, PY_FRAME_SAVED_DEPTH) >= 0;
}

/* Each call runs one frame. While it starts or ends, only one of the two is linked. */
static bool pair_with_calls(struct walk *walk, size_t first, const struct native_list *calls)
{
    struct python_chain *const chain = walk->chain;
    if (chain->count - first != calls->count)
        drop_idle_frames(walk, first);
    const bool has_more_frames = chain->count - first > calls->count;
    size_t left = calls->count, inner = chain->count;
    for (; inner > first; inner--) {
        struct python_frame *const frame = &chain->items[inner - 1];
        const bool is_run = !has_more_frames || !is_passed_through(walk->view, frame->address);
        if (is_run ? !left : left == calls->count)
            break;
        left -= is_run;
        frame->native = (uint32_t)calls->items[left];
    }
    if (inner == first)
        return !left || (left == 1 && calls->items[0] == 0);
    if (inner > first + 1 || left || !python_native_is_own(walk->stack, 0) ||
        (calls->count && calls->items[0] == 0))
        return false;
    memmove(chain->items + first, chain->items + inner,
            (chain->count - inner) * sizeof *chain->items);
    chain->count--;
    return true;
}

static bool walk_frame_objects(struct walk *walk)
{
    struct python_view *const view = walk->view;
    const size_t first = walk->chain->count;
    AUTO_FREE struct native_list calls = {0};
    find_calls(walk, &calls);
    for (uint64_t frame = first_frame(walk); frame && goes_on(walk, frame);
         frame = python_field(view, frame, PY_FRAME_PREVIOUS)) {
        if (!python_is(view, frame, PYTHON_FRAME))
            return false;
        add_frame(walk, frame);
    }
    return pair_with_calls(walk, first, &calls);
}

bool python_chain_walk(struct python_view *view, const struct python_native_stack *stack,
                       struct python_head head, struct python_chain *chain)
{
    const struct python_chain before = *chain;
    struct walk walk = {view, stack, chain, head, chain->count};
    const unsigned minor = view->layout.minor;
    view->has_failed = false;
    const bool is_sound = minor == 10   ? walk_frame_objects(&walk)
                          : minor <= 12 ? walk_cframes(&walk)
                                        : walk_entry_frames(&walk);
    if (is_sound && !view->has_failed)
        return true;
    chain->count = before.count;
    chain->is_truncated = before.is_truncated;
    return false;
}

size_t python_unexplained_calls(const struct python_native_stack *stack,
                                const struct python_frame *frames, size_t count,
                                size_t native_count)
{
    size_t calls = 0, next = 0;
    for (size_t native = 0; native < native_count; native++) {
        while (next < count && frames[next].native < native)
            next++;
        calls += python_native_runs_script(stack, native) &&
                 (next == count || frames[next].native != native);
    }
    return calls;
}
