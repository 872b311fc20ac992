#include "collect/stack_walker.h"

#include "base/clock.h"
#include "collect/image_rules.h"
#include "collect/jit_codes.h"
#include "collect/recent_calls.h"
#include "collect/still_reader.h"
#include "collect/stub_snapshot.h"
#include "profile/keys.h"
#include "target/thread_code.h"
#include "unwind/unwind.h"

enum { KNOWN_FRAMES = 4096 };

/* Between two readings of a memory map that did not explain an address. */
static const uint64_t RELOAD_PAUSE_NS = 20 * NS_PER_MS;

/* The walker's `data` of a mapped file. */
struct file_state {
    struct image_rules *rules;
    uint32_t code;       /* the symbolizer's id */
    uint32_t generation; /* of the profile that `code` is for */
};

/* A frame that was lately seen under that caller. This spares two look-ups in large tables. */
struct known_frame {
    uint64_t place; /* its address in its code, and whether it is a return address */
    uint32_t code, caller, stack;
};

struct stack_walker {
    struct process_tree *tree;
    struct profile *profile;
    struct symbolizer *symbolizer;
    bool is_replay;
    uint32_t generation;
    bool uses_runtimes, follows_jit_dumps;
    struct runtime_output output;
    struct runtime_gaps gaps;
    struct script_homes *homes;
    /* Of the walk under way. The second is NULL in a native process. */
    struct thread *thread;
    struct process_runtimes *runtimes;
    struct unwind_memory copy;
    struct jit_codes jit_codes;
    uint64_t no_reload_until_ns;
    struct still_reader *still;
    uint64_t stack_bytes; /* that the latest walk needed */
    struct unwind_frame *frames;
    struct known_frame known[KNOWN_FRAMES];
    struct generated_cache generated;
    struct recent_calls calls;
};

static void release_file_state(void *context, void *data)
{
    (void)context;
    struct file_state *const state = data;
    image_rules_destroy(state->rules);
    free(state);
}

struct stack_walker *stack_walker_create(struct process_tree *tree)
{
    struct stack_walker *const walker = memory_zeroed(1, sizeof *walker);
    walker->tree = tree;
    walker->frames = memory_resize(NULL, UNWIND_MOST_FRAMES, sizeof *walker->frames);
    walker->still = still_reader_create();
    tree->files.release_data = release_file_state;
    return walker;
}

struct stack_walker *stack_walker_create_for_replay(struct process_tree *tree)
{
    struct stack_walker *const walker = stack_walker_create(tree);
    walker->is_replay = walker->jit_codes.is_replay = true;
    return walker;
}

void stack_walker_destroy(struct stack_walker *walker)
{
    if (!walker)
        return;
    jit_codes_clear(&walker->jit_codes);
    runtime_gaps_deinit(&walker->gaps);
    still_reader_destroy(walker->still);
    free(walker->frames);
    free(walker);
}

void stack_walker_follow_jit_dumps(struct stack_walker *walker)
{
    walker->follows_jit_dumps = true;
}

void stack_walker_use_runtimes(struct stack_walker *walker, struct runtime_options options,
                               struct script_homes *homes)
{
    walker->homes = homes;
    walker->uses_runtimes = !options.is_off;
    walker->output.keeps_own_frames = options.keeps_own_frames;
    walker->tree->release_runtimes = process_runtimes_destroy;
}

const struct runtime_gaps *stack_walker_gaps(const struct stack_walker *walker)
{
    return &walker->gaps;
}

void stack_walker_write_to(struct stack_walker *walker, struct profile *profile,
                           struct symbolizer *symbolizer)
{
    walker->profile = profile;
    walker->symbolizer = symbolizer;
    walker->generation++;
    walker->output = (struct runtime_output){profile, symbolizer, walker->generation,
                                             walker->output.keeps_own_frames};
    jit_codes_clear(&walker->jit_codes);
    memset(walker->known, 0, sizeof walker->known);
    memset(&walker->calls, 0, sizeof walker->calls);
    runtime_gaps_deinit(&walker->gaps);
}

