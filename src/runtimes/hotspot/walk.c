/* An interpreted frame is found by its frame pointer, and holds its method and its bytecode. A
 * compiled one has a fixed size. In between, while a frame is built or taken down and in stubs, the
 * outline of the code says where the caller is. No step counts unless it leads to a place that can
 * be returned to. */
#include "runtimes/hotspot/walk.h"

#include "base/text.h"
#include "runtimes/hotspot/routines.h"

enum {
    WORD = 8,
    MOST_STEPS = 4 * UNWIND_MOST_FRAMES,
    MOST_FRAMES = 4 * RUNTIME_MOST_FRAMES,
    MOST_METHODS = 1 << 17,
    MOST_WORDS_OF_STUB = 256,
    MOST_WORDS_TO_CARRIER = 4096,
};

struct stepping {
    struct jvm_walk *walk;
    struct jvm *jvm;
    const struct runtime_sample *sample;
    const struct unwind_frame *frame;
    struct frame_state *registers;
    struct jvm_blob *blob;
    uint32_t offset;
    struct jvm_step step;
};

void jvm_walk_deinit(struct jvm_walk *walk)
{
    jvm_code_cache_deinit(&walk->code.cache);
    jvm_methods_deinit(&walk->code.methods);
    jvm_threads_deinit(&walk->threads);
    vector_deinit(&walk->steps);
    vector_deinit(&walk->frames);
}

void jvm_walk_end_sample(struct jvm_walk *walk)
{
    walk->steps.count = walk->frames.count = 0;
    jvm_code_cache_tidy(&walk->code.cache);
    if (walk->code.methods.by_address.count > MOST_METHODS)
        jvm_methods_deinit(&walk->code.methods);
}

static void add_frame(struct stepping *at, struct jvm_frame frame)
{
    vector_push(&at->walk->frames, frame);
    at->step.frame_count++;
    at->step.kind = JVM_STEP_NAMED;
}

static void add_marker(struct stepping *at, const char *name)
{
    add_frame(at, (struct jvm_frame){runtime_intern_function(at->jvm->host, name, "", 0)});
}

static struct jvm_blob *blob_at(const struct stepping *at, uint64_t address)
{
    return jvm_code_cache_find(&at->walk->code.cache, at->jvm, address);
}

static bool can_be_returned_to(const struct stepping *at, uint64_t address)
{
    if (!jvm_code_cache_holds(&at->walk->code.cache, address))
        return at->step.kind == JVM_STEP_ENTRY ||
               (at->blob->kind >= BLOB_ROUTINES && runtime_file_holds(at->jvm->host, address));
    struct jvm_blob *const blob = blob_at(at, address);
    return blob && (blob->kind != BLOB_METHOD ||
                    jvm_site_follows_call(&at->walk->code, blob, (uint32_t)(address - blob->code)));
}

/* The value, or for a loaded one its address. */
static bool locate(struct frame_state *registers, struct value_place place, uint64_t *out)
{
    if (place.base == PLACE_UNKNOWN)
        return frame_state_fail(registers, UNWIND_NO_RULE);
    if (!frame_state_register(registers, place.base, out))
        return false;
    *out += (uint64_t)(int64_t)place.offset;
    return true;
}

static bool fetch(struct frame_state *registers, struct value_place place, uint64_t *out)
{
    return locate(registers, place, out) &&
           (!place.is_loaded || frame_state_read(registers, *out, out));
}

static bool is_interpreted(const struct stepping *at, uint64_t address)
{
    const struct jvm_blob *const blob = blob_at(at, address);
    return blob && blob->kind == BLOB_INTERPRETER;
}

/* The lowest address that the callee has left to its caller. */
static uint64_t end_of_frame(struct stepping *at, const struct caller_places *places)
{
    uint64_t slot = 0;
    return places->pc.is_loaded && locate(at->registers, places->pc, &slot) ? slot + WORD
                                                                            : at->frame->sp;
}

