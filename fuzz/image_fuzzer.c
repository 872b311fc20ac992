/* An ELF file: its headers, symbols, PLT, unwind ranges, DWARF and Go table. */
#include "fuzz.h"
#include "image/source_lines.h"
#include "image/symbols.h"

enum { ADDRESSES = 48 };

static void check_table(struct image_symbols symbols)
{
    for (size_t i = 0; i < symbols.count; i++) {
        REQUIRE(i == 0 || symbols.items[i - 1].address <= symbols.items[i].address);
        fuzz_touch(symbols.items[i].name);
    }
}

static void name_address(struct image *image, uint64_t address)
{
    struct image_symbol symbol;
    if (image_function_at(image, address, &symbol)) {
        REQUIRE(address - symbol.address < symbol.size);
        free(image_symbol_display_name(image, &symbol));
    }
    if (image_variable_at(image, address, &symbol))
        REQUIRE(address - symbol.address < symbol.size);
    const struct source_frame *frames;
    const size_t count = image_source_frames(image, address, &frames);
    for (size_t i = 0; i < count; i++) {
        fuzz_touch(frames[i].name);
        fuzz_touch(frames[i].file);
    }
    size_t size;
    const volatile uint8_t *const bytes = image_bytes_at(image, address, &size);
    if (bytes)
        (void)bytes[size - 1];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct image *image;
    if (!fuzz_succeeded(image_open_bytes(data, size, "/nonexistent/image", &image)))
        return 0;
    const struct image_info *const info = image_info(image);
    REQUIRE(image_is_intact(image) && info->start <= info->end);
    check_table(image_functions(image));
    check_table(image_variables(image));
    check_table(image_thread_variables(image));
    check_table(image_unwind_ranges(image));
    for (uint64_t i = 0; i < ADDRESSES; i++)
        name_address(image, info->text_start + info->text_size * i / ADDRESSES);
    image_release(image);
    return 0;
}
