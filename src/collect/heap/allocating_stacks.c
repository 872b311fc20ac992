#include "collect/heap/allocating_stacks.h"

#include "base/text.h"

void allocating_stacks_init(struct allocating_stacks *stacks, struct profile *profile)
{
    *stacks = (struct allocating_stacks){profile};
    /* Only a substitution can make it fail. */
    error_destroy(symbolizer_create(profile, &(struct symbolizer_options){0}, &stacks->symbolizer));
    stacks->walker = stack_walker_create(&stacks->tree);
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

/* The last of its frames, with that one's callers. The unwinder also knows whether a call precedes
 * it, which is not so at the base of a coroutine or in a signal's trampoline. */
static uint32_t unwind_rest(struct allocating_stacks *stacks, struct program_code *code,
                            const struct heap_stack *stack)
{
    struct snapshot snapshot = {.thread = &code->thread,
                                .registers = stack->registers,
                                .stack = stack->rest,
                                .stack_size = stack->is_whole ? 0 : stack->rest_size,
                                .is_at_return = true};
    registers_set(&snapshot.registers, REGISTER_PC, stack->returns[stack->count - 1]);
    const uint32_t id = stack_walker_capture(stacks->walker, &snapshot).token;
    return stack->is_whole ? profile_intern_stack(stacks->profile, 0,
                                                  stacks->profile->stacks.items[id].location)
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
    if (parent)
        address_space_copy(&code->process.space, &parent->process.space);
}

void program_code_load(struct program_code *code, struct allocating_stacks *stacks, char *maps)
{
    address_space_parse(&code->process.space, &stacks->tree.files, code->process.pid, maps);
}

void program_code_deinit(struct program_code *code)
{
    address_space_deinit(&code->process.space);
}
