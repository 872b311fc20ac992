#include "collect/dprof/data_objects.h"

#include "base/clock.h"
#include "base/text.h"
#include "image/range_index.h"
#include "image/symbols.h"
#include "target/thread_storage.h"

#include <inttypes.h>

enum {
    REFRESH_NS = 100 * NS_PER_MS,
    AWAITED_BLOCK_NS = 5 * NS_PER_MS,
    /* Reading the map holds up the target's own mmap calls, so it gets a small share of the time:
     * one part in this many as a matter of routine, or when an address is not in it. */
    ROUTINE_SHARE = 500,
    URGENT_SHARE = 40,
    LARGEST_GUARD = 1024 * 1024,
    CONTROL_BLOCK_SIZE = 2304, /* glibc's, at the thread pointer */
};

/* A region's mark is 1 + the number of the thread whose stack it is, or this. */
static const uint32_t NOBODYS_STACK = UINT32_MAX;

static void reload_after(const struct object_scope *scope, uint64_t pause_ns)
{
    struct process_objects *const process = scope->process;
    const uint64_t now = clock_now_ns();
    if (now - process->loaded_ns < pause_ns)
        return;
    const uint64_t cpu_before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    data_map_load(&process->map, scope->thread->tid);
    process->loading_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    process->loaded_ns = now;
}

static struct data_region *region_at(const struct object_scope *scope, uint64_t address)
{
    const struct data_region *const known = data_map_find(&scope->process->map, address);
    /* perf reports the first part of the heap as anonymous. */
    if (!known || known->kind == REGION_INACCESSIBLE ||
        (known->kind == REGION_ANONYMOUS && !known->is_checked))
        reload_after(scope, URGENT_SHARE * scope->process->loading_ns);
    return data_map_find(&scope->process->map, address);
}

static const struct thread_block *thread_block_of(struct object_namer *namer, struct image *image)
{
    struct map_entry *const entry = map_insert(&namer->thread_blocks, (uintptr_t)image);
    if (!entry->pointer) {
        const struct thread_block block = image_thread_block(image);
        entry->pointer = arena_copy(&namer->arena, &block, sizeof block);
    }
    return entry->pointer;
}

/* Libraries come and go, and get their blocks on first use. */
static void refresh_thread(struct object_namer *namer, const struct object_scope *scope)
{
    struct thread_objects *const own = scope->own;
    const uint64_t now = clock_now_ns();
    const struct address_space *const space = &scope->thread->process->space;
    if (now < own->refresh_ns && own->module_count == space->modules.count)
        return;
    own->refresh_ns = now + (own->blocks.count ? REFRESH_NS : AWAITED_BLOCK_NS);
    own->module_count = space->modules.count;
    const uint64_t pointer = thread_storage_pointer(scope->thread->tid);
    own->thread_pointer = pointer ?: own->thread_pointer;
    if (!own->thread_pointer || (!pointer && own->blocks.count))
        return;
    own->blocks.count = 0;
    vector_for_each (module, &space->modules) {
        struct image *const image = module->file ? module->file->image : NULL;
        if (!image)
            continue;
        const struct thread_block *const block = thread_block_of(namer, image);
        const uint64_t start =
            thread_storage_block(scope->thread, own->thread_pointer, block, module->bias);
        if (start)
            vector_push(&own->blocks, {start, block->size, image});
        else if (block->anchor == ANCHOR_MODULE)
            own->refresh_ns = now + AWAITED_BLOCK_NS;
    }
    vector_push(&own->blocks, {own->thread_pointer, CONTROL_BLOCK_SIZE, NULL});
}

static bool has_guard(const struct data_map *map, const struct data_region *region)
{
    const struct data_region *const below = data_map_find(map, region->start - 1);
    return region->kind == REGION_ANONYMOUS && below && below->kind == REGION_INACCESSIBLE &&
           below->end - below->start <= LARGEST_GUARD;
}

static bool is_main_stack(const struct data_region *region)
{
    return text_equal(region->path, "[stack]");
}

/* A coroutine's stack in the middle of the heap does not make the heap a stack. */
void object_namer_observe(struct object_namer *namer, const struct object_scope *scope,
                          uint64_t stack_pointer)
{
    reload_after(scope, MAX(REFRESH_NS, ROUTINE_SHARE * scope->process->loading_ns));
    refresh_thread(namer, scope);
    struct data_region *const region = region_at(scope, stack_pointer);
    if (!region)
        return;
    const uint64_t pointer = scope->own->thread_pointer;
    const bool ends_at_pointer = region->kind == REGION_ANONYMOUS && pointer < region->end &&
                                 region->end - pointer <= 2 * CONTROL_BLOCK_SIZE;
    if (is_main_stack(region) || ends_at_pointer || has_guard(&scope->process->map, region))
        region->mark = scope->thread->ordinal + 1;
}

