#include "collect/calls/bindings.h"

#include "base/hash.h"
#include "collect/calls/calls.h"
#include "probe/plan/binder.h"
#include "profile/call_keys.h"

#define UNKNOWN_OBJECT "[unknown]"

/* What a counter counts. */
struct binding {
    const char *name;
    struct image *from, *to; /* `to` is NULL if nothing defined the symbol when `from` was loaded */
    uint64_t to_bias;
    bool is_data, has_site, is_address_taken;
};

struct object_filter {
    const char *option;
    char *text; /* the patterns point into it */
    struct object_patterns patterns;
};

struct collector {
    const struct binding_request *request;
    struct profile *profile;
    struct symbolizer *symbolizer;
    struct object_filter from, to;
    struct binder binder;
    VECTOR(struct binding) bindings;
    struct id_table binding_index;
    struct map chosen;   /* slot -> counter, for the object of the last `choose` */
    struct map searched; /* the images whose data has been searched for addresses */
    struct probe_census census;
};

static struct object_filter filter_of(const char *option, const char *list)
{
    struct object_filter filter = {option, string_copy(list)};
    for (char *rest = filter.text; rest;) {
        const char *const entry = strsep(&rest, ":");
        if (*entry)
            object_patterns_add(&filter.patterns, entry);
    }
    return filter;
}

static void filter_deinit(struct object_filter *filter)
{
    object_patterns_deinit(&filter->patterns);
    free(filter->text);
}

static bool passes(struct object_filter *filter, const struct probe_object *object)
{
    return !filter->patterns.count ||
           (object && object_patterns_match(&filter->patterns, object->file->image));
}

static uint32_t counter_of(struct collector *collector, struct binding binding)
{
    binding.name = profile_string(collector->profile, binding.name);
    const uint64_t hash = hash_combine(
        hash_combine((uintptr_t)binding.name, (uintptr_t)binding.from), (uintptr_t)binding.to);
    id_table_for_each (id, &collector->binding_index, hash) {
        const struct binding *const known = &collector->bindings.items[id - 1];
        if (known->name == binding.name && known->from == binding.from && known->to == binding.to)
            return id - 1;
    }
    vector_push(&collector->bindings, binding);
    id_table_add(&collector->binding_index, hash, (uint32_t)collector->bindings.count);
    return (uint32_t)collector->bindings.count - 1;
}

static void note_stored_addresses(struct collector *collector, const struct probe_scene *scene,
                                  const struct probe_object *object)
{
    AUTO_FREE struct import_list imports = {0};
    struct map seen = {0};
    image_stored_imports(object->file->image, &imports);
    vector_for_each (import, &imports) {
        if (import->is_data || map_insert(&seen, (uintptr_t)import->name)->value++)
            continue;
        const struct probe_object *const to =
            binder_resolve(&collector->binder, scene, object, import);
        if (!to || !passes(&collector->to, to))
            continue;
        const uint32_t counter =
            counter_of(collector, (struct binding){import->name, object->file->image,
                                                   to->file->image, to->bias});
        collector->bindings.items[counter].is_address_taken = true;
    }
    map_deinit(&seen);
}

/* The loader's few bindings are left out: it is patched before the libraries that they lead to. */
static uint64_t choose(void *context, const struct probe_scene *scene,
                       const struct probe_object *object)
{
    struct collector *const collector = context;
    map_deinit(&collector->chosen);
    passes(&collector->to, object);
    if (!passes(&collector->from, object) || object->is_loader)
        return 0;
    struct import_list imports = {0};
    image_imports(object->file->image, &imports);
    uint64_t choice = 0;
    vector_for_each (import, &imports) {
        const struct probe_object *const to =
            binder_resolve(&collector->binder, scene, object, import);
        if (!passes(&collector->to, to) || import->slot == MAP_NO_KEY)
            continue;
        const uint32_t counter =
            counter_of(collector, (struct binding){import->name, object->file->image,
                                                   to ? to->file->image : NULL, to ? to->bias : 0});
        collector->bindings.items[counter].is_data = import->is_data;
        collector->bindings.items[counter].is_address_taken |= import->has_address_in_plt;
        map_insert(&collector->chosen, import->slot)->value = counter;
        choice = hash_combine(hash_combine(choice, import->slot), counter) | 1;
    }
    vector_deinit(&imports);
    if (!map_insert(&collector->searched, (uintptr_t)object->file->image)->value++)
        note_stored_addresses(collector, scene, object);
    return choice;
}

static void fill(void *context, const struct probe_object *object, struct plan *plan)
{
    (void)object;
    struct collector *const collector = context;
    const size_t before = plan->actions.count;
    vector_for_each (transfer, &plan->map->transfers) {
        const uint64_t slot = code_map_slot_of(plan->map, transfer);
        const struct map_entry *const chosen =
            slot && slot != MAP_NO_KEY ? map_find(&collector->chosen, slot) : NULL;
        /* Start-up code loads weak symbols that nothing defines, to test them. */
        if (!chosen ||
            (!collector->bindings.items[chosen->value].to &&
             (transfer->flow == FLOW_CALL_COMPUTED || transfer->flow == FLOW_JUMP_COMPUTED)))
            continue;
        const enum probe_outcome outcome =
            chosen->value < probe_counter_limit(&collector->request->probes)
                ? sites_add_binding(plan, transfer, collector->bindings.items[chosen->value].name,
                                    (uint32_t)chosen->value)
                : PROBE_TOO_MANY;
        collector->census.outcomes[outcome]++;
        collector->bindings.items[chosen->value].has_site = true;
    }
    /* A slot with no site is reached in some other way, as in the large code model. */
    map_for_each (chosen, &collector->chosen) {
        struct binding *const binding = &collector->bindings.items[chosen->value];
        binding->is_address_taken |=
            !binding->has_site || map_find(&plan->map->loaded_slots, chosen->key);
    }
    if (plan->actions.count > before)
        sites_add_recoveries(plan);
}