/* An interpreted caller has no use for it, so an adapter may forget it, and the entry of an
 * intrinsic may leave it in a register that its call hides. */
static bool find_caller_sp(struct stepping *at, const struct caller_places *places, uint64_t pc,
                           uint64_t *out)
{
    if (places->sp.base != PLACE_UNKNOWN) {
        const bool is_found = fetch(at->registers, places->sp, out);
        const bool is_spare = is_found
                                  ? HOTSPOT_CALLEE_TRIMS_STACK && *out < end_of_frame(at, places)
                                  : at->registers->failure == UNWIND_NO_REGISTER;
        if (!is_spare || !is_interpreted(at, pc))
            return is_found;
    }
    *out = end_of_frame(at, places);
    return true;
}

static bool go_to_caller(struct stepping *at, const struct caller_places *places)
{
    struct frame_state *const registers = at->registers;
    uint64_t pc = 0;
    uint64_t sp = 0;
    uint64_t fp = 0;
    /* The frame's own call has overwritten that register. */
    if (!HOTSPOT_CALL_PUSHES && at->frame->is_return &&
        places->pc.base == HOTSPOT_JUST_CALLED.pc.base)
        return frame_state_fail(registers, UNWIND_NO_RULE);
    if (!fetch(registers, places->pc, &pc))
        return false;
    if (!find_caller_sp(at, places, pc, &sp))
        return false;
    if (sp < at->frame->sp || sp % WORD || !can_be_returned_to(at, pc))
        return frame_state_fail(registers, UNWIND_NO_RULE);
    const bool has_fp = locate(registers, places->fp, &fp);
    frame_state_return(registers, pc, sp);
    if (has_fp)
        frame_state_set(registers, REGISTER_FP, fp, places->fp.is_loaded);
    return true;
}

/* For a return address that was found by searching the stack. */
static bool go_to_slot(struct stepping *at, uint64_t slot)
{
    const struct caller_places places = hotspot_sized_frame((int32_t)(slot - at->frame->sp) + WORD);
    return go_to_caller(at, &places);
}

/* A method's stubs lead to a callee that is interpreted or far away. Its handlers lie among them,
 * and are jumped to, so there the register of the return address may hold anything. */
static bool step_in_method_stubs(struct stepping *at)
{
    uint64_t pc = 0;
    if (!HOTSPOT_CALL_PUSHES && fetch(at->registers, HOTSPOT_JUST_CALLED.pc, &pc) &&
        pc - at->blob->code >= at->blob->code_size)
        return frame_state_fail(at->registers, UNWIND_NO_RULE);
    at->step.kind = JVM_STEP_NAMED;
    return go_to_caller(at, &HOTSPOT_JUST_CALLED);
}

static bool step_compiled(struct stepping *at)
{
    struct jvm_blob *const blob = at->blob;
    const bool is_return = at->frame->is_return;
    if (is_return &&
        (at->offset == blob->deopt_handlers[0] || at->offset == blob->deopt_handlers[1])) {
        uint64_t original = 0;
        if (!frame_state_read(at->registers, at->frame->sp + (uint64_t)blob->original_pc,
                              &original))
            return false;
        at->offset = (uint32_t)MIN(original - blob->code, blob->code_size);
    } else if (!is_return && at->offset >= blob->stubs) {
        return step_in_method_stubs(at);
    }
    struct jvm_site site;
    if (!jvm_site_find(&at->walk->code, blob, at->offset, is_return, &site))
        return frame_state_fail(at->registers, UNWIND_NO_RULE);
    const struct caller_places sized = hotspot_sized_frame(blob->frame_size);
    const bool has_caller =
        go_to_caller(at, &site.places) ||
        (is_return && blob->kind == BLOB_NATIVE_METHOD && go_to_caller(at, &sized));
    /* Code that leads nowhere may not be the code that ran. */
    if ((!has_caller && at->registers->failure == UNWIND_NO_RULE) ||
        jvm_code_cache_doubts(&at->walk->code.cache, at->jvm, blob))
        return has_caller;
    for (uint32_t i = 0; i < site.frame_count; i++)
        add_frame(at, blob->frames.items[site.first_frame + i]);
    at->step.is_estimate = site.is_estimate;
    return has_caller;
}

