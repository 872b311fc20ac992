/* V8's frames where a call leaves its return address in a register. Much of V8's code makes a frame
 * late, on some paths only, or never. The stack does not show which, so the code is asked. */
#include "runtimes/v8/machine.h"

#include "runtimes/v8/note.h"
#include "runtimes/v8/reader.h"

enum {
    RECORD_SIZE = 16,     /* the caller's frame pointer, and the return address */
    REGEXP_SAVED = 80,    /* the registers that a pattern saves above its record */
    EXIT_JUMPS_SIZE = 24, /* the exits call these jumps to the deoptimizer, just before them */
    LEAF_STACK = 1024,    /* the most that the callee of code without a frame uses */
    PAGE = 4096,
};

static struct code_position built_in_code(const struct v8_reader *reader, uint64_t file_address)
{
    const struct v8_built_ins *const built_ins = &reader->built_ins;
    struct image *const image = reader->bodies.heap.host->image;
    size_t size = 0;
    const uint8_t *const bytes = image ? image_bytes_at(image, built_ins->start, &size) : NULL;
    return (struct code_position){bytes, bytes ? MIN(size, built_ins->end - built_ins->start) : 0,
                                  file_address - built_ins->start};
}

bool v8_machine_knows(const struct v8_reader *reader)
{
    const struct v8_layout *const layout = &reader->bodies.heap.layout;
    return v8_code_is_known(built_in_code(reader, reader->built_ins.start), layout->major,
                            layout->minor);
}

/* Built-ins are read from the file. Of other code, `buffer` gets two pages, or the one there is. */
static struct code_position code_of(const struct v8_reader *reader,
                                    const struct unwind_frame *frame, uint8_t buffer[2 * PAGE])
{
    const struct v8_built_ins *const built_ins = &reader->built_ins;
    if (!frame->is_generated)
        return built_in_code(reader, frame->address - frame->bias);
    for (size_t i = 0; i < MIN(built_ins->copies_found, V8_MOST_COPIES); i++)
        if (v8_built_ins_hold(built_ins, frame->address - built_ins->copy_biases[i]))
            return built_in_code(reader, frame->address - built_ins->copy_biases[i]);
    const struct runtime_host *const host = reader->bodies.heap.host;
    const uint64_t start = frame->address - frame->address % PAGE;
    const size_t size = runtime_read(host, start, buffer, 2 * (size_t)PAGE) ? 2 * PAGE
                        : runtime_read(host, start, buffer, PAGE)           ? PAGE
                                                                            : 0;
    return (struct code_position){buffer, size, frame->address - start};
}

static bool is_regexp(const struct v8_body *body)
{
    return body && body->kind == V8_BODY_REGEXP;
}

static struct way_back way_of_caller(const struct v8_reader *reader,
                                     const struct runtime_sample *sample,
                                     const struct unwind_frame *frame)
{
    const bool may_lack_frame = frame->note == V8_NOTE_BUILT_IN ||
                                (frame->note == V8_NOTE_WEBASSEMBLY &&
                                 frame->sp - sample->registers->value[REGISTER_SP] < LEAF_STACK);
    if (!may_lack_frame)
        return (struct way_back){WAY_FRAME};
    uint8_t buffer[2 * PAGE];
    const struct code_position code = code_of(reader, frame, buffer);
    return v8_code_returns_to_reload(code) ? v8_code_way_back(code, false)
                                           : (struct way_back){WAY_FRAME};
}

/* A push of four registers fills its upper half last. Until then, the slots of the context and the
 * closure have those of some earlier frame. */
static void hide_unwritten_slots(struct unwind_frame *frame, struct code_position code)
{
    if (v8_code_fills_upper_half(code) && frame->fp - frame->sp == 4 * (uint64_t)V8_WORD)
        frame->sp = frame->fp;
}

/* Whether the link register is from a call within the body, which made no frame. */
static bool is_local_call(const struct v8_body *body, uint64_t address, uint64_t link)
{
    if (link <= body->start || link > body->end)
        return false;
    const uint64_t exits = body->start + body->exits.start;
    return is_regexp(body) ||
           (body->exits.count && link > exits && exits - address <= EXIT_JUMPS_SIZE);
}