static struct file_state *state_of(struct mapped_file *file)
{
    if (!file->data)
        file->data = memory_zeroed(1, sizeof(struct file_state));
    return file->data;
}

/* The symbolizer's id for a module, which may be NULL. */
static uint32_t code_of(struct stack_walker *walker, const struct process *process,
                        const struct module *module)
{
    if (!module || !module->file)
        return module ? jit_codes_find(&walker->jit_codes, walker->symbolizer, process)->id : 0;
    struct mapped_file *const file = module->file;
    struct file_state *const state = state_of(file);
    if (state->generation != walker->generation) {
        state->generation = walker->generation;
        state->code = file->image ? symbolizer_image(walker->symbolizer, file->image, module->bias)
                                  : symbolizer_unreadable(walker->symbolizer, file->path,
                                                          module->bias, file->failure);
    }
    return state->code;
}

/* Whether the meaning of an address in the module, which may be NULL, changes with time. */
static bool is_timed(struct stack_walker *walker, const struct process *process,
                     const struct module *module)
{
    return module && !module->file && walker->follows_jit_dumps &&
           jit_codes_find(&walker->jit_codes, walker->symbolizer, process)->has_dump;
}

uint32_t stack_walker_locate_sample(struct stack_walker *walker, struct process *process,
                                    uint64_t address, uint64_t time_ns)
{
    const struct module *const module = address_space_find(&process->space, address);
    const uint32_t code = code_of(walker, process, module);
    if (is_timed(walker, process, module))
        return symbolizer_locate_at_time(walker->symbolizer, code, address, ADDRESS_SAMPLED,
                                         time_ns);
    return symbolizer_locate(walker->symbolizer, code, address - (module ? module->bias : 0),
                             ADDRESS_SAMPLED);
}

uint32_t stack_walker_locate(struct stack_walker *walker, struct process *process, uint64_t address,
                             enum address_kind kind)
{
    const struct module *const module =
        address_space_find(&process->space, address - (kind == ADDRESS_RETURN));
    return symbolizer_locate(walker->symbolizer, code_of(walker, process, module),
                             address - (module ? module->bias : 0), kind);
}

static bool find_module(void *context, uint64_t address, struct unwind_module *out)
{
    const struct stack_walker *const walker = context;
    const struct module *const module =
        address_space_find(&walker->thread->process->space, address);
    if (!module)
        return false;
    *out = (struct unwind_module){module->start, module->end,   module->bias,
                                  NULL,          !module->file, module};
    out->is_offered = walker->runtimes && runtime_stacks_wants(walker->runtimes, module);
    if (module->file && module->file->image) {
        struct file_state *const state = state_of(module->file);
        if (!state->rules)
            state->rules = image_rules_create(module->file->image);
        out->rules = state->rules->table;
    }
    return true;
}

/* No copy from the stack pointer up would hold another stack that lies below it. */
static uint64_t bytes_needed(const struct unwind_memory *memory, uint64_t sp)
{
    if (memory->lowest_read < sp - MIN(sp, RED_ZONE_SIZE))
        return UINT64_MAX;
    return memory->highest_read < sp ? 0 : memory->highest_read - sp + sizeof sp;
}

static size_t read_code(void *context, uint64_t address, void *buffer, size_t size)
{
    return thread_code_read(((struct stack_walker *)context)->thread, address, buffer, size);
}

static enum unwind_step step_own(void *context, struct unwind_frame *frame,
                                 struct frame_state *registers)
{
    return runtime_stacks_step(((struct stack_walker *)context)->runtimes, frame, registers);
}

