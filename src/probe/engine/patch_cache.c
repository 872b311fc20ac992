/* Plans are kept with their file, so a program that runs a thousand times is planned once. */
#include "probe/engine/refusal.h"
#include "probe/engine/state.h"
#include "probe/plan/sites.h"
#include "probe/survey/survey.h"

/* A file's `data` is a list of these. */
struct kept_patch {
    uint64_t choice;
    bool has_hook, uses_block_register;
    struct patch patch;
    struct kept_patch *next;
};

void patch_cache_release(void *context, void *data)
{
    (void)context;
    for (struct kept_patch *kept = data, *next; kept; kept = next) {
        next = kept->next;
        patch_deinit(&kept->patch);
        free(kept);
    }
}

static void make_plan(struct probe_engine *engine, const struct probe_object *object,
                      const struct code_map *map, struct kept_patch *kept)
{
    CLEANUP(plan_deinit) struct plan plan;
    plan_init(&plan, map);
    const uint64_t hook = kept->has_hook ? link_map_hook(map->image) : 0;
    if (kept->has_hook && !(hook && sites_add_notification(&plan, hook)) && !object->is_executable)
        engine_warn(engine, "Libraries that %s loads are not probed: it does not announce them.",
                    object->file->path);
    if (kept->choice)
        engine->client.fill(engine->client.context, object, &plan);
    plan_finish(&plan);
    vector_for_each (action, &plan.actions)
        if (action->kind != ACTION_CALL)
            engine->counter_count = MAX(engine->counter_count, action->counter + 1);
    patch_build(&plan, engine->settings.routines, &kept->patch);
}

static struct kept_patch *keep(struct probe_engine *engine, const struct probe_object *object,
                               uint64_t choice, bool has_hook)
{
    struct code_map *const map = code_map_create(object->file->image);
    struct kept_patch *const kept = memory_zeroed(1, sizeof *kept);
    *kept =
        (struct kept_patch){choice, has_hook, map->uses_block_register, .next = object->file->data};
    if (!kept->uses_block_register)
        make_plan(engine, object, map, kept);
    code_map_destroy(map);
    return object->file->data = kept;
}

struct error *patch_cache_find(struct probe_engine *engine, const struct probe_scene *scene,
                               struct planned_object *planned)
{
    const struct probe_object *const object = &planned->object;
    const uint64_t choice = engine->client.choose(engine->client.context, scene, object);
    const bool has_hook = object->is_loader && engine->client.wants_libraries;
    if (!choice && !has_hook)
        return NULL;
    const struct kept_patch *kept = object->file->data;
    if (!kept)
        TRY(refuse_image(object->file->image));
    while (kept && (kept->choice != choice || kept->has_hook != has_hook))
        kept = kept->next;
    kept = kept ?: keep(engine, object, choice, has_hook);
    if (kept->uses_block_register)
        return error_new("it uses the " BLOCK_REGISTER_NAME " register, which the probes need");
    if (kept->patch.writes.count)
        planned->patch = &kept->patch;
    return NULL;
}