/* After a sample, the next exception may have replaced it. */
static void find_catching_frame(const struct v8_reader *reader, const struct runtime_sample *sample,
                                struct code_position code, struct unwind_frame *frame,
                                struct frame_state *registers)
{
    const uint64_t place = v8_code_place_of_catching_frame(code, sample->registers);
    uint64_t fp = 0;
    if (!place || !sample->is_still ||
        !runtime_read(reader->bodies.heap.host, place, &fp, sizeof fp))
        return;
    frame->fp = fp;
    frame_state_set(registers, REGISTER_FP, fp, false);
}

static struct way_back way_of_sampled(const struct v8_reader *reader,
                                      const struct runtime_sample *sample,
                                      struct unwind_frame *frame, struct frame_state *registers)
{
    const struct v8_body *const body = v8_frame_body(frame);
    /* Baseline code leaves its frame to a built-in, by a jump. */
    if (body && body->kind == V8_BODY_BASELINE && frame->address >= body->frame_start)
        return (struct way_back){WAY_FRAME};
    uint8_t buffer[2 * PAGE];
    const struct code_position code = code_of(reader, frame, buffer);
    uint64_t link = 0;
    if (!code.size || (body && body->is_gone) ||
        !frame_state_register(registers, REGISTER_RETURN, &link))
        return (struct way_back){WAY_UNKNOWN};
    find_catching_frame(reader, sample, code, frame, registers);
    hide_unwritten_slots(frame, code);
    const struct way_back way = v8_code_way_back(code, is_regexp(body));
    if (frame->note == V8_NOTE_UNKNOWN_CODE) {
        /* Other code may have been here. Its caller must not be shown twice. */
        uint64_t saved = 0;
        const bool is_saved =
            unwind_memory_read(registers->memory, frame->fp + V8_WORD, &saved) && saved == link;
        return is_saved || way.kind != WAY_REGISTER ? (struct way_back){WAY_FRAME} : way;
    }
    /* A built-in that has just been returned to, and jumps on, does so within its frame. */
    if (!body)
        return way.kind == WAY_REGISTER && link == frame->address ? (struct way_back){WAY_FRAME}
                                                                  : way;
    /* A function or a pattern is without its frame only near its entry and its returns. */
    const bool has_frame = way.kind == WAY_REGISTER ? is_local_call(body, frame->address, link)
                                                    : body->kind != V8_BODY_STUB;
    return has_frame ? (struct way_back){WAY_FRAME} : way;
}

static bool step_by_record(const struct unwind_frame *frame, uint64_t fp,
                           struct frame_state *registers)
{
    const uint64_t saved = is_regexp(v8_frame_body(frame)) ? REGEXP_SAVED : 0;
    uint64_t address = 0;
    if (fp < frame->sp || fp % RECORD_SIZE)
        return frame_state_fail(registers, UNWIND_NO_RULE);
    if (!frame_state_read(registers, fp + V8_WORD, &address))
        return false;
    frame_state_return(registers, return_address_plain(address), fp + RECORD_SIZE + saved);
    frame_state_set(registers, REGISTER_FP, fp, true);
    return true;
}

static bool step_back(const struct unwind_frame *frame, struct way_back way,
                      struct frame_state *registers)
{
    uint64_t fp = 0;
    uint64_t address = 0;
    if (!frame_state_register(registers, REGISTER_FP, &fp) || way.kind == WAY_UNKNOWN)
        return false;
    if (way.kind == WAY_FRAME)
        return step_by_record(frame, fp, registers);
    if (way.kind == WAY_PUSHED
            ? !frame_state_read(registers, frame->sp + (uint64_t)way.slot, &address)
            : !frame_state_register(registers, REGISTER_RETURN, &address))
        return false;
    frame_state_return(registers, return_address_plain(address),
                       frame->sp + (uint64_t)way.caller_sp);
    frame_state_set(registers, REGISTER_FP, fp, false);
    return true;
}

enum unwind_step v8_machine_step(const struct v8_reader *reader,
                                 const struct runtime_sample *sample, struct unwind_frame *frame,
                                 struct frame_state *registers)
{
    if (!CALLS_USE_LINK_REGISTER)
        return STEP_DECLINED;
    const struct way_back way = frame->is_return ? way_of_caller(reader, sample, frame)
                                                 : way_of_sampled(reader, sample, frame, registers);
    return step_back(frame, way, registers) ? STEP_TAKEN : STEP_FAILED;
}
