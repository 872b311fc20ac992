#include "runtimes/v8/frames.h"

#include "runtimes/v8/deoptimizer.h"
#include "runtimes/v8/machine.h"

enum { MOST_INTERPRETER_RETURNS = 1024, FEW_SAMPLES = 50, LONGEST_SEARCH = 2048 /* bytes */ };

/* One frame of a finished walk. */
struct visit {
    struct v8_reader *reader;
    const struct runtime_sample *sample;
    struct runtime_edits *edits;
    size_t index;
    const struct unwind_frame *frame;
};

/* Code without a frame of its own still has its caller's frame pointer. */
static bool has_own_frame(const struct runtime_sample *sample, size_t index)
{
    const struct unwind_frame *const frame = &sample->frames[index];
    return index + 1 < sample->frame_count
               ? frame[1].sp == frame->fp + (uint64_t)FRAME_POINTER_LAYOUT.cfa_offset &&
                     frame[1].fp != frame->fp
               : frame->is_return;
}

static void insert_unnamed(const struct visit *visit)
{
    runtime_insert(visit->edits, visit->index, 0, 0);
    visit->edits->unnamed++;
}

static void insert_place(const struct visit *visit, const struct v8_body *body, int64_t offset)
{
    const struct v8_source_place *const found = v8_positions_find(&body->positions, offset);
    if (!found) {
        runtime_insert(visit->edits, visit->index, body->function->id,
                       body->positions.count ? body->function->first_line : 0);
        return;
    }
    struct v8_source_place place = *found;
    for (; place.inlining >= 0; place = body->calls[place.inlining].site) {
        if ((size_t)place.inlining >= body->call_count) {
            insert_unnamed(visit);
            return;
        }
        const struct v8_function *const callee = body->calls[place.inlining].callee;
        if (callee)
            runtime_insert(visit->edits, visit->index, callee->id,
                           v8_script_line(callee->script, place.position));
        else
            insert_unnamed(visit);
    }
    runtime_insert(visit->edits, visit->index, body->function->id,
                   v8_script_line(body->function->script, place.position));
}

/* Each call of a function has a place. Without one, the sample was of other code that stood here,
 * and what that had inlined is not known. */
static bool is_unknown_call(const struct visit *visit, const struct v8_body *body, int64_t offset)
{
    const struct v8_layout *const layout = &visit->reader->bodies.heap.layout;
    if (!body->places_only_calls || !body->call_count || !visit->index)
        return false;
    const struct v8_source_place *const place = v8_positions_find(&body->positions, offset);
    return place && place->position < 0 && place->inlining < 0 &&
           has_own_frame(visit->sample, visit->index - 1) &&
           v8_frame_is_call(layout, visit->sample, visit->frame - 1);
}

static void insert_compiled(const struct visit *visit, const struct v8_body *body, uint64_t address,
                            bool is_return)
{
    const uint64_t offset = address - body->start;
    if (!body->exits.count || offset < body->exits.start) {
        if (visit->frame->is_return && is_unknown_call(visit, body, (int64_t)offset - 1))
            insert_unnamed(visit);
        insert_place(visit, body, (int64_t)offset - is_return);
        return;
    }
    /* An exit that has been taken leads to a built-in that makes no frame. */
    const uint32_t old = v8_exits_find_return(&body->exits, offset);
    if (old && visit->frame->is_return &&
        (v8_frame_body(visit->frame - 1) || has_own_frame(visit->sample, visit->index - 1)))
        insert_place(visit, body, old - 1);
    else
        runtime_insert(visit->edits, visit->index, body->function->id, 0);
}

/* The interpreter keeps the offset in a register, and saves it in the frame only for a call. It
 * counts from the value that refers to the bytecode. Returns -1 if the registers are not for
 * `body`. */
static int64_t live_offset(const struct visit *visit, const struct v8_body *body, uint64_t bytecode)
{
    const struct v8_layout *const layout = &visit->reader->bodies.heap.layout;
    const struct registers *const registers = visit->sample->registers;
    const uint64_t live =
        bytecode + v8_machine_register(registers, layout->registers.bytecode_offset);
    return visit->index <= 1 && live >= body->start && live < body->end &&
                   v8_machine_register(registers, layout->registers.bytecode) == bytecode
               ? (int64_t)(live - body->start)
               : -1;
}

static int64_t bytecode_offset(const struct visit *visit, const struct v8_body *body,
                               uint64_t bytecode, uint64_t saved)
{
    const int64_t live = live_offset(visit, body, bytecode);
    return live >= 0 ? live
                     : (int64_t)(bytecode + (uint64_t)(int64_t)v8_integer(saved) - body->start);
}

/* Whether a collection since the sample has moved the closure that `shared` was read from, and its
 * place has been used again. */