static enum unwind_end walk(struct stack_walker *walker, const struct snapshot *snapshot,
                            size_t *count)
{
    const uint64_t sp = snapshot->registers.value[REGISTER_SP];
    walker->copy = (struct unwind_memory){sp, snapshot->stack, snapshot->stack_size, NULL};
    walker->thread = snapshot->thread;
    walker->generated.process = snapshot->thread->process->instance;
    walker->runtimes = walker->uses_runtimes && !snapshot->is_native
                           ? process_runtimes_find(snapshot->thread)
                           : NULL;
    const struct unwind_target target = {
        .memory = snapshot->is_still ? still_reader_open(walker->still, snapshot->thread, sp)
                                     : &walker->copy,
        .find_module = find_module,
        .context = walker,
        .read_code = walker->is_replay ? NULL : read_code,
        .generated = &walker->generated,
        .step_own = step_own,
        .begins_at_return = snapshot->is_at_return,
        .wants_frame_pointers = walker->runtimes != NULL};
    if (walker->runtimes)
        runtime_stacks_begin(walker->runtimes, snapshot, target.memory);
    const enum unwind_end end = unwind(&target, &snapshot->registers, walker->frames, count);
    walker->stack_bytes = bytes_needed(target.memory, sp);
    return end;
}

static enum unwind_end walk_polled_space(struct stack_walker *walker,
                                         const struct snapshot *snapshot, size_t *count)
{
    const pid_t tid = snapshot->thread->tid;
    enum unwind_end end = walk(walker, snapshot, count);
    /* A sleeper is not looked at again, so its one answer is always worth a reading. */
    const bool is_sleeper = !registers_has(&snapshot->registers, REGISTER_FP);
    const bool may_explain =
        end == UNWIND_NO_MODULE && (is_sleeper || snapshot->time_ns >= walker->no_reload_until_ns);
    if (!may_explain && still_reader_confirm(walker->still, walker->frames, *count))
        return end;
    address_space_load(&snapshot->thread->process->space, &walker->tree->files, tid);
    end = walk(walker, snapshot, count);
    if (end == UNWIND_NO_MODULE)
        walker->no_reload_until_ns = snapshot->time_ns + RELOAD_PAUSE_NS;
    return end;
}

static uint32_t marker_stack(struct stack_walker *walker, const char *marker)
{
    return profile_intern_stack(walker->profile, 0, profile_intern_marker(walker->profile, marker));
}

static inline uint32_t intern_frame(struct stack_walker *walker, uint32_t caller, uint32_t code,
                                    uint64_t address, bool is_return)
{
    const uint64_t place = address << 1 | is_return;
    struct known_frame *const known = &walker->known[(hash_word(place) + caller) % KNOWN_FRAMES];
    if (known->place != place || known->code != code || known->caller != caller || !known->stack) {
        const uint32_t location = symbolizer_locate(walker->symbolizer, code, address,
                                                    is_return ? ADDRESS_RETURN : ADDRESS_SAMPLED);
        *known = (struct known_frame){place, code, caller,
                                      profile_intern_stack(walker->profile, caller, location)};
    }
    return known->stack;
}

static uint32_t intern_timed_frame(struct stack_walker *walker, uint32_t caller, uint32_t code,
                                   const struct unwind_frame *frame, uint64_t time_ns)
{
    const enum address_kind kind = frame->is_return ? ADDRESS_RETURN : ADDRESS_SAMPLED;
    return profile_intern_stack(
        walker->profile, caller,
        symbolizer_locate_at_time(walker->symbolizer, code, frame->address, kind, time_ns));
}

static uint32_t intern_user_frames(struct stack_walker *walker, const struct snapshot *snapshot,
                                   uint32_t stack, size_t count)
{
    const struct process *const process = snapshot->thread->process;
    bool has_times = false;
    const struct module *module = NULL;
    uint32_t code = 0;
    struct process_runtimes *const runtimes = walker->runtimes;
    for (size_t i = count; i-- > 0;) {
        const struct unwind_frame *const frame = &walker->frames[i];
        if (runtimes) {
            stack = runtime_stacks_add_frames(runtimes, &walker->output, stack, i + 1);
            if (!runtime_stacks_shows(runtimes, &walker->output, i))
                continue;
        }
        if (frame->tag != module) {
            module = frame->tag;
            code = code_of(walker, process, module);
            has_times = is_timed(walker, process, module);
        }
        stack = has_times
                    ? intern_timed_frame(walker, stack, code, frame, snapshot->time_ns)
                    : intern_frame(walker, stack, code,
                                   frame->address - (module ? module->bias : 0), frame->is_return);
    }
    return runtimes ? runtime_stacks_add_frames(runtimes, &walker->output, stack, 0) : stack;
}

