#include "probe/heap/allocator_client.h"

#include "base/text.h"
#include "probe/heap/allocator_sites.h"
#include "probe/heap/inlined_calls.h"

struct allocator_object {
    const char *path;
    struct allocator_code code;
    bool is_planned;
    char *refusal;
};

/* The loader, too, is its own loader when it is run as a command. */
static bool is_static(const struct probe_object *object)
{
    return object->is_executable && object->is_loader && !*image_info(object->file->image)->soname;
}

static uint64_t choose(void *context, const struct probe_scene *scene,
                       const struct probe_object *object)
{
    (void)scene;
    struct allocator_client *const client = context;
    struct map_entry *const entry = map_insert(&client->objects, (uintptr_t)object->file);
    if (entry->pointer)
        return ((const struct allocator_object *)entry->pointer)->code.functions.count > 0;
    struct allocator_object *const found = entry->pointer = memory_zeroed(1, sizeof *found);
    found->path = object->file->path;
    /* glibc's loader has a malloc of its own for the start, whose blocks are never freed. */
    if (!object->is_loader || is_static(object) || image_find_export(object->file->image, "malloc"))
        allocators_find(object->file->image, &found->code);
    if (found->code.functions.count)
        client->first = client->first ?: found;
    else if (is_static(object))
        vector_push(&client->warnings,
                    string_format("%s is not profiled: it has no allocator that profkit "
                                  "recognises, or no symbols.",
                                  found->path));
    return found->code.functions.count > 0;
}

/* 0 is for mappings. */
static unsigned number_allocator(struct allocator_client *client,
                                 const struct allocator_function *function, struct image *image)
{
    if (allocator_function_maps(function))
        return 0;
    AUTO_FREE char *name = function->allocator
                               ? string_copy(function->allocator)
                               : string_format("the malloc of %s", image_info(image)->name);
    for (size_t i = 0; i < client->names.count; i++)
        if (text_equal(client->names.items[i], name))
            return (unsigned)i + 1;
    if (client->names.count + 1 == MOST_ALLOCATORS)
        return 0;
    vector_push(&client->names, TAKE(name));
    return (unsigned)client->names.count;
}

static const char *consequence_of_missing(const struct allocator_function *function)
{
    if (allocator_function_maps(function))
        return "Anonymous mappings are missing";
    return allocator_function_only_releases(function) || function->how.resizes
               ? "Freed blocks may be shown as held"
               : "Blocks may be missing";
}

static void warn_of_inlining(struct allocator_client *client, const struct allocator_object *object,
                             const struct code_map *map, bool allocating)
{
    const struct inlined_calls found = inlined_calls_find(map, &object->code, allocating);
    if (!found.first)
        return;
    AUTO_FREE char *name = image_symbol_display_name(map->image, found.first);
    AUTO_FREE char *others = string_format(" and %zu more", found.function_count - 1);
    vector_push(
        &client->warnings,
        string_format("%s, as the compiler has inlined %s in %s%s (in %s). Build the "
                      "allocator without link-time optimisation.",
                      allocating ? "Blocks may be missing" : "Freed blocks may be shown as held",
                      allocating ? "malloc" : "free", name, found.function_count > 1 ? others : "",
                      object->path));
}

static void fill(void *context, const struct probe_object *object, struct plan *plan)
{
    struct allocator_client *const client = context;
    struct allocator_object *const found = map_pointer(&client->objects, (uintptr_t)object->file);
    const size_t count = found->code.functions.count;
    vector_for_each (function, &found->code.functions)
        function->how.allocator = (uint8_t)number_allocator(client, function, object->file->image);
    AUTO_FREE enum probe_outcome *outcomes = memory_zeroed(count, sizeof *outcomes);
    allocator_sites_add(plan, &found->code, outcomes);
    found->is_planned = true;
    for (size_t i = 0; i < count && !found->refusal; i++)
        if (outcomes[i] != PROBE_COMPLETE && found->code.functions.items[i].is_essential)
            found->refusal =
                string_format("%s in %s cannot be probed: %s", found->code.functions.items[i].name,
                              found->path, probe_outcome_text(outcomes[i]));
    if (found->refusal)
        vector_push(&client->warnings,
                    string_format("An allocator's blocks are missing, as %s.", found->refusal));
    for (size_t i = 0; i < count && !found->refusal; i++)
        if (outcomes[i] != PROBE_COMPLETE)
            vector_push(&client->warnings,
                        string_format("%s, as %s in %s cannot be probed: %s.",
                                      consequence_of_missing(&found->code.functions.items[i]),
                                      found->code.functions.items[i].name, found->path,
                                      probe_outcome_text(outcomes[i])));
    warn_of_inlining(client, found, plan->map, true);
    warn_of_inlining(client, found, plan->map, false);
}

/* The engine only warns of a library that it refuses. */
static struct error *explain_unplanned(const struct allocator_client *client)
{
    vector_for_each (warning, &probe_engine_result(client->engine)->warnings)
        if (text_starts_with(*warning, client->first->path))
            return error_new("its allocator %.*s", (int)strlen(*warning) - 1, *warning);
    return error_new("its allocator %s cannot be probed", client->first->path);
}

static struct error *approve_libraries(void *context, const struct probe_object *executable)
{
    const struct allocator_client *const client = context;
    struct error *error = NULL;
    if (!client->first)
        error = error_remedy(
            error_new("it has no allocator that profkit recognises"),
            "profkit looks for malloc and for the functions of jemalloc, tcmalloc and mimalloc. "
            "A static program needs its symbols, or a debug file.");
    else if (!client->first->is_planned)
        error = explain_unplanned(client);
    else if (client->first->refusal)
        error = error_new("%s", client->first->refusal);
    return error_wrap(error, "cannot profile the heap of %s", executable->file->path);
}

static struct error *approve(void *context, const struct probe_object *executable, bool is_complete)
{
    return is_complete || is_static(executable) ? approve_libraries(context, executable) : NULL;
}

struct probe_client allocator_client_hooks(struct allocator_client *client)
{
    return (struct probe_client){client,
                                 .wants_libraries = true,
                                 .choose = choose,
                                 .fill = fill,
                                 .approve = approve,
                                 .approve_libraries = approve_libraries,
                                 .counts_blocks = true};
}

const struct allocator_code *allocator_client_code(const struct allocator_client *client,
                                                   const struct mapped_file *file)
{
    const struct allocator_object *const found = map_pointer(&client->objects, (uintptr_t)file);
    return found && found->code.functions.count ? &found->code : NULL;
}

allocator_set allocator_client_probed(const struct allocator_client *client,
                                      const struct mapped_file *file)
{
    const struct allocator_object *const found = map_pointer(&client->objects, (uintptr_t)file);
    allocator_set set = 0;
    if (found && !found->refusal)
        vector_for_each (function, &found->code.functions)
            if (function->how.allocator)
                set |= UINT64_C(1) << function->how.allocator;
    return set;
}

static void free_texts(struct text_list *list)
{
    vector_for_each (text, list)
        free(*text);
    vector_deinit(list);
}

void allocator_client_deinit(struct allocator_client *client)
{
    map_for_each (entry, &client->objects) {
        struct allocator_object *const object = entry->pointer;
        allocator_code_deinit(&object->code);
        free(object->refusal);
        free(object);
    }
    map_deinit(&client->objects);
    free_texts(&client->names);
    free_texts(&client->warnings);
}
