#include "symbolize/code.h"
#include "symbolize/kernel_symbols.h"

#include <pthread.h>
#include <signal.h>

struct kernel_naming {
    uint64_t lowest, highest;
    struct kernel_symbols symbols;
    pthread_t thread;
    bool has_thread;
};

static void *load(void *context)
{
    struct kernel_naming *const naming = context;
    kernel_symbols_load(&naming->symbols, naming->lowest, naming->highest);
    return NULL;
}

struct kernel_naming *kernel_naming_start(const struct code *code)
{
    struct kernel_naming *const naming = memory_zeroed(1, sizeof *naming);
    naming->lowest = UINT64_MAX;
    vector_for_each (pending, &code->pending) {
        naming->lowest = MIN(naming->lowest, pending->address);
        naming->highest = MAX(naming->highest, pending->address);
    }
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    naming->has_thread = pthread_create(&naming->thread, NULL, load, naming) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return naming;
}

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

static uint32_t module_mapping(const struct kernel_naming *naming, struct profile *profile,
                               struct map *modules, const char *module)
{
    AUTO_FREE char *path = string_format("[%s]", module);
    struct map_entry *const entry = map_insert(modules, (uintptr_t)profile_string(profile, path));
    if (!entry->value) {
        entry->value =
            profile_add_mapping(profile, &(struct profile_mapping){MAPPING_KERNEL, path});
        uint64_t start, end;
        kernel_symbols_module_range(&naming->symbols, module, &start, &end);
        place_mapping(profile, (uint32_t)entry->value, module, start, end);
    }
    return (uint32_t)entry->value;
}

void kernel_naming_finish(struct kernel_naming *naming, struct profile *profile, struct code *code,
                          struct map *modules)
{
    if (naming->has_thread)
        pthread_join(naming->thread, NULL);
    else
        load(naming);
    const struct kernel_symbols *const symbols = &naming->symbols;
    if (symbols->text_end > symbols->text_start)
        place_mapping(profile, code->mapping, "", symbols->text_start, symbols->text_end);
    if (!symbols->count && !code->problem)
        code->problem = string_copy("/proc/kallsyms hides its addresses from this user");
    vector_for_each (pending, &code->pending) {
        struct image_symbol symbol;
        const char *module;
        if (!kernel_symbols_find(symbols, pending->address, &symbol, &module))
            continue;
        const uint32_t mapping =
            *module ? module_mapping(naming, profile, modules, module) : code->mapping;
        profile->locations.items[pending->location].mapping = mapping;
        code_name_location(profile, pending->location, symbol.name,
                           symbol.address - profile->mappings.items[mapping].bias);
    }
    kernel_symbols_deinit(&naming->symbols);
    free(naming);
}