/* For a stack whose thread has not been sampled, and so is probably asleep. */
static uint32_t find_stack_owner(const struct process *process, const struct data_region *region)
{
    vector_for_each (thread, &process->threads) {
        const pid_t tid = (*thread)->tid;
        AUTO_FREE char *text = is_main_stack(region) ? NULL : proc_read(tid, "syscall");
        struct proc_syscall call;
        if (is_main_stack(region) ? tid == process->pid
                                  : text && proc_parse_syscall(text, &call) &&
                                        call.sp >= region->start && call.sp < region->end)
            return (*thread)->ordinal + 1;
    }
    return NOBODYS_STACK;
}

static struct data_object named(struct object_namer *namer, char *name, uint64_t start)
{
    const struct data_object object = {profile_string(namer->profile, name), start};
    free(name);
    return object;
}

static struct data_object name_thread_local(struct object_namer *namer,
                                            const struct thread_block_place *block, uint32_t thread,
                                            uint64_t address)
{
    const struct image_symbols symbols =
        block->image ? image_thread_variables(block->image) : (struct image_symbols){0};
    const uint64_t offset = address - block->start;
    const size_t rank = vector_address_rank(&symbols, offset);
    const struct image_symbol *symbol = rank ? &symbols.items[rank - 1] : NULL;
    while (symbol && symbol > symbols.items && symbol[-1].address == symbol->address)
        symbol--;
    if (!symbol || offset - symbol->address >= symbol->size)
        return named(namer, string_format("[tls:%" PRIu32 "]", thread), 0);
    AUTO_FREE char *name = demangle(symbol->name);
    const struct data_object object = named(
        namer, string_format("[tls:%" PRIu32 "]%s", thread, name), block->start + symbol->address);
    return (struct data_object){object.name, object.start, block->image, symbol->address, true};
}

static struct data_object name_in_image(struct object_namer *namer, const struct module *module,
                                        uint64_t address)
{
    struct image *const image = module->file->image;
    const struct image_info *const info = image_info(image);
    struct image_symbol symbol;
    if (!image_variable_at(image, address - module->bias, &symbol))
        return named(namer, string_copy(info->name), info->start + module->bias);
    const struct data_object object =
        named(namer, image_symbol_display_name(image, &symbol), symbol.address + module->bias);
    return (struct data_object){object.name, object.start, image, symbol.address, false};
}

static struct data_object name_in_region(struct object_namer *namer,
                                         const struct object_scope *scope,
                                         struct data_region *region)
{
    if (!region->mark && (is_main_stack(region) || has_guard(&scope->process->map, region)))
        region->mark = find_stack_owner(scope->thread->process, region);
    if (region->mark && region->mark != NOBODYS_STACK)
        return named(namer, string_format("[stack:%" PRIu32 "]", region->mark - 1), 0);
    if (region->kind == REGION_FILE || region->kind == REGION_NAMED)
        return named(namer, string_copy(region->path),
                     region->kind == REGION_FILE ? region->file_start : 0);
    return named(namer, string_format("[heap:0x%" PRIx64 "]", region->start), 0);
}

/* The tree does not learn of it when the heap takes the place of a library. */
static bool was_unloaded(const struct data_map *map, const struct module *module)
{
    if (module->is_copy)
        return false;
    const struct data_region *const code = data_map_find(map, module->start);
    return code && code->kind == REGION_ANONYMOUS;
}

struct data_object object_namer_name(struct object_namer *namer, const struct object_scope *scope,
                                     uint64_t address)
{
    vector_for_each (block, &scope->own->blocks)
        if (address - block->start < block->size)
            return name_thread_local(namer, block, scope->thread->ordinal, address);
    struct data_region *const region = region_at(scope, address);
    vector_for_each (module, &scope->thread->process->space.modules)
        if (module_holds(module, address) && !was_unloaded(&scope->process->map, module))
            return name_in_image(namer, module, address);
    return region ? name_in_region(namer, scope, region) : (struct data_object){0};
}

void object_namer_deinit(struct object_namer *namer)
{
    map_deinit(&namer->thread_blocks);
    arena_deinit(&namer->arena);
}