static const struct jvm_method *method_at(const struct stepping *at, uint64_t address)
{
    return jvm_methods_find(&at->walk->code.methods, at->jvm, address);
}

static bool holds_bytecode(const struct jvm_method *method, uint64_t address)
{
    return address - method->code < method->code_size;
}

static bool name_interpreted(struct stepping *at, uint64_t fp)
{
    uint64_t address = 0;
    uint64_t saved = 0;
    uint64_t current = 0;
    if (!frame_state_read(at->registers, fp + (uint64_t)HOTSPOT_METHOD_SLOT, &address) ||
        !frame_state_read(at->registers, fp + (uint64_t)HOTSPOT_BYTECODE_SLOT, &saved))
        return false;
    const struct jvm_method *const method = method_at(at, address);
    if (!method)
        return true;
    /* A native method has no bytecodes, and its frame points at where they would be, or nowhere. */
    if (method->code_size ? !holds_bytecode(method, saved) : saved && saved != method->code) {
        jvm_methods_forget(&at->walk->code.methods, address);
        return true;
    }
    /* The frame is told of the bytecode only before a call. */
    if (at->frame->is_return ||
        !frame_state_register(at->registers, HOTSPOT_BYTECODE_REGISTER, &current) ||
        !holds_bytecode(method, current))
        current = saved;
    add_frame(
        at, (struct jvm_frame){method->function,
                               jvm_lines_find(&method->lines, (uint32_t)(current - method->code))});
    return true;
}

/* A sleeper's registers are unknown, but a thread notes its last frame before it leaves Java. */
static bool find_frame_pointer(struct stepping *at, uint64_t *out)
{
    if (frame_state_register(at->registers, REGISTER_FP, out))
        return true;
    if (!at->sample->is_still || at->registers->failure != UNWIND_NO_REGISTER)
        return false;
    *out = jvm_threads_last_frame(
        at->jvm, jvm_threads_find(&at->walk->threads, at->jvm, at->sample->inner_tid),
        at->frame->sp);
    if (*out)
        frame_state_set(at->registers, REGISTER_FP, *out, false);
    return *out;
}

/* The frame is not built yet, or is gone already. */
static bool step_outside_frame(struct stepping *at, const struct jvm_routine *codelet,
                               const struct caller_places *places)
{
    uint64_t address = 0;
    at->step.kind = JVM_STEP_NAMED;
    const struct jvm_method *const method =
        codelet->enters_method &&
                frame_state_register(at->registers, HOTSPOT_METHOD_REGISTER, &address)
            ? method_at(at, address)
            : NULL;
    if (method)
        add_frame(at, (struct jvm_frame){method->function, jvm_lines_find(&method->lines, 0)});
    return go_to_caller(at, places);
}

static const struct caller_places *places_in_codelet(const struct stepping *at,
                                                     struct jvm_routine *codelet)
{
    if (codelet == &at->blob->whole)
        return NULL;
    const struct code_outline *const outline = jvm_routine_outline(at->jvm, at->blob, codelet);
    const uint32_t offset = at->offset - codelet->start;
    /* A Java method returns to an address that was pushed for it. */
    return at->frame->is_return && !jvm_call_before(outline, offset)
               ? &HOTSPOT_INTERPRETED_FRAME
               : code_outline_places(outline, offset - at->frame->is_return);
}

