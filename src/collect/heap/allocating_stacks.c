#include "collect/heap/allocating_stacks.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/keys.h"

enum { SEARCH_SHARE = 50 }; /* fruitless searches get one part in this many of the time */

void allocating_stacks_init(struct allocating_stacks *stacks, struct profile *profile,
                            struct runtime_options runtimes)
{
    *stacks = (struct allocating_stacks){profile};
    /* Only a substitution can make it fail. */
    error_destroy(symbolizer_create(profile, &(struct symbolizer_options){0}, &stacks->symbolizer));
    stacks->walker = stack_walker_create(&stacks->tree);
    stack_walker_use_runtimes(stacks->walker, runtimes, NULL);
    stack_walker_write_to(stacks->walker, profile, stacks->symbolizer);
}

/* C++'s `new` and `new[]` and Rust's entries, where those call malloc. They are the allocator's as
 * much as where it has its own, and would be the innermost frame of nearly every stack. */
static bool is_forwarder_name(const char *name)
{
    static const char *const RUST_ENTRIES[] = {"__rdl_", "__rg_", "__rust_alloc", "__rust_realloc"};
    for (size_t i = 0; i < COUNT_OF(RUST_ENTRIES); i++)
        if (strstr(name, RUST_ENTRIES[i]))
            return true;
    return text_starts_with(name, "_Znw") || text_starts_with(name, "_Zna");
}

static bool is_forwarder(struct allocating_stacks *stacks, uint32_t location)
{
    uint64_t *const known = &map_insert(&stacks->is_forwarder, location)->value;
    struct image *image = NULL;
    if (!*known)
        *known = 1U + is_forwarder_name(symbolizer_peek(stacks->symbolizer, location, &image));
    return *known - 1;
}

static uint32_t without_forwarders(struct allocating_stacks *stacks, uint32_t id)
{
    for (struct profile_stack stack = stacks->profile->stacks.items[id];
         stack.caller && is_forwarder(stacks, stack.location);
         stack = stacks->profile->stacks.items[id])
        id = stack.caller;
    return id;
}

/* The probes hear of libraries, but not of a JIT's new memory. Nothing that is known is replaced,
 * since the process is ahead of its events. Returns whether anything was added. */
static bool find_generated_code(struct allocating_stacks *stacks, struct process *process)
{
    const uint64_t now_ns = clock_now_ns();
    if (now_ns < stacks->next_search_ns)
        return false;
    bool has_more = false;
    AUTO_FREE char *maps = proc_read(process->pid, "maps");
    struct proc_mapping mapping;
    for (char *at = maps; at && proc_next_mapping(&at, &mapping);) {
        const struct module *const first = address_space_find(&process->space, mapping.start);
        if (mapping.is_executable && !mapping.inode && !*mapping.path && !(first && first->file) &&
            !address_space_find(&process->space, mapping.end - 1)) {
            address_space_insert(&process->space, &mapping, NULL);
            has_more = true;
        }
    }
    stacks->next_search_ns = has_more ? 0 : now_ns + SEARCH_SHARE * (clock_now_ns() - now_ns);
    return has_more;
}

static bool is_in_file(const struct program_code *code, uint64_t return_address)
{
    const struct module *const module =
        address_space_find(&code->process.space, return_address - 1);
    return module && module->file;
}

static bool is_truncated(struct profile *profile, uint32_t id)
{
    while (profile->stacks.items[id].caller)
        id = profile->stacks.items[id].caller;
    return profile->stacks.items[id].location == profile_intern_marker(profile, MARKER_TRUNCATED);
}

/* The last of its frames, with that one's callers. The unwinder also knows whether a call precedes
 * it, which is not so at the base of a coroutine or in a signal's trampoline. */
static uint32_t unwind_rest(struct allocating_stacks *stacks, struct program_code *code,
                            const struct heap_stack *stack)
{
    struct profile *const profile = stacks->profile;
    const uint64_t last = stack->returns[stack->count - 1];
    struct snapshot snapshot = {.thread = &code->thread,
                                .time_ns = stacks->time_ns,
                                .registers = stack->registers,
                                .stack = stack->rest,
                                .stack_size = stack->is_whole ? 0 : stack->rest_size,
                                .is_native = stack->is_whole || is_in_file(code, last),
                                .is_at_return = true};
    registers_set(&snapshot.registers, REGISTER_PC, last);
    const uint32_t id = stack_walker_capture(stacks->walker, &snapshot).token;
    if (stack->is_whole)
        return profile_intern_stack(profile, 0, profile->stacks.items[id].location);
    return !snapshot.is_native && is_truncated(profile, id) &&
                   find_generated_code(stacks, &code->process)
               ? stack_walker_capture(stacks->walker, &snapshot).token
               : id;
}

uint32_t allocating_stacks_name(struct allocating_stacks *stacks, struct program_code *code,
                                const struct heap_stack *stack)
{
    uint32_t id = unwind_rest(stacks, code, stack);
    for (size_t i = stack->count - 1; i-- > 0;)
        id = profile_intern_stack(
            stacks->profile, id,
            stack_walker_locate(stacks->walker, &code->process, stack->returns[i], ADDRESS_RETURN));
    return without_forwarders(stacks, id);
}

void allocating_stacks_finish(struct allocating_stacks *stacks)
{
    symbolizer_finish(stacks->symbolizer);
    stack_walker_destroy(stacks->walker);
    symbolizer_destroy(stacks->symbolizer);
    process_tree_deinit(&stacks->tree);
    map_deinit(&stacks->is_forwarder);
}

void program_code_init(struct program_code *code, struct allocating_stacks *stacks, pid_t pid,
                       const struct program_code *parent)
{
    *code = (struct program_code){{.pid = pid, .instance = ++stacks->tree.last_instance},
                                  {.tid = pid, .process = &code->process}};
    vector_push(&code->process.threads, &code->thread);
    if (parent)
        address_space_copy(&code->process.space, &parent->process.space);
}

void program_code_load(struct program_code *code, struct allocating_stacks *stacks, char *maps)
{
    address_space_parse(&code->process.space, &stacks->tree.files, code->process.pid, maps);
}

void program_code_deinit(struct program_code *code)
{
    if (code->process.runtime_data)
        process_runtimes_destroy(code->process.runtime_data);
    free(code->thread.runtime_data);
    free(code->thread.full_name);
    vector_deinit(&code->process.threads);
    address_space_deinit(&code->process.space);
}
