#include "runtimes/v8/step.h"

#include "runtimes/v8/deoptimizer.h"
#include "runtimes/v8/machine.h"

static bool is_in_webassembly(const struct v8_reader *reader, const struct runtime_sample *sample,
                              const struct unwind_frame *frame)
{
    const struct v8_layout *const layout = &reader->bodies.heap.layout;
    return v8_frame_slot(sample, frame, layout->frame.context) ==
           (uint64_t)layout->frame.webassembly_type << 1;
}

static enum unwind_step step_by_frame_pointer(const struct unwind_frame *frame,
                                              struct frame_state *registers)
{
    const uint64_t caller_sp = frame->fp + (uint64_t)FRAME_POINTER_LAYOUT.cfa_offset;
    uint64_t address = 0;
    if (frame->fp < frame->sp || frame->fp % V8_WORD)
        return STEP_DECLINED;
    if (!frame_state_read(registers, caller_sp - V8_WORD, &address))
        return STEP_FAILED;
    frame_state_return(registers, address, caller_sp);
    frame_state_set(registers, REGISTER_FP, frame->fp, true);
    return STEP_TAKEN;
}

/* Baseline code begins with a call of the built-in that makes its frame. Its own frame has the
 * closure, and within that call at most one word more than the interpreter's slots. */
static bool awaits_frame(const struct v8_reader *reader, const struct runtime_sample *sample,
                         const struct unwind_frame *frame, const struct v8_body *body)
{
    const struct v8_layout *const layout = &reader->bodies.heap.layout;
    const uint64_t closure = v8_machine_register(sample->registers, layout->registers.closure);
    if (!body || frame->address > body->frame_start || !v8_is_object(closure) ||
        frame->sp != sample->registers->value[REGISTER_SP] + (frame->is_return ? V8_WORD : 0))
        return false;
    return v8_frame_slot(sample, frame, layout->frame.closure) != closure ||
           (frame->is_return &&
            frame->fp - frame->sp > (uint64_t)(V8_WORD - layout->frame.bytecode_offset));
}

static enum unwind_step step_without_frame(const struct unwind_frame *frame,
                                           struct frame_state *registers)
{
    uint64_t address = 0;
    if (!frame->fp || !frame_state_read(registers, frame->sp, &address))
        return STEP_FAILED;
    frame_state_return(registers, address, frame->sp + V8_WORD);
    frame_state_set(registers, REGISTER_FP, frame->fp, false);
    return STEP_TAKEN;
}

static bool step_over_lifted_frame(const struct v8_reader *reader,
                                   const struct runtime_sample *sample, struct unwind_frame *frame,
                                   struct frame_state *registers)
{
    struct v8_lifted_frame lifted;
    if (frame->note != V8_NOTE_BUILT_IN ||
        !v8_deoptimizer_find_frame(reader->bodies.heap.host, sample, frame, &lifted))
        return false;
    frame->note = V8_NOTE_DEOPTIMIZER;
    frame_state_return(registers, lifted.return_address, lifted.caller_sp);
    frame_state_set(registers, REGISTER_FP, lifted.caller_fp, false);
    return true;
}

/* What the interpreter's accumulator may hold: a value, or in a loop some offset. */
static bool is_value_or_offset(struct v8_heap *heap, uint64_t word)
{
    if (runtime_file_holds(heap->host, word))
        return false;
    if (v8_is_integer(word) ||
        (word <= UINT32_MAX && !runtime_read(heap->host, word, &(uint8_t){0}, 1)))
        return true;
    struct v8_object object;
    v8_read_object(heap, word, &object);
    return object.own_type >= 0;
}

/* The built-ins that move a function into its baseline code make a frame with the accumulator where
 * the return address would be. That frame is part of the function's. */
static void join_frame_without_return(struct v8_reader *reader, const struct runtime_sample *sample,
                                      struct unwind_frame *frame)
{
    struct v8_heap *const heap = &reader->bodies.heap;
    const uint64_t type = v8_frame_slot(sample, frame, heap->layout.frame.context);
    if (frame->note != V8_NOTE_BUILT_IN || !frame->is_return || !type || type & 1)
        return;
    const uint64_t outer = v8_frame_slot(sample, frame, 0);
    if (outer > frame->fp && is_value_or_offset(heap, v8_frame_slot(sample, frame, V8_WORD)))
        frame->fp = outer;
}

static const struct v8_body *find_code(struct v8_reader *reader,
                                       const struct runtime_sample *sample,
                                       const struct unwind_frame *frame, bool *is_in_heap)
{
    const struct v8_layout *const layout = &reader->bodies.heap.layout;
    const uint64_t address = frame->address - frame->is_return;
    struct v8_sighting sighting =
        v8_sighting_of(sample, v8_frame_slot(sample, frame, layout->frame.closure));
    const struct v8_body *const body =
        v8_bodies_find_code(&reader->bodies, address, &sighting, is_in_heap);
    /* Until the frame is made, the closure is in a register. */
    sighting =
        v8_sighting_of(sample, v8_machine_register(sample->registers, layout->registers.closure));
    if (body || !*is_in_heap || !sighting.closure ||
        frame->fp != sample->registers->value[REGISTER_FP])
        return body;
    return v8_bodies_find_code(&reader->bodies, address, &sighting, is_in_heap);
}

static uint64_t recognise(struct v8_reader *reader, const struct runtime_sample *sample,
                          const struct unwind_frame *frame)
{
    const uint64_t address = frame->address - frame->is_return;
    if (!frame->is_generated)
        return v8_built_ins_hold(&reader->built_ins, address - frame->bias) ? V8_NOTE_BUILT_IN : 0;
    if (v8_built_ins_copy_holds(&reader->built_ins, address))
        return V8_NOTE_BUILT_IN;
    if (is_in_webassembly(reader, sample, frame))
        return V8_NOTE_WEBASSEMBLY;
    const struct v8_layout *const layout = &reader->bodies.heap.layout;
    bool is_in_heap = false;
    const struct v8_body *const body = find_code(reader, sample, frame, &is_in_heap);
    if (body)
        return (uint64_t)body;
    if (v8_built_ins_find_copy(&reader->built_ins, reader->bodies.heap.host, address))
        return V8_NOTE_BUILT_IN;
    /* The code may have gone since the sample. */
    return is_in_heap || (frame->is_return && v8_frame_is_call(layout, sample, frame))
               ? V8_NOTE_UNKNOWN_CODE
               : 0;
}

/* Code that has made a call has a frame, unless that call was to make it. Other code is left to the
 * unwinder, which reads its instructions. */
enum unwind_step v8_step(struct v8_reader *reader, const struct runtime_sample *sample,
                         struct unwind_frame *frame, struct frame_state *registers)
{
    frame->note = recognise(reader, sample, frame);
    if (!frame->note)
        return STEP_DECLINED;
    frame->is_in_chain = true;
    if (step_over_lifted_frame(reader, sample, frame, registers))
        return STEP_TAKEN;
    join_frame_without_return(reader, sample, frame);
    const enum unwind_step taken = v8_machine_step(reader, sample, frame, registers);
    if (taken != STEP_DECLINED)
        return taken;
    const struct v8_body *const body = v8_frame_body(frame);
    if (awaits_frame(reader, sample, frame, body))
        return step_without_frame(frame, registers);
    const bool has_frame = frame->is_return && (body ? frame->address > body->frame_start
                                                     : frame->note != V8_NOTE_UNKNOWN_CODE);
    return has_frame ? step_by_frame_pointer(frame, registers) : STEP_DECLINED;
}