static bool is_closure_lost(const struct visit *visit, uint64_t shared)
{
    struct v8_object object;
    return !visit->sample->is_still &&
           v8_read_object(&visit->reader->bodies.heap, shared, &object) != V8_SHARED_INFO;
}

/* Only the registers can then show whose frame it is, and only for the innermost one. That one is
 * otherwise left to `insert_skipped_caller`. */
static bool insert_if_closure_is_lost(const struct visit *visit, const struct v8_body *body,
                                      uint64_t bytecode, uint64_t shared)
{
    struct v8_object object;
    const int64_t offset = body && !visit->index ? live_offset(visit, body, bytecode) : -1;
    if ((offset < 0 && !visit->frame->is_return) || !is_closure_lost(visit, shared) ||
        (!body && v8_read_object(&visit->reader->bodies.heap, bytecode, &object) != V8_BYTECODE))
        return false;
    if (offset < 0)
        insert_unnamed(visit);
    else
        insert_place(visit, body, offset);
    return true;
}

/* Other built-ins may keep anything in these slots. So a place in the code counts as the
 * interpreter's once a frame there has had a closure and that closure's bytecode. */
static bool insert_if_interpreted(const struct visit *visit)
{
    struct v8_reader *const reader = visit->reader;
    const struct v8_layout *const layout = &reader->bodies.heap.layout;
    const struct unwind_frame *const frame = visit->frame;
    const uint64_t bytecode = v8_frame_slot(visit->sample, frame, layout->frame.bytecode);
    const uint64_t saved = v8_frame_slot(visit->sample, frame, layout->frame.bytecode_offset);
    const struct v8_sighting sighting =
        v8_sighting_of(visit->sample, v8_frame_slot(visit->sample, frame, layout->frame.closure));
    if (!has_own_frame(visit->sample, visit->index) || !sighting.closure ||
        !v8_is_object(v8_frame_slot(visit->sample, frame, layout->frame.context)) ||
        !v8_is_object(bytecode) || !v8_is_integer(saved) ||
        v8_integer(saved) < layout->bytecode.start - 2)
        return false;
    const struct v8_body *const body =
        v8_bodies_find_bytecode(&reader->bodies, bytecode, &sighting);
    if (!frame->is_return || !map_find(&reader->interpreter_returns, frame->address)) {
        const uint64_t shared =
            v8_read_word(&reader->bodies.heap, sighting.closure, layout->closure_shared);
        if (!body || shared != body->function->shared)
            return insert_if_closure_is_lost(visit, body, bytecode, shared);
        if (frame->is_return && reader->interpreter_returns.count < MOST_INTERPRETER_RETURNS)
            map_insert(&reader->interpreter_returns, frame->address);
    }
    const int64_t offset = body ? bytecode_offset(visit, body, bytecode, saved) : 0;
    if (body && offset < (int64_t)(body->end - body->start))
        insert_place(visit, body, offset);
    else
        insert_unnamed(visit);
    return true;
}

/* Inserts the caller, if `address` is a place to return to in a known body of `caller`. */
static bool insert_if_return(const struct visit *visit, uint64_t address,
                             const struct v8_function *caller)
{
    const struct v8_body *const body =
        v8_bodies_recall_code(&visit->reader->bodies, address - 1, visit->sample->time_ns);
    if (!body || !v8_function_is_same(body->function, caller))
        return false;
    insert_compiled(visit, body, address, true);
    return true;
}

static bool insert_if_return_is_near(const struct visit *visit, const struct v8_function *caller)
{
    const struct unwind_frame *const frame = visit->frame;
    for (unsigned id = 0; id < GENERAL_REGISTER_COUNT; id++)
        if (id != REGISTER_RETURN && registers_has(visit->sample->registers, id) &&
            insert_if_return(visit, visit->sample->registers->value[id], caller))
            return true;
    uint64_t word = 0;
    for (uint64_t at = frame->sp; at < MIN(frame->fp, frame->sp + LONGEST_SEARCH); at += V8_WORD)
        if (unwind_memory_read(visit->sample->stack, at, &word) &&
            insert_if_return(visit, word, caller))
            return true;
    return false;
}

/* Interpreted and baseline frames have it. Others may have any earlier frame's in that slot. */
static const struct v8_function *function_of_bytecode(const struct visit *visit, uint64_t closure)
{
    struct v8_bodies *const bodies = &visit->reader->bodies;
    const struct v8_sighting sighting = v8_sighting_of(visit->sample, closure);
    const struct v8_body *const body = v8_bodies_find_bytecode(
        bodies, v8_frame_slot(visit->sample, visit->frame, bodies->heap.layout.frame.bytecode),
        &sighting);
    return body ? body->function : NULL;
}

