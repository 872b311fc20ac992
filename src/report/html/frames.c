#include "profile/own_code.h"
#include "profile/own_line.h"
#include "profile/scripts.h"
#include "report/html/page.h"

struct builder {
    struct html_frames *out;
    const struct profile *profile;
    struct map files;  /* interned path -> index */
    struct map sites;  /* (the profile's function, whether inlined, line) -> site */
    struct map frames; /* (caller, site) -> frame */
};

static uint32_t intern_file(struct builder *builder, const struct profile_function *function)
{
    if (!*function->file)
        return 0;
    struct map_entry *const entry = map_insert(&builder->files, (uintptr_t)function->file);
    if (!entry->value) {
        entry->value = builder->out->files.count;
        const struct profile_mapping *const image =
            &builder->profile->mappings.items[function->mapping];
        vector_push(&builder->out->files,
                    {function->file, image->path, image->modified, scripts_is_mapping(image)});
    }
    return (uint32_t)entry->value;
}

static uint32_t intern_site(struct builder *builder, const struct profile_location *location,
                            uint32_t index)
{
    const struct profile_line line =
        location->line_count ? location->lines[index] : (struct profile_line){0, location->mapping};
    const bool is_inlined = index + 1 < location->line_count;
    struct map_entry *const entry =
        map_insert(&builder->sites, map_pair(2 * line.function + is_inlined, line.line));
    if (!entry->value) {
        entry->value = builder->out->sites.count;
        vector_push(&builder->out->sites,
                    {function_tree_at(&builder->out->names, location, index),
                     intern_file(builder, &builder->profile->functions.items[line.function]),
                     line.function ? line.line : 0, is_inlined});
    }
    return (uint32_t)entry->value;
}

static uint32_t intern_frame(struct builder *builder, uint32_t caller, uint32_t site)
{
    struct map_entry *const entry = map_insert(&builder->frames, map_pair(caller, site));
    if (!entry->value) {
        entry->value = builder->out->frames.count;
        vector_push(&builder->out->frames, {caller, site});
    }
    return (uint32_t)entry->value;
}

void html_frames_init(struct html_frames *frames, const struct profile *profile)
{
    *frames = (struct html_frames){
        .site_of_location = memory_zeroed(profile->locations.count, sizeof(uint32_t)),
        .frame_of_stack = memory_zeroed(profile->stacks.count, sizeof(uint32_t))};
    function_tree_add(&frames->names, profile, NULL, NULL);
    vector_push(&frames->files, {"", ""});
    vector_resize(&frames->sites, 1);
    vector_resize(&frames->frames, 1);
    struct builder builder = {frames, profile};
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct profile_stack stack = profile->stacks.items[id];
        const struct profile_location *const location = &profile->locations.items[stack.location];
        uint32_t frame = frames->frame_of_stack[stack.caller];
        for (uint32_t index = MAX(location->line_count, 1); index--;)
            frame = intern_frame(&builder, frame, intern_site(&builder, location, index));
        frames->frame_of_stack[id] = frame;
        frames->site_of_location[stack.location] =
            intern_site(&builder, location, own_line_index(profile, location));
    }
    vector_push(&frames->sites,
                {frames->names.nodes.items[frames->names.node_of_stack[0]].function});
    frames->frame_of_stack[0] = intern_frame(&builder, 0, (uint32_t)frames->sites.count - 1);
    map_deinit(&builder.files);
    map_deinit(&builder.sites);
    map_deinit(&builder.frames);
}

void html_frames_deinit(struct html_frames *frames)
{
    function_tree_deinit(&frames->names);
    vector_deinit(&frames->files);
    vector_deinit(&frames->sites);
    vector_deinit(&frames->frames);
    free(frames->site_of_location);
    free(frames->frame_of_stack);
}

static int ownness(const struct named_function *function)
{
    return own_code_has(function) ? 2 - own_code_is_nameless(function) : 0;
}

void html_write_frames(struct json *json, const struct html_frames *frames)
{
    html_write_functions(json, &frames->names);
    json_integers(json, "ownness", 0, frames->names.functions.count,
                  i ? ownness(&frames->names.functions.items[i]) : 0);
    json_open(json, "sites", '{');
    json_integers(json, "fn", 0, frames->sites.count, frames->sites.items[i].function);
    json_integers(json, "file", 0, frames->sites.count, frames->sites.items[i].file);
    json_integers(json, "line", 0, frames->sites.count, frames->sites.items[i].line);
    json_integers(json, "isInlined", 0, frames->sites.count, frames->sites.items[i].is_inlined);
    json_close(json, '}');
    json_open(json, "frames", '{');
    json_integers(json, "back", 0, frames->frames.count, i - frames->frames.items[i].caller);
    json_integers(json, "site", 0, frames->frames.count, frames->frames.items[i].location);
    json_close(json, '}');
}
