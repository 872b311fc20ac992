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
    uint64_t state;
    size_t unplaced; /* the first frame in the chain that has no native one yet */
    size_t native;   /* the innermost that the next record can be in */
    size_t steps;
    uint64_t landmark; /* a frame that was passed; to meet it again is to go in a circle */
};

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
    uint64_t frame = python_field(view, walk->state, PY_THREAD_FRAME);
    while (frame && goes_on(walk, frame)) {
        const uint8_t owner = python_byte(view, frame, PY_FRAME_OWNER);
        const uint64_t previous = python_field(view, frame, PY_FRAME_PREVIOUS);
        const bool is_base =
            view->layout.minor >= 15 && !previous && frame - walk->state < LARGEST_STATE;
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
    return frame >= python_field(walk->view, walk->state, PY_THREAD_DATA_TOP) &&
           frame < python_field(walk->view, walk->state, PY_THREAD_DATA_LIMIT);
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

/* 3.11 and 3.12 link a record before they fill it in, so the newest may hold anything. */
static bool walk_cframes(struct walk *walk)
{
    struct python_view *const view = walk->view;
    uint64_t record = python_field(view, walk->state, PY_THREAD_CFRAME), outer = 0;
    for (; (outer = python_field(view, record, PY_CFRAME_PREVIOUS)); record = outer) {
        if (!goes_on(walk, record))
            break;
        const uint64_t frame = python_field(view, record, PY_CFRAME_FRAME);
        const uint64_t outer_frame = python_field(view, outer, PY_CFRAME_FRAME);
        if (frame == outer_frame)
            continue; /* the base of a greenlet */
        size_t native = walk->native;
        if (view->has_failed || !python_native_find(walk->stack, record, &native))
            return false;
        if (!walk_call(walk, frame, outer_frame) || view->has_failed) {
            if (!python_native_is_entering(walk->stack, native))
                return false;
            walk->chain->count = walk->unplaced;
            walk->landmark = 0;
            view->has_failed = false;
        }
        place_at(walk, native);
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
    uint64_t record = python_field(view, walk->state, PY_THREAD_CFRAME), outer = 0;
    for (size_t native = 0; out->count < PYTHON_MOST_FRAMES &&
                            (outer = python_field(view, record, PY_CFRAME_PREVIOUS)) &&
                            python_native_find(walk->stack, record, &native);
         record = outer) {
        vector_push(out, native);
        native = MIN(native + 1, walk->stack->sample->frame_count);
    }
}

/* `throw` and some extension modules link frames that no evaluator runs. */
static void drop_idle_frames(struct walk *walk, size_t first)
{
    struct python_chain *const chain = walk->chain;
    size_t kept = first;
    for (size_t i = first; i < chain->count; i++)
        if ((int8_t)python_byte(walk->view, chain->items[i].address, PY_FRAME_STATE) >= 0)
            chain->items[kept++] = chain->items[i];
    chain->count = kept;
}

/* In 3.10 each call runs one frame. While it starts or ends, only one of the two is linked. */
static bool walk_frame_objects(struct walk *walk)
{
    struct python_view *const view = walk->view;
    struct python_chain *const chain = walk->chain;
    const size_t first = chain->count;
    AUTO_FREE struct native_list calls = {0};
    find_calls(walk, &calls);
    for (uint64_t frame = python_field(view, walk->state, PY_THREAD_FRAME);
         frame && goes_on(walk, frame); frame = python_field(view, frame, PY_FRAME_PREVIOUS)) {
        if (!python_is(view, frame, PYTHON_FRAME))
            return false;
        add_frame(walk, frame);
    }
    if (chain->count - first != calls.count && !chain->is_truncated)
        drop_idle_frames(walk, first);
    const size_t frames = chain->count - first;
    const bool has_new_call = calls.count == frames + 1 && calls.items[0] == 0;
    const bool has_old_frame = frames == calls.count + 1 && python_native_is_own(walk->stack, 0) &&
                               (!calls.count || calls.items[0] > 0);
    if (frames != calls.count && !has_new_call && !has_old_frame)
        return false;
    if (has_old_frame)
        memmove(chain->items + first, chain->items + first + 1,
                (--chain->count - first) * sizeof *chain->items);
    for (size_t i = first; i < chain->count; i++)
        chain->items[i].native = (uint32_t)calls.items[i - first + has_new_call];
    return true;
}

bool python_chain_walk(struct python_view *view, const struct python_native_stack *stack,
                       uint64_t state, struct python_chain *chain)
{
    const struct python_chain before = *chain;
    struct walk walk = {view, stack, chain, state, chain->count};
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
