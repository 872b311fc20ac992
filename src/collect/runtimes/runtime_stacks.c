#include "collect/runtimes/runtime_stacks.h"

#include "base/clock.h"
#include "profile/keys.h"

void runtime_stacks_begin(struct process_runtimes *runtimes, const struct snapshot *snapshot,
                          struct unwind_memory *stack)
{
    process_runtimes_introduce(runtimes, snapshot->thread, &snapshot->registers);
    const uint64_t now = clock_now_ns();
    const uint64_t time_ns = snapshot->is_still ? now : snapshot->time_ns;
    const uint64_t age_ns = time_between(time_ns, now);
    for (size_t i = 0; i < runtimes->count; i++) {
        struct runtime_sample *const sample = &runtimes->items[i]->sample;
        sample->in_kernel = snapshot->in_kernel;
        sample->is_still = snapshot->is_still;
        sample->age_ns = age_ns;
        sample->time_ns = time_ns;
        sample->stack = stack;
    }
}

static bool steps(const struct hosted_runtime *runtime, const struct module *module)
{
    return runtime->state && runtime->class->step &&
           (!module->file || module->file->image == runtime->host.image);
}

bool runtime_stacks_wants(const struct process_runtimes *runtimes, const struct module *module)
{
    for (size_t i = 0; i < runtimes->count; i++)
        if (steps(runtimes->items[i], module))
            return true;
    return false;
}

enum unwind_step runtime_stacks_step(struct process_runtimes *runtimes, struct unwind_frame *frame,
                                     struct frame_state *registers)
{
    enum unwind_step result = STEP_DECLINED;
    for (size_t i = 0; result == STEP_DECLINED && i < runtimes->count; i++) {
        struct hosted_runtime *const runtime = runtimes->items[i];
        if (steps(runtime, frame->tag))
            result = runtime->class->step(runtime->state, &runtime->sample, frame, registers);
    }
    return result;
}

static void open_books(struct hosted_runtime *runtime, const struct runtime_output *output)
{
    struct runtime_books *const books = &runtime->books;
    if (books->generation != output->generation) {
        map_deinit(&books->locations);
        *books = (struct runtime_books){output->generation};
    }
    for (; books->notices_given < runtime->host.notices.count; books->notices_given++)
        profile_warn(output->profile, "%s", runtime->host.notices.items[books->notices_given]);
}

static enum runtime_gap gap_in(const struct runtime_edits *edits, bool is_still)
{
    if (edits->needs_stillness && !is_still)
        return GAP_NO_STOP;
    return edits->has_failed ? GAP_ALL_FRAMES : edits->unnamed ? GAP_SOME_FRAMES : GAP_NONE;
}

struct runtime_verdict runtime_stacks_describe(struct process_runtimes *runtimes,
                                               const struct runtime_output *output,
                                               const struct unwind_frame *frames, size_t count,
                                               enum unwind_end end)
{
    struct runtime_verdict verdict = {0};
    for (size_t i = 0; i < runtimes->count; i++) {
        struct hosted_runtime *const runtime = runtimes->items[i];
        struct runtime_edits *const edits = &runtime->edits;
        runtime_edits_begin(edits, count);
        runtime->sample.frames = frames;
        runtime->sample.frame_count = count;
        runtime->sample.end = end;
        if (runtime->state && count)
            runtime->class->describe(runtime->state, &runtime->sample, edits);
        open_books(runtime, output);
        verdict.needs_stillness |= edits->needs_stillness;
        verdict.wants_stop |= edits->wants_stop;
        if (*edits->thread_name)
            process_tree_set_full_name(runtime->thread, edits->thread_name,
                                       sizeof edits->thread_name);
        const enum runtime_gap gap = gap_in(edits, runtime->sample.is_still);
        if (gap > verdict.gap) {
            verdict.gap = gap;
            verdict.gap_runtime = runtime->class->name;
        }
        if (gap == GAP_NO_STOP || gap == GAP_ALL_FRAMES)
            runtime_edits_begin(edits, count);
        verdict.has_frames |= edits->frames.count > 0;
        verdict.is_truncated |= edits->is_truncated;
    }
    return verdict;
}

bool runtime_stacks_shows(const struct process_runtimes *runtimes,
                          const struct runtime_output *output, size_t native)
{
    for (size_t i = 0; i < runtimes->count; i++) {
        const enum native_fate fate = runtimes->items[i]->edits.fates.items[native];
        if (fate == NATIVE_REPLACED || (fate == NATIVE_FOLDED && !output->keeps_own_frames))
            return false;
    }
    return true;
}

static uint32_t locate(struct hosted_runtime *runtime, const struct runtime_output *output,
                       struct runtime_frame frame)
{
    if (!frame.function || frame.function > runtime->host.functions.count)
        return profile_intern_marker(output->profile, MARKER_UNNAMED);
    struct map_entry *const known =
        map_insert(&runtime->books.locations, map_pair(frame.function, frame.line));
    if (!known->value) {
        const struct runtime_function *const function =
            runtime_function(&runtime->host, frame.function);
        known->value = symbolizer_locate_script(
            output->symbolizer,
            &(struct script_place){runtime->class->mapping, function->name, function->file,
                                   (uint32_t)function->start_line, frame.line});
    }
    return (uint32_t)known->value;
}

uint32_t runtime_stacks_add_frames(struct process_runtimes *runtimes,
                                   const struct runtime_output *output, uint32_t stack,
                                   size_t native)
{
    for (size_t i = 0; i < runtimes->count; i++) {
        struct hosted_runtime *const runtime = runtimes->items[i];
        struct runtime_edits *const edits = &runtime->edits;
        while (edits->frames.count && vector_last(&edits->frames).native == native)
            stack = profile_intern_stack(
                output->profile, stack,
                locate(runtime, output, edits->frames.items[--edits->frames.count]));
    }
    return stack;
}

void runtime_stacks_end(const struct process_runtimes *runtimes, struct thread *thread,
                        uint32_t token)
{
    struct thread_runtimes *const known = thread->runtime_data;
    if (known->wait_token == token)
        known->wait.name = NULL;
    for (size_t i = 0; i < runtimes->count; i++) {
        if (!runtimes->items[i]->edits.wait.name)
            continue;
        known->wait = runtimes->items[i]->edits.wait;
        known->wait_serial = runtimes->items[i]->serial;
        known->wait_token = token;
    }
}
