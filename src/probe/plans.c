/* Plans are kept with their file, so a program that runs a thousand times is planned once. */
#include "probe/engine_state.h"
#include "probe/refusal.h"
#include "probe/runtime/block.h"
#include "probe/sites.h"

_Static_assert(PROBE_COUNTER_LIMIT == RECORD_LIMIT, "every counter has a record");

struct kept_plan {
    uint64_t choice;
    bool has_hook;
    struct patch patch;
    struct kept_plan *next;
};

struct file_plans {
    struct code_map *map;
    struct kept_plan *first;
};

void plans_release(void *context, void *data)
{
    (void)context;
    struct file_plans *const plans = data;
    for (struct kept_plan *kept; (kept = plans->first); free(kept)) {
        plans->first = kept->next;
        patch_deinit(&kept->patch);
    }
    code_map_destroy(plans->map);
    free(plans);
}

static struct error *open_plans(struct mapped_file *file, struct file_plans **out)
{
    if (!file->data) {
        TRY(refuse_image(file->image));
        struct file_plans *const plans = file->data = memory_zeroed(1, sizeof *plans);
        plans->map = code_map_create(file->image);
    }
    *out = file->data;
    return (*out)->map->uses_gs ? error_new("it uses the GS register, which the probes need")
                                : NULL;
}

static void make_plan(struct probe_engine *engine, const struct probe_object *object,
                      const struct code_map *map, struct kept_plan *kept)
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
        engine->counter_count = MAX(engine->counter_count, action->counter + 1);
    patch_build(&plan, &kept->patch);
}

struct error *plans_find(struct probe_engine *engine, const struct probe_scene *scene,
                         struct planned_object *planned)
{
    const struct probe_object *const object = &planned->object;
    const uint64_t choice = engine->client.choose(engine->client.context, scene, object);
    const bool has_hook = object->is_loader && engine->client.wants_libraries;
    if (!choice && !has_hook)
        return NULL;
    struct file_plans *plans = NULL;
    TRY(open_plans(object->file, &plans));
    struct kept_plan *kept = plans->first;
    while (kept && (kept->choice != choice || kept->has_hook != has_hook))
        kept = kept->next;
    if (!kept) {
        kept = memory_zeroed(1, sizeof *kept);
        *kept = (struct kept_plan){choice, has_hook, .next = plans->first};
        plans->first = kept;
        make_plan(engine, object, plans->map, kept);
    }
    if (kept->patch.writes.count)
        planned->patch = &kept->patch;
    return NULL;
}
