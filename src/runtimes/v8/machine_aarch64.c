/* V8's frames on aarch64. A call leaves its return address in x30, and much of V8's code makes a
 * frame late, on some paths only, or never. The stack does not show which, so the code ahead is
 * followed until it uses x30 or replaces it. */
#include "arch/aarch64/encoding.h"
#include "arch/shared/frame_search.h"
#include "runtimes/v8/machine.h"
#include "runtimes/v8/step.h"

const uint32_t V8_EXIT_SIZE = 4;

enum {
    MOST_STEPS = 2048,
    LONGEST_RELOAD = 4,   /* instructions after a call, up to the one that fetches x30 again */
    RECORD_SIZE = 16,     /* the caller's frame pointer, and the return address */
    REGEXP_RECORD = 80,   /* a pattern's frame pointer points at x19 to x28, which precede it */
    EXIT_JUMPS_SIZE = 24, /* the exits call these jumps to the deoptimizer, just before them */
    LEAF_STACK = 1024,    /* the most that the callee of code without a frame uses */
    PAGE = 4096,
};

static const uint32_t SIGN_RETURN_ADDRESS = 0xd503237f; /* pacibsp */

/* Where the return address is. In the middle two cases, the frame pointer is the caller's. */
struct way_back {
    enum { WAY_UNKNOWN, WAY_REGISTER, WAY_PUSHED, WAY_FRAME } kind;
    int32_t slot, caller_sp; /* from the stack pointer; the second may be too low */
};

uint64_t v8_machine_register(const struct registers *registers, int32_t number)
{
    return (uint32_t)number < REGISTER_FP && registers_has(registers, (unsigned)number)
               ? registers->value[number]
               : 0;
}

static struct code_position built_in_code(const struct v8_reader *reader, uint64_t file_address)
{
    const struct v8_built_ins *const built_ins = &reader->built_ins;
    struct image *const image = reader->bodies.heap.host->image;
    size_t size = 0;
    const uint8_t *const bytes = image ? image_bytes_at(image, built_ins->start, &size) : NULL;
    return (struct code_position){bytes, bytes ? MIN(size, built_ins->end - built_ins->start) : 0,
                                  file_address - built_ins->start};
}

/* A build that signs its return addresses has other exits. */
bool v8_machine_knows(const struct v8_reader *reader)
{
    const struct v8_layout *const layout = &reader->bodies.heap.layout;
    const struct code_position code = built_in_code(reader, reader->built_ins.start);
    for (ptrdiff_t i = 0; i < PAGE; i++)
        if (word_at(code, i) == SIGN_RETURN_ADDRESS)
            return false;
    return layout->major == 10 && layout->minor == 2;
}

static bool sets_frame_pointer(uint32_t word)
{
    return (word & 0xffc003ff) == 0x910003fd; /* add x29, sp, #N */
}

/* `ldr` or `ldp` from the stack, of x30 without x29. */
static bool reloads_return_address(uint32_t word)
{
    const unsigned first = first_register(word);
    const bool is_pair = (word & 0xfe400000) == 0xa8400000;
    const bool is_single = (word & 0xfec00000) == 0xf8400000;
    return (is_pair || is_single) && base_register(word) == REGISTER_SP && first != REGISTER_FP &&
           (first == REGISTER_RETURN || (is_pair && bits(word, 10, 5) == REGISTER_RETURN));
}

/* Code without a frame pushes x30 around a call, as that of a write barrier. */
static bool returns_to_reload(struct code_position code)
{
    for (ptrdiff_t i = 0; i < LONGEST_RELOAD && transfer_at(code, i) == GOES_ON; i++)
        if (reloads_return_address(word_at(code, i)))
            return true;
    return false;
}

/* A switch jumps into a table of jumps, whose address it takes with `adr`. */
static bool is_switch(struct code_position code)
{
    const uint32_t table = word_at(code, -2);
    return (table & 0x9f000000) == 0x10000000 &&
           first_register(table) == base_register(word_at(code, 0)) &&
           transfer_at(code, 1) == JUMPS;
}

static int32_t height_of(struct value value)
{
    return value.kind == VALUE_ORIGINAL && value.base == REGISTER_SP ? MAX(value.offset, 0) : 0;
}

/* What an instruction other than a call or a jump has shown. */
static struct way_back way_after(const struct frame_machine *machine, uint32_t word)
{
    const struct value fp = machine->registers[REGISTER_FP];
    const struct value link = machine->registers[REGISTER_RETURN];
    if (sets_frame_pointer(word))
        return (struct way_back){WAY_REGISTER, .caller_sp = height_of(value_plus(fp, RECORD_SIZE))};
    if (!value_equals(fp, value_original(REGISTER_FP)))
        return (struct way_back){WAY_FRAME};
    if (reloads_return_address(word) && link.kind == VALUE_LOADED)
        return (struct way_back){WAY_PUSHED, link.offset,
                                 height_of(machine->registers[REGISTER_SP])};
    const bool is_replaced = !is_load_or_store(word) && first_register(word) == REGISTER_RETURN &&
                             !value_equals(link, value_original(REGISTER_RETURN));
    return (struct way_back){is_replaced ? WAY_FRAME : WAY_UNKNOWN};
}

