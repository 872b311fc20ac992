#include "symbolize/code.h"
#include "symbolize/kernel_symbols.h"

/* File addresses count from the start of the code, so they hold across boots and reloads. */
static void place_mapping(struct profile *profile, uint32_t id, const char *module, uint64_t start,
                          uint64_t end)
{
    AUTO_FREE char *build_id = kernel_build_id(module);
    struct profile_mapping *const mapping = &profile->mappings.items[id];
    mapping->build_id = profile_string(profile, build_id);
    mapping->start = mapping->bias = start;
    mapping->limit = end;
    mapping->text_size = end - start;
}

static uint32_t module_mapping(struct naming *naming, const struct kernel_symbols *symbols,
                               const char *module)
{
    struct profile *const profile = naming->profile;
    AUTO_FREE char *path = string_format("[%s]", module);
    struct map_entry *const entry =
        map_insert(&naming->kernel_modules, (uintptr_t)profile_string(profile, path));
    if (!entry->value) {
        entry->value =
            profile_add_mapping(profile, &(struct profile_mapping){MAPPING_KERNEL, path});
        uint64_t start, end;
        kernel_symbols_module_range(symbols, module, &start, &end);
        place_mapping(profile, (uint32_t)entry->value, module, start, end);
    }
    return (uint32_t)entry->value;
}

static bool is_in_text(const struct kernel_symbols *symbols, uint64_t address)
{
    return address >= symbols->text_start && address < symbols->text_end;
}

/* `own` names the kernel's own code, and `others` the rest. */
static void name_pending(struct naming *naming, const struct kernel_symbols *own,
                         const struct kernel_symbols *others, const struct code *code)
{
    struct profile *const profile = naming->profile;
    if (own->text_end > own->text_start)
        place_mapping(profile, code->mapping, "", own->text_start, own->text_end);
    vector_for_each (pending, &code->pending) {
        const struct kernel_symbols *const symbols =
            is_in_text(own, pending->address) ? own : others;
        struct image_symbol symbol;
        const char *module;
        if (!kernel_symbols_find(symbols, pending->address, &symbol, &module))
            continue;
        const uint32_t mapping = *module ? module_mapping(naming, symbols, module) : code->mapping;
        profile->locations.items[pending->location].mapping = mapping;
        code_name_location(profile, pending->location, symbol.name,
                           symbol.address - profile->mappings.items[mapping].bias);
    }
}

void code_name_in_kernel(struct naming *naming, struct code *code)
{
    vector_for_each (pending, &code->pending)
        pending->order = pending->address;
    vector_sort_by_address(&code->pending);
    CLEANUP(kernel_symbols_deinit) struct kernel_symbols symbols;
    CLEANUP(kernel_symbols_deinit) struct kernel_symbols fresh = {0};
    const bool is_cached = kernel_symbols_load(&symbols);
    if (is_cached && !(is_in_text(&symbols, code->pending.items[0].address) &&
                       is_in_text(&symbols, vector_last(&code->pending).address)))
        kernel_symbols_load_all(&fresh);
    if (!symbols.count && !code->problem)
        code->problem = string_copy("/proc/kallsyms hides its addresses from this user");
    pthread_mutex_lock(&naming->lock);
    name_pending(naming, &symbols, is_cached ? &fresh : &symbols, code);
    pthread_mutex_unlock(&naming->lock);
}
