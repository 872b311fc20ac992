#include "symbolize/code.h"

#include "image/source.h"
#include "image/symbols.h"

struct image_naming {
    struct profile *profile;
    const struct code *code;
    struct map display_names; /* interned linked name -> interned name to show */
    VECTOR(struct profile_line) lines;
};

void code_name_location(struct profile *profile, uint32_t location, const char *name,
                        uint64_t start)
{
    AUTO_FREE char *display = demangle(name);
    const struct profile_function function = {
        display, name, .mapping = profile->locations.items[location].mapping, .start = start};
    const struct profile_line line = {profile_intern_function(profile, &function), 0};
    profile_set_lines(profile, location, &line, 1);
}

static void add_line(struct image_naming *naming, const struct image_symbol *symbol,
                     const struct source_frame *frame)
{
    AUTO_FREE char *made =
        symbol->name ? NULL : image_symbol_display_name(naming->code->original, symbol);
    const char *const linked = profile_string(naming->profile, symbol->name ?: made);
    struct map_entry *const display = map_insert(&naming->display_names, (uintptr_t)linked);
    if (!display->pointer) {
        made = made ?: image_symbol_display_name(naming->code->original, symbol);
        display->pointer = (void *)profile_string(naming->profile, made);
    }
    const struct profile_function function = {display->pointer,      linked,
                                              frame->file,           frame->start_line,
                                              naming->code->mapping, symbol->address};
    vector_push(&naming->lines, {profile_intern_function(naming->profile, &function), frame->line});
}

static void name_address(struct image_naming *naming, const struct pending_address *pending,
                         bool skip_lines)
{
    struct image *const image = naming->code->image;
    const struct source_frame *frames = NULL;
    const size_t count = skip_lines ? 0 : image_source_frames(image, pending->address, &frames);
    const struct source_frame outermost = count ? frames[count - 1] : (struct source_frame){0};
    struct image_symbol symbol = {0};
    if (!image_function_at(image, pending->address, &symbol) && !outermost.name)
        return;
    symbol.name = symbol.name ?: outermost.name;
    naming->lines.count = 0;
    for (size_t i = 0; i + 1 < count; i++)
        add_line(naming, &(struct image_symbol){.name = frames[i].name ?: "[inlined]"}, &frames[i]);
    add_line(naming, &symbol, &outermost);
    profile_set_lines(naming->profile, pending->location, naming->lines.items, naming->lines.count);
}

void code_name_in_image(struct profile *profile, struct code *code, bool skip_lines)
{
    struct image_naming naming = {profile, code};
    if (!skip_lines) {
        vector_for_each (pending, &code->pending)
            pending->order = image_source_unit(code->image, pending->address);
        vector_sort_by_address(&code->pending);
    }
    vector_for_each (pending, &code->pending)
        name_address(&naming, pending, skip_lines);
    image_source_trim(code->image);
    map_deinit(&naming.display_names);
    vector_deinit(&naming.lines);
    if (!code->problem && !image_is_intact(code->image))
        code->problem = string_copy("the file was overwritten during the run");
}

void code_name_in_jit(struct profile *profile, struct code *code)
{
    struct jit_map map = {0};
    struct error *const error = jit_map_read(&map, code->directory, &code->process);
    free(code->problem);
    code->problem = error ? string_copy(error->message) : NULL;
    error_destroy(error);
    struct profile_mapping *const mapping = &profile->mappings.items[code->mapping];
    vector_for_each (pending, &code->pending) {
        struct image_symbol symbol = {pending->address, 1};
        if (jit_map_find(&map, pending->address, &symbol))
            code_name_location(profile, pending->location, symbol.name, symbol.address);
        const uint64_t end = MAX(symbol.address + symbol.size, pending->address + 2);
        mapping->start = mapping->limit ? MIN(mapping->start, symbol.address) : symbol.address;
        mapping->limit = MAX(mapping->limit, end);
    }
    mapping->text_start = mapping->start;
    mapping->text_size = mapping->limit - mapping->start;
    jit_map_deinit(&map);
}