/* `jumps_within`: a jump to a register stays in the frame, and is no tail call. */
static struct way_back follow(struct code_position code, bool jumps_within)
{
    CLEANUP(frame_search_deinit) struct frame_search search = {0};
    struct frame_machine machine = frame_machine_at(code.at);
    enum step_kind flow = STEPPED_NEXT;
    struct way_back way = {WAY_UNKNOWN};
    for (size_t steps = 0; steps < MOST_STEPS && way.kind == WAY_UNKNOWN; steps++) {
        const bool takes_other_path = flow == STEPPED_END;
        code.at = machine.at;
        const enum transfer transfer = transfer_at(code, 0);
        if (!frame_search_step(&search, &machine, code, &flow))
            break;
        if (takes_other_path || machine.at == code.at)
            continue;
        if (transfer == GOES_ON) {
            way = way_after(&machine, word_at(code, 0));
        } else if (transfer_is_call(transfer)) {
            code.at = machine.at;
            way.kind = returns_to_reload(code) ? WAY_UNKNOWN : WAY_FRAME;
            flow = STEPPED_NEXT;
        } else if (transfer == JUMPS_TO_REGISTER && (jumps_within || is_switch(code))) {
            way.kind = jumps_within ? WAY_FRAME : WAY_UNKNOWN;
            flow = STEPPED_NEXT;
        } else if (transfer == JUMPS_TO_REGISTER || transfer == RETURNS) {
            const bool is_kept =
                value_equals(machine.registers[REGISTER_RETURN], value_original(REGISTER_RETURN));
            way = (struct way_back){is_kept ? WAY_REGISTER : WAY_UNKNOWN,
                                    .caller_sp = height_of(machine.registers[REGISTER_SP])};
            flow = STEPPED_END;
        }
    }
    return way;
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
    return returns_to_reload(code) ? follow(code, false) : (struct way_back){WAY_FRAME};
}

/* A push of four registers fills its upper half last. Until then, the slots of the context and the
 * closure have those of some earlier frame. */
static void hide_unwritten_slots(struct unwind_frame *frame, struct code_position code)
{
    const bool fills_upper_half = (word_at(code, 0) & 0xffff83e0) == 0xa90103e0;
    if (fills_upper_half && frame->fp - frame->sp == 4 * (uint64_t)V8_WORD)
        frame->sp = frame->fp;
}

/* Whether x30 is from a call within the body, which made no frame. */
static bool is_local_call(const struct v8_body *body, uint64_t address, uint64_t link)
{
    if (link <= body->start || link > body->end)
        return false;
    const uint64_t exits = body->start + body->exits.start;
    return is_regexp(body) ||
           (body->exits.count && link > exits && exits - address <= EXIT_JUMPS_SIZE);
}

static struct way_back way_of_sampled(const struct v8_reader *reader, struct unwind_frame *frame,
                                      struct frame_state *registers)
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
    hide_unwritten_slots(frame, code);
    const struct way_back way = follow(code, is_regexp(body));
    if (frame->note == V8_NOTE_UNKNOWN_CODE) {
        /* Other code may have been here. Its caller must not be shown twice. */
        uint64_t saved = 0;
        const bool is_saved =
            unwind_memory_read(registers->memory, frame->fp + V8_WORD, &saved) && saved == link;
        return is_saved || way.kind != WAY_REGISTER ? (struct way_back){WAY_FRAME} : way;
    }
    if (!body)
        return way;
    /* A function or a pattern is without its frame only near its entry and its returns. */
    const bool has_frame = way.kind == WAY_REGISTER ? is_local_call(body, frame->address, link)
                                                    : body->kind != V8_BODY_STUB;
    return has_frame ? (struct way_back){WAY_FRAME} : way;
}

static bool step_by_record(const struct unwind_frame *frame, uint64_t fp,
                           struct frame_state *registers)
{
    const uint64_t record = fp + (is_regexp(v8_frame_body(frame)) ? REGEXP_RECORD : 0);
    uint64_t address = 0;
    if (record < frame->sp || record % RECORD_SIZE)
        return frame_state_fail(registers, UNWIND_NO_RULE);
    if (!frame_state_read(registers, record + V8_WORD, &address))
        return false;
    frame_state_return(registers, return_address_plain(address), record + RECORD_SIZE);
    frame_state_set(registers, REGISTER_FP, record, true);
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
    const struct way_back way = frame->is_return ? way_of_caller(reader, sample, frame)
                                                 : way_of_sampled(reader, frame, registers);
    return step_back(frame, way, registers) ? STEP_TAKEN : STEP_FAILED;
}
