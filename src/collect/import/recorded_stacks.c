#include "collect/import/recorded_stacks.h"

#include "profile/keys.h"

static uint32_t push_marker(struct recorded_stacks *stacks, uint32_t stack, const char *marker)
{
    return profile_intern_stack(stacks->profile, stack,
                                profile_intern_marker(stacks->profile, marker));
}

/* Returns whether the chain is whole, as far as the kernel knew. */
static bool split_chain(struct recorded_stacks *stacks, const struct perf_event_attr *event,
                        struct cursor chain)
{
    stacks->kernel_frames.count = stacks->user_frames.count = 0;
    bool is_whole = true;
    for (uint64_t context = PERF_CONTEXT_USER; chain.left;) {
        const uint64_t entry = cursor_u64(&chain);
        if (entry >= (uint64_t)PERF_CONTEXT_MAX)
            context = entry;
        else if (context == (uint64_t)PERF_CONTEXT_KERNEL)
            vector_push(&stacks->kernel_frames, entry);
        else if (context == (uint64_t)PERF_CONTEXT_USER)
            vector_push(&stacks->user_frames, entry);
        else
            is_whole = false;
    }
    return is_whole && stacks->kernel_frames.count + stacks->user_frames.count !=
                           (size_t)(event->sample_max_stack ?: PERF_MAX_STACK_DEPTH);
}

/* The recording may have more registers than the unwinder uses, or fewer. */
static struct registers registers_of(uint64_t mask, struct cursor recorded)
{
    uint64_t words[PERF_REGISTER_COUNT] = {0}, are_present[PERF_REGISTER_COUNT] = {0};
    size_t count = 0;
    for (uint64_t rest = mask | PERF_REGISTER_MASK; rest; rest &= rest - 1) {
        const uint64_t bit = rest & -rest;
        const uint64_t word = mask & bit ? cursor_u64(&recorded) : 0;
        if (PERF_REGISTER_MASK & bit) {
            words[count] = word;
            are_present[count++] = mask & bit;
        }
    }
    struct registers registers, presence;
    registers_from_perf(words, &registers);
    registers_from_perf(are_present, &presence);
    for (unsigned id = 0; id < REGISTER_COUNT; id++)
        if (!presence.value[id])
            registers.known &= ~REGISTER_BIT(id);
    return registers;
}

static uint32_t unwind_copy(struct recorded_stacks *stacks, const struct snapshot *snapshot,
                            uint64_t ip)
{
    const uint32_t stack = stack_walker_capture(stacks->walker, snapshot).token;
    if (snapshot->in_kernel || snapshot->registers.value[REGISTER_PC] == ip)
        return stack;
    /* A precise event names an instruction that the registers have already left. */
    const uint32_t leaf =
        stack_walker_locate(stacks->walker, snapshot->thread->process, ip, ADDRESS_SAMPLED);
    return profile_intern_stack(stacks->profile, stacks->profile->stacks.items[stack].caller, leaf);
}

static uint32_t intern_user_chain(struct recorded_stacks *stacks, struct process *process,
                                  uint32_t stack, bool in_kernel)
{
    const uint64_t *const frames = stacks->user_frames.items;
    size_t count = stacks->user_frames.count;
    /* In code without frame pointers the kernel follows whatever the register holds. */
    while (count > !in_kernel &&
           !address_space_find(&process->space, frames[count - 1] - (count > 1)))
        count--;
    if (!count && stacks->user_frames.count)
        return push_marker(stacks, 0, MARKER_KERNEL_UNKNOWN);
    while (count--)
        stack = profile_intern_stack(stacks->profile, stack,
                                     stack_walker_locate(stacks->walker, process, frames[count],
                                                         count ? ADDRESS_RETURN : ADDRESS_SAMPLED));
    return stack;
}

static uint32_t intern_user_part(struct recorded_stacks *stacks, struct snapshot *snapshot,
                                 const struct perf_event_attr *event,
                                 const struct recorded_sample *sample, bool is_whole)
{
    const bool has_copy = event->sample_type & PERF_SAMPLE_STACK_USER && sample->register_abi &&
                          stacks->user_frames.count <= !snapshot->in_kernel;
    if (has_copy && stacks->is_native && sample->register_abi == PERF_SAMPLE_REGS_ABI_64) {
        snapshot->registers = registers_of(event->sample_regs_user, sample->registers);
        if (registers_has(&snapshot->registers, REGISTER_PC) &&
            registers_has(&snapshot->registers, REGISTER_SP))
            return unwind_copy(stacks, snapshot, sample->ip);
    }
    const uint32_t root = is_whole && !has_copy ? 0 : push_marker(stacks, 0, MARKER_TRUNCATED);
    return intern_user_chain(stacks, snapshot->thread->process, root, snapshot->in_kernel);
}

uint32_t recorded_stacks_intern(struct recorded_stacks *stacks, struct thread *thread,
                                const struct perf_event_attr *event,
                                const struct recorded_sample *sample, unsigned mode)
{
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return push_marker(stacks, 0, MARKER_GUEST);
    const bool in_kernel = mode == PERF_RECORD_MISC_KERNEL;
    const bool is_whole = split_chain(stacks, event, sample->chain);
    /* The sample's own address is the leaf, whatever the chain starts with. */
    if (in_kernel) {
        vector_resize(&stacks->kernel_frames, MAX(stacks->kernel_frames.count, 1));
        stacks->kernel_frames.items[0] = sample->ip;
    } else {
        stacks->kernel_frames.count = 0;
        vector_resize(&stacks->user_frames, MAX(stacks->user_frames.count, 1));
        stacks->user_frames.items[0] = sample->ip;
    }
    struct snapshot snapshot = {thread, .in_kernel = in_kernel, .stack = sample->stack.at,
                                .stack_size = sample->stack.left};
    uint32_t stack = intern_user_part(stacks, &snapshot, event, sample, is_whole);
    for (size_t i = stacks->kernel_frames.count; i--;)
        stack = profile_intern_stack(stacks->profile, stack,
                                     recorded_kernel_locate(stacks->kernel,
                                                            stacks->kernel_frames.items[i],
                                                            i ? ADDRESS_RETURN : ADDRESS_SAMPLED));
    return stack;
}

void recorded_stacks_deinit(struct recorded_stacks *stacks)
{
    vector_deinit(&stacks->kernel_frames);
    vector_deinit(&stacks->user_frames);
}