static uint32_t intern_kernel_frames(struct stack_walker *walker, const struct snapshot *snapshot,
                                     uint32_t stack)
{
    if (snapshot->kernel_frame_count && snapshot->kernel_frames[0] == PERF_FRAME_GUEST)
        return profile_intern_stack(walker->profile, stack,
                                    profile_intern_marker(walker->profile, MARKER_GUEST));
    for (size_t i = snapshot->kernel_frame_count; i-- > 0;)
        stack = intern_frame(walker, stack, symbolizer_kernel(walker->symbolizer),
                             snapshot->kernel_frames[i], i > 0);
    return stack;
}

/* A sleeper's frame pointer is not known. */
static bool is_stopped(const struct snapshot *snapshot)
{
    return snapshot->is_still && registers_has(&snapshot->registers, REGISTER_FP);
}

static bool needs_stop(const struct snapshot *snapshot, enum unwind_end end,
                       const struct runtime_verdict *verdict)
{
    if (!snapshot->is_still && (end == UNWIND_NO_MEMORY || verdict->needs_stillness))
        return true;
    return (end == UNWIND_NO_REGISTER && !registers_has(&snapshot->registers, REGISTER_FP)) ||
           (verdict->wants_stop && !is_stopped(snapshot));
}

static struct capture capture(struct stack_walker *walker, const struct snapshot *snapshot)
{
    struct process *const process = snapshot->thread->process;
    size_t count = 0;
    const enum unwind_end end = snapshot->is_still && process->space.is_polled
                                    ? walk_polled_space(walker, snapshot, &count)
                                    : walk(walker, snapshot, &count);

    /* During an exec the registers still belong to the program that has gone. */
    const bool has_caller = count && (walker->frames[0].tag || !snapshot->in_kernel);
    const struct runtime_verdict verdict =
        walker->runtimes ? runtime_stacks_describe(walker->runtimes, &walker->output,
                                                   walker->frames, has_caller ? count : 0, end)
                         : (struct runtime_verdict){0};
    const bool is_whole = end == UNWIND_COMPLETE && !verdict.is_truncated;
    uint32_t stack = 0;
    if (has_caller)
        stack = intern_user_frames(walker, snapshot,
                                   is_whole ? 0 : marker_stack(walker, MARKER_TRUNCATED), count);
    if (!stack && (count || !snapshot->kernel_frame_count))
        stack = marker_stack(walker,
                             snapshot->in_kernel ? MARKER_KERNEL_UNKNOWN : MARKER_STACK_UNKNOWN);

    struct capture result = {intern_kernel_frames(walker, snapshot, stack),
                             has_caller && needs_stop(snapshot, end, &verdict),
                             verdict.needs_stillness ? UINT64_MAX : walker->stack_bytes,
                             verdict.needs_stillness};
    if (result.needs_stop)
        recent_calls_note(&walker->calls, snapshot, result.token);
    else if (is_stopped(snapshot) && snapshot->in_kernel)
        result.token_in_kernel =
            recent_calls_complete(&walker->calls, walker->profile, snapshot, stack);
    if (walker->runtimes) {
        runtime_stacks_end(walker->runtimes, snapshot->thread, result.token);
        runtime_gaps_mark(&walker->gaps, stack, verdict.gap_runtime, verdict.gap);
    }
    if (verdict.has_frames && walker->homes)
        script_homes_note(walker->homes, walker->profile, snapshot->thread);
    return result;
}

struct capture stack_walker_capture(struct stack_walker *walker, const struct snapshot *snapshot)
{
    if (!snapshot_is_in_call_stub(snapshot))
        return capture(walker, snapshot);
    const struct snapshot outside = snapshot_without_call_stub(*snapshot);
    return capture(walker, &outside);
}