static bool step_interpreted(struct stepping *at, struct jvm_routine *codelet)
{
    const struct jvm_walk *const walk = at->walk;
    const struct caller_places *const places = places_in_codelet(at, codelet);
    if (!places)
        return frame_state_fail(at->registers, UNWIND_NO_RULE);
    if (!places->has_frame_pointer)
        return step_outside_frame(at, codelet, places);
    uint64_t fp = 0;
    if (!find_frame_pointer(at, &fp))
        return false;
    if (fp < at->frame->sp || fp % WORD)
        return frame_state_fail(at->registers, UNWIND_NO_RULE);
    if (codelet->enters_method && at->frame->sp > fp + (uint64_t)HOTSPOT_LAST_FIXED_SLOT)
        return step_outside_frame(at, codelet, places);
    at->step.rebuilds_callers = codelet->resumes_deoptimised && at->frame->is_return &&
                                walk->steps.count && vector_last(&walk->steps).rebuilds_callers;
    if (at->step.rebuilds_callers)
        at->step.kind = JVM_STEP_STUB;
    else if (!name_interpreted(at, fp))
        return false;
    return go_to_caller(at, &HOTSPOT_INTERPRETED_FRAME);
}

/* The innermost function of the frame that the word at `slot` returns to, or 0. */
static uint32_t function_returned_to(struct stepping *at, uint64_t slot, uint64_t address)
{
    struct jvm_blob *const blob = blob_at(at, address);
    const uint32_t offset = blob ? (uint32_t)(address - blob->code) : 0;
    struct jvm_site site;
    if (blob && blob->kind == BLOB_METHOD && jvm_blob_scope_at(blob, offset) &&
        jvm_site_find(&at->walk->code, blob, offset, true, &site) && site.frame_count)
        return blob->frames.items[site.first_frame].function;
    uint64_t fp = 0;
    uint64_t method_address = 0;
    if (!blob || blob->kind != BLOB_INTERPRETER ||
        !frame_state_read(at->registers, slot + (uint64_t)HOTSPOT_SAVED_FP_OFFSET, &fp) ||
        fp - slot > MOST_WORDS_OF_STUB * WORD ||
        !frame_state_read(at->registers, fp + (uint64_t)HOTSPOT_METHOD_SLOT, &method_address))
        return 0;
    const struct jvm_method *const method = method_at(at, method_address);
    return method ? method->function : 0;
}

/* A virtual thread that resumes gets only its inner frames back, above a barrier that fetches more
 * from the heap. The carrier's frames lie a little further up. */
static bool step_to_carrier(struct stepping *at)
{
    uint64_t word = 0;
    for (uint64_t i = 1, slot = at->frame->sp + WORD; i < MOST_WORDS_TO_CARRIER;
         i++, slot += WORD) {
        if (!frame_state_read(at->registers, slot, &word))
            return false;
        const uint32_t function = function_returned_to(at, slot, word);
        if (function && text_equal(runtime_function(at->jvm->host, function)->name,
                                   "jdk.internal.vm.Continuation.run"))
            return go_to_slot(at, slot);
    }
    return frame_state_fail(at->registers, UNWIND_NO_RULE);
}

/* Some intrinsics align the stack and use every register. Their caller is the nearest that calls
 * this very routine. */
static bool step_by_search(struct stepping *at, const struct jvm_routine *routine)
{
    uint64_t word = 0;
    for (uint64_t i = 1, slot = at->frame->sp + WORD;
         i < MOST_WORDS_OF_STUB && frame_state_read(at->registers, slot, &word);
         i++, slot += WORD) {
        struct jvm_blob *const blob = blob_at(at, word);
        const struct code_transfer *const call =
            blob && blob->kind == BLOB_METHOD
                ? jvm_call_before(jvm_routine_outline(at->jvm, blob, &blob->whole),
                                  (uint32_t)(word - blob->code))
                : NULL;
        if (call && call->has_target &&
            blob->code + (uint64_t)call->target - at->blob->code - routine->start <=
                at->offset - routine->start)
            return go_to_slot(at, slot);
    }
    return frame_state_fail(at->registers, UNWIND_NO_RULE);
}