static struct error *check_filter(const struct object_filter *filter)
{
    vector_for_each (pattern, &filter->patterns)
        if (pattern->has_matched)
            return NULL;
    if (!filter->patterns.count)
        return NULL;
    return error_remedy(error_new("%s '%s' matches no object that the program has loaded",
                                  filter->option, filter->patterns.items[0].text),
                        "Name objects as 'ldd' or /proc/PID/maps does.");
}

static struct error *approve(void *context, const struct probe_object *executable, bool is_complete)
{
    const struct collector *const collector = context;
    const struct image_info *const info = image_info(executable->file->image);
    if (!*info->interpreter && !*info->soname)
        return error_remedy(
            error_new("%s is statically linked, so it makes no calls between shared objects",
                      info->path),
            "'profkit dappprof' times its functions.");
    return is_complete ? check_filter(&collector->from) ?: check_filter(&collector->to) : NULL;
}

static void notice_unmatched(void *context)
{
    const struct collector *const collector = context;
    object_patterns_notice_unmatched(&collector->from.patterns, collector->from.option);
    object_patterns_notice_unmatched(&collector->to.patterns, collector->to.option);
}

/* A binding has the name that its caller asked for, whatever code answers to it. */
static struct counter_name name_counter(void *context, uint32_t counter)
{
    const struct collector *const collector = context;
    const struct binding *const binding = &collector->bindings.items[counter];
    struct profile *const profile = collector->profile;
    uint32_t mapping = 0;
    if (binding->to) {
        const uint32_t code =
            symbolizer_image(collector->symbolizer, binding->to, binding->to_bias);
        const uint32_t base = symbolizer_locate(collector->symbolizer, code, 0, ADDRESS_SAMPLED);
        mapping = profile->locations.items[base].mapping;
    }
    AUTO_FREE char *shown = demangle(binding->name);
    const struct profile_line line = {profile_intern_function(
        profile, &(struct profile_function){shown, binding->name, .mapping = mapping})};
    const uint32_t location = profile_add_location(profile, mapping, 0);
    profile_set_lines(profile, location, &line, 1);
    return (struct counter_name){location, object_name(binding->from),
                                 binding->to ? object_name(binding->to) : UNKNOWN_OBJECT};
}

static void warn_of_unmatched(struct profile *profile, const struct object_filter *filter)
{
    vector_for_each (pattern, &filter->patterns)
        if (!pattern->has_matched)
            profile_warn(profile, "%s '%s' matches no object that the program has loaded.",
                         filter->option, pattern->text);
}

static void name_taken_addresses(const struct collector *collector)
{
    struct map named = {0};
    vector_for_each (binding, &collector->bindings) {
        if (!binding->is_address_taken || binding->is_data || !binding->to ||
            map_insert(&named, (uintptr_t)binding->name)->value++)
            continue;
        AUTO_FREE char *shown = demangle(binding->name);
        profile_add_property(collector->profile, PROPERTY_PROBES_ADDRESS_TAKEN, "%s", shown);
    }
    map_deinit(&named);
}

static struct error *run(struct collector *collector, struct probe_engine *engine)
{
    TRY(probe_engine_run(engine));
    const struct probe_result *const result = probe_engine_result(engine);
    if (!result->warnings.count)
        TRY(check_filter(&collector->from) ?: check_filter(&collector->to));
    const struct calls_writer writer = {collector->profile, &collector->request->probes, true,
                                        collector, name_counter};
    calls_write(&writer, result, &collector->census);
    name_taken_addresses(collector);
    warn_of_unmatched(collector->profile, &collector->from);
    warn_of_unmatched(collector->profile, &collector->to);
    return NULL;
}

struct error *collect_bindings(const struct binding_request *request, struct profile *profile)
{
    struct collector collector = {request, profile};
    TRY(symbolizer_create(profile, &(struct symbolizer_options){.skip_lines = true},
                          &collector.symbolizer));
    collector.from = filter_of("-f", request->from);
    collector.to = filter_of("-t", request->to);
    const struct probe_client client = {&collector,      true, true, choose, fill, approve,
                                        notice_unmatched};
    struct probe_engine *const engine = probe_engine_create(&request->probes, &client);
    struct error *const error = run(&collector, engine);
    symbolizer_destroy(collector.symbolizer);
    probe_engine_destroy(engine);
    filter_deinit(&collector.from);
    filter_deinit(&collector.to);
    binder_deinit(&collector.binder);
    vector_deinit(&collector.bindings);
    id_table_deinit(&collector.binding_index);
    map_deinit(&collector.chosen);
    map_deinit(&collector.searched);
    return error;
}