/* Code that moves arguments keeps its return address in a register meanwhile, and the deoptimizer
 * calls C without making a frame. */
static bool may_have_skipped_caller(const struct visit *visit, const struct v8_body *own)
{
    return !visit->frame->is_return || (!own && visit->index && !visit->frame[-1].note);
}

/* The walk has then taken the caller's frame for that code's own, which shows in its closure. */
static void insert_skipped_caller(const struct visit *visit, const struct v8_body *own)
{
    struct v8_heap *const heap = &visit->reader->bodies.heap;
    const struct unwind_frame *const frame = visit->frame;
    const uint64_t closure = v8_frame_slot(visit->sample, frame, heap->layout.frame.closure);
    if (!may_have_skipped_caller(visit, own) || !has_own_frame(visit->sample, visit->index) ||
        !v8_frame_is_call(&heap->layout, visit->sample, frame))
        return;
    const uint64_t shared = v8_read_word(heap, closure, heap->layout.closure_shared);
    const struct v8_function *const caller =
        own && shared == own->function->shared ? NULL : v8_function_find(heap, shared);
    if (!caller && !own && is_closure_lost(visit, shared)) {
        const struct v8_function *const likely = function_of_bytecode(visit, closure);
        if (!likely || !insert_if_return_is_near(visit, likely))
            insert_unnamed(visit);
        return;
    }
    if (!caller ||
        (own && (v8_function_is_same(caller, own->function) || insert_if_interpreted(visit))))
        return;
    if (insert_if_return_is_near(visit, caller))
        return;
    /* The built-ins that make and remove a baseline frame do own it. Otherwise the caller's code is
     * new to profkit, and may have inlined calls unless its frame has bytecode. */
    if ((visit->sample->is_still && !own) ||
        v8_function_is_same(function_of_bytecode(visit, closure), caller))
        runtime_insert(visit->edits, visit->index, caller->id, 0);
    else
        insert_unnamed(visit);
}

static void insert_lifted(const struct visit *visit)
{
    struct v8_heap *const heap = &visit->reader->bodies.heap;
    struct v8_lifted_frame lifted;
    const struct v8_function *const function =
        v8_deoptimizer_find_frame(heap->host, visit->sample, visit->frame, &lifted)
            ? v8_function_find(heap,
                               v8_read_word(heap, lifted.closure, heap->layout.closure_shared))
            : NULL;
    if (function)
        runtime_insert(visit->edits, visit->index, function->id, 0);
    else
        insert_unnamed(visit);
}

static void count_coarse_sample(struct v8_reader *reader, bool is_call)
{
    const bool has_calls = reader->bodies.heap.layout.has_known_translations;
    if ((is_call && has_calls) || ++reader->coarse_samples != FEW_SAMPLES)
        return;
    runtime_notice(reader->bodies.heap.host,
                   "This Node.js does not say what is where in code from its Maglev compiler. %s "
                   "For both, run node with --no-maglev.",
                   has_calls ? "A function's own time in such code has no line, and includes that "
                               "of the functions inlined in it."
                             : "Such code has no lines, and the functions inlined in it are "
                               "missing from its stacks.");
}

static void describe_frame(const struct visit *visit)
{
    const uint64_t note = visit->frame->note;
    const struct v8_body *const body = v8_frame_body(visit->frame);
    if (body && body->function) {
        insert_compiled(visit, body, visit->frame->address, visit->frame->is_return);
        /* After a collection, another function's closure may be where this one's was. */
        if (visit->sample->is_still)
            insert_skipped_caller(visit, body);
        if (body->places_only_calls)
            count_coarse_sample(visit->reader, visit->frame->is_return);
        runtime_replace(visit->edits, visit->index);
        return;
    }
    if (body && body->kind == V8_BODY_REGEXP) {
        struct runtime_host *const host = visit->reader->bodies.heap.host;
        runtime_insert(visit->edits, visit->index,
                       runtime_intern_function(host, "(regular expression)", "", 0), 0);
    } else if (note == V8_NOTE_UNKNOWN_CODE) {
        insert_unnamed(visit);
    } else if (note == V8_NOTE_DEOPTIMIZER) {
        insert_lifted(visit);
    } else if (!insert_if_interpreted(visit)) {
        insert_skipped_caller(visit, NULL);
    }
    runtime_fold(visit->edits, visit->index);
}

void v8_frames_describe(struct v8_reader *reader, const struct runtime_sample *sample,
                        struct runtime_edits *edits)
{
    for (size_t i = 0; i < sample->frame_count; i++)
        if (sample->frames[i].note && sample->frames[i].note != V8_NOTE_WEBASSEMBLY)
            describe_frame(&(struct visit){reader, sample, edits, i, &sample->frames[i]});
}
