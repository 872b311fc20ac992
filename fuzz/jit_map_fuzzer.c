/* A JIT's perf map, and the kernel's symbol list, whose lines are much alike. */
#include "fuzz.h"
#include "symbolize/jit_map.h"
#include "symbolize/kernel_symbols.h"

enum { MOST_CHECKED = 64 };

/* The last whole line that covers an address names it. */
static void check_jit_address(const struct jit_map *map, uint64_t address)
{
    uint32_t latest = 0;
    vector_for_each (range, &map->index.ranges)
        if (address >= range->start && address < range->end)
            latest = MAX(latest, range->value);
    struct image_symbol symbol;
    const bool is_in_unended = address - map->unended.address < map->unended.size;
    REQUIRE(jit_map_find(map, address, &symbol) == (latest || is_in_unended));
    if (latest) {
        REQUIRE(symbol.name == map->text + latest && *symbol.name && !strchr(symbol.name, '\n'));
        free(demangle(symbol.name));
    }
}

static void check_kernel_list(char *text)
{
    struct kernel_symbols symbols;
    kernel_symbols_parse(&symbols, text);
    for (size_t i = 0; i < symbols.count; i++) {
        struct image_symbol symbol;
        const char *module;
        if (kernel_symbols_find(&symbols, symbols.items[i].address, &symbol, &module))
            REQUIRE(symbol.address == symbols.items[i].address && !strchr(module, '\n'));
    }
    kernel_symbols_deinit(&symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jit_map map;
    jit_map_parse(&map, fuzz_text(data, size), size);
    for (size_t i = 0; i < MIN(map.index.ranges.count, MOST_CHECKED); i++) {
        check_jit_address(&map, map.index.ranges.items[i].start);
        check_jit_address(&map, map.index.ranges.items[i].end);
    }
    jit_map_deinit(&map);
    AUTO_FREE char *text = fuzz_text(data, size);
    check_kernel_list(text);
    return 0;
}