static bool step_by_outline(struct stepping *at, struct jvm_routine *routine)
{
    const bool is_return = at->frame->is_return;
    const struct code_outline *const outline = jvm_routine_outline(at->jvm, at->blob, routine);
    const uint32_t offset = at->offset - routine->start;
    const bool is_routine = at->blob->kind == BLOB_ROUTINES;
    if (is_routine && is_return && !jvm_call_before(outline, offset)) {
        const bool has_carrier = step_to_carrier(at);
        if (has_carrier)
            add_marker(at, "[frames in the heap]");
        return has_carrier;
    }
    if (routine->switches_continuation)
        return step_to_carrier(at);
    const struct caller_places *const places = code_outline_places(outline, offset - is_return);
    /* These two make up their return address, and so have none at their entry. Until then they keep
     * a register in its place, which may hold an older one. */
    const bool is_uncalled = at->blob->kind == BLOB_SAFEPOINT || at->blob->kind == BLOB_DEOPT;
    if (is_uncalled && !HOTSPOT_CALL_PUSHES)
        return frame_state_fail(at->registers, UNWIND_NO_RULE);
    uint64_t fp = 0;
    if (places && places->has_frame_pointer && find_frame_pointer(at, &fp) &&
        go_to_caller(at, &HOTSPOT_LINKED_FRAME))
        return true;
    if (!places || is_uncalled)
        return frame_state_fail(at->registers, UNWIND_NO_RULE);
    return go_to_caller(at, places) || (HOTSPOT_CALL_PUSHES && is_routine &&
                                        routine != &at->blob->whole && step_by_search(at, routine));
}

static bool step_stub(struct stepping *at, struct jvm_routine *routine)
{
    const enum jvm_blob_kind kind = at->blob->kind;
    const struct caller_places sized = hotspot_sized_frame(at->blob->frame_size);
    at->step.kind = JVM_STEP_STUB;
    at->step.rebuilds_callers = kind == BLOB_TRAP || kind == BLOB_DEOPT;
    if (!at->frame->is_return)
        add_frame(at, (struct jvm_frame){routine->function});
    if (kind == BLOB_DISPATCH)
        return go_to_caller(at, &HOTSPOT_JUST_CALLED);
    /* Registers that are saved around a call are not in the frame's size. */
    if (!HOTSPOT_CALL_PUSHES && kind == BLOB_OTHER && step_by_outline(at, routine))
        return true;
    if (at->frame->is_return && at->blob->frame_size && go_to_caller(at, &sized))
        return true;
    /* The second call of these comes from a new frame, below those that it is to fill in. */
    return (at->frame->is_return && at->step.rebuilds_callers &&
            go_to_caller(at, &HOTSPOT_LINKED_FRAME)) ||
           step_by_outline(at, routine);
}

static bool step_in_blob(struct stepping *at)
{
    if (jvm_blob_is_method(at->blob))
        return step_compiled(at);
    if (at->frame->is_return &&
        (at->frame->address == at->walk->call_stub_return || at->blob->kind == BLOB_UPCALL)) {
        at->step.kind = JVM_STEP_ENTRY;
        return go_to_caller(at, &HOTSPOT_LINKED_FRAME);
    }
    struct jvm_routine *const routine = jvm_routine_find(at->jvm, at->blob, at->offset);
    return at->blob->kind == BLOB_INTERPRETER && !routine->function ? step_interpreted(at, routine)
                                                                    : step_stub(at, routine);
}

bool jvm_walk_step(struct jvm_walk *walk, const struct runtime_sample *sample,
                   struct unwind_frame *frame, struct frame_state *registers)
{
    if (walk->steps.count >= MOST_STEPS || walk->frames.count >= MOST_FRAMES)
        return frame_state_fail(registers, UNWIND_TOO_DEEP);
    struct stepping at = {walk, walk->code.jvm, sample, frame, registers};
    at.step.first_frame = (uint32_t)walk->frames.count;
    at.blob = blob_at(&at, frame->address);
    at.offset = at.blob ? (uint32_t)(frame->address - at.blob->code) : 0;
    const bool has_caller =
        at.blob ? step_in_blob(&at) : frame_state_fail(registers, UNWIND_NO_RULE);
    vector_push(&walk->steps, at.step);
    frame->note = walk->steps.count;
    return has_caller;
}
