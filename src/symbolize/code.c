#include "symbolize/code.h"

#include "image/source_lines.h"
#include "image/symbols.h"

struct image_naming {
    struct naming *shared;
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
    struct profile *const profile = naming->shared->profile;
    AUTO_FREE char *made =
        symbol->name ? NULL : image_symbol_display_name(naming->code->original, symbol);
    const char *const linked = profile_string(profile, symbol->name ?: made);
    struct map_entry *const display = map_insert(&naming->display_names, (uintptr_t)linked);
    if (!display->pointer) {
        made = made ?: image_symbol_display_name(naming->code->original, symbol);
        display->pointer = (void *)profile_string(profile, made);
    }
    const struct profile_function function = {display->pointer,      linked,
                                              frame->file,           frame->start_line,
                                              naming->code->mapping, symbol->address};
    vector_push(&naming->lines, {profile_intern_function(profile, &function), frame->line});
}

static void name_address(struct image_naming *naming, const struct pending_address *pending)
{
    struct image *const image = naming->code->image;
    const struct source_frame *frames = NULL;
    const size_t count =
        naming->shared->skip_lines ? 0 : image_source_frames(image, pending->address, &frames);
    const struct source_frame outermost = count ? frames[count - 1] : (struct source_frame){0};
    struct image_symbol symbol = {0};
    if (!image_function_at(image, pending->address, &symbol) && !outermost.name)
        return;
    symbol.name = symbol.name ?: outermost.name;
    naming->lines.count = 0;
    pthread_mutex_lock(&naming->shared->lock);
    for (size_t i = 0; i + 1 < count; i++)
        add_line(naming, &(struct image_symbol){.name = frames[i].name ?: "[inlined]"}, &frames[i]);
    add_line(naming, &symbol, &outermost);
    profile_set_lines(naming->shared->profile, pending->location, naming->lines.items,
                      naming->lines.count);
    pthread_mutex_unlock(&naming->shared->lock);
}

void code_name_in_image(struct naming *shared, struct code *code)
{
    struct image_naming naming = {shared, code};
    if (!shared->skip_lines) {
        vector_for_each (pending, &code->pending)
            pending->order = image_source_unit(code->image, pending->address);
        vector_sort_by_address(&code->pending);
    }
    vector_for_each (pending, &code->pending)
        name_address(&naming, pending);
    map_deinit(&naming.display_names);
    vector_deinit(&naming.lines);
    if (!code->problem && !image_is_intact(code->image))
        code->problem = string_copy("the file was overwritten during the run");
    image_source_trim(code->image);
    if (shared->trims_images)
        image_trim(code->image);
}

void code_end_time_slice(struct code *code)
{
    for (size_t kind = 0; kind < COUNT_OF(code->in_slice); kind++)
        map_deinit(&code->in_slice[kind]);
}
