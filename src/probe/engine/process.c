/* Keeps the probes of one process in step with the objects that it has loaded. */
#include "probe/engine/refusal.h"
#include "probe/engine/state.h"
#include "probe/runtime/runtime.h"

#include <errno.h>

/* The counters go this far below the libraries, to have room to grow and to be out of the way. */
static const uint64_t COUNTERS_DISTANCE = UINT64_C(384) << 30;

struct probed_process *process_create(void)
{
    struct probed_process *const process = memory_zeroed(1, sizeof *process);
    process->users = 1;
    return process;
}

struct probed_process *process_copy(const struct probed_process *parent)
{
    struct probed_process *const child = process_create();
    address_space_copy(&child->space, &parent->space);
    vector_for_each (known, &parent->objects)
        vector_push(&child->objects, *known);
    vector_for_each (region, &parent->regions)
        vector_push(&child->regions, *region);
    if ((child->counters = parent->counters))
        child->counters->users++;
    /* The fork may have come before the mapping last grew. */
    child->mapped_blocks = child->counters ? child->counters->first_mapped : 0;
    child->watcher = parent->watcher;
    child->detour = parent->detour;
    child->notified_at = parent->notified_at;
    child->batches = parent->batches;
    child->is_settled = parent->is_settled;
    child->is_partly_probed = parent->is_partly_probed;
    child->is_harvested = parent->is_harvested;
    child->is_retired = parent->is_retired;
    return child;
}

void process_release(struct probed_process *process)
{
    if (!process || --process->users)
        return;
    if (process->watched)
        process->watcher->ended(process->watcher->context, process->watched);
    counters_release(process->counters);
    address_space_deinit(&process->space);
    vector_deinit(&process->objects);
    vector_deinit(&process->regions);
    free(process);
}

/* A file that is renamed or touched while it is loaded comes back as another mapped_file. */
static bool is_at(const struct probe_object *object, const struct module *module)
{
    return module->file && object->file->inode == module->file->inode &&
           object->file->device == module->file->device && object->bias == module->bias;
}

static const struct known_object *find_known(const struct probed_process *process,
                                             const struct probe_object *object)
{
    vector_for_each (known, &process->objects)
        if (is_at(&known->object, &(struct module){.bias = object->bias, .file = object->file}))
            return known;
    return NULL;
}

static void add_to_scene(const struct probed_process *process, struct program_objects program,
                         const struct module *module, struct probe_scene *scene)
{
    vector_for_each (object, &scene->objects)
        if (is_at(object, module))
            return;
    struct probe_object object = {module->file, module->bias, .batch = process->batches};
    object.is_executable = is_at(&object, program.executable);
    object.is_loader = is_at(&object, program.loader);
    const struct known_object *const known = find_known(process, &object);
    vector_push(&scene->objects, known ? known->object : object);
}

static void add_libraries(struct probe_engine *engine, const struct probed_process *process,
                          struct program_objects program, const struct address_list *biases,
                          struct probe_scene *scene)
{
    vector_for_each (module, &process->space.modules)
        if (module->file && !module->file->image)
            engine_warn(engine, "%s is not probed: %s.", module->file->path, module->file->failure);
    vector_for_each (bias, biases)
        vector_for_each (module, &process->space.modules)
            if (module->bias == *bias && module->file && module->file->image &&
                module->file != engine->files.vdso)
                add_to_scene(process, program, module, scene);
}

/* Returns false while the loader is in the middle of a change. */
static bool read_scene(struct probe_engine *engine, const struct probed_process *process,
                       struct program_objects program, enum process_moment moment,
                       struct probe_scene *scene)
{
    struct address_list biases = {0};
    const bool is_at_rest = moment == MOMENT_EXEC || !engine->client.wants_libraries ||
                            link_map_read(scene->tid, program, &biases);
    add_to_scene(process, program, program.executable, scene);
    if (biases.count)
        add_libraries(engine, process, program, &biases, scene);
    add_to_scene(process, program, program.loader, scene);
    vector_deinit(&biases);
    return is_at_rest || moment == MOMENT_ATTACH;
}

/* A library's failure becomes a warning. */
static struct error *excuse(struct probe_engine *engine, const struct probe_object *object,
                            struct error *error)
{
    if (!error || object->is_executable)
        return error;
    engine_warn(engine, "%s is not probed: %s.", object->file->path, error->message);
    error_destroy(error);
    return NULL;
}

static struct error *plan_new_objects(struct probe_engine *engine,
                                      const struct probed_process *process,
                                      const struct probe_scene *scene, bool only_loader,
                                      struct process_work *work)
{
    vector_for_each (object, &scene->objects) {
        struct planned_object planned = {*object};
        if (find_known(process, object) || (only_loader && !object->is_loader))
            continue;
        TRY(excuse(engine, object, patch_cache_find(engine, scene, &planned)));
        vector_push(&work->objects, planned);
        work->has_probes |= planned.patch != NULL;
    }
    return NULL;
}

struct error *process_survey(struct probe_engine *engine, struct probed_process *process, pid_t tid,
                             enum process_moment moment, struct process_work *out)
{
    if (!address_space_load(&process->space, &engine->files, tid))
        return error_new("its memory map cannot be read");
    const struct program_objects program = link_map_program(tid, &process->space);
    if (!program.executable)
        return error_new("it is not a readable 64-bit ELF program");
    const struct mapped_file *const executable = program.executable->file;
    if (moment != MOMENT_LOADED && !executable->data) {
        TRY(refuse_image(executable->image));
        const char *const caveat = probe_caveat(executable->image);
        if (caveat)
            engine_warn(engine, "%s %s.", executable->path, caveat);
    }
    struct probe_scene scene = {tid};
    struct error *error = NULL;
    if (read_scene(engine, process, program, moment, &scene)) {
        const bool only_loader = moment == MOMENT_EXEC && engine->client.waits_for_libraries;
        error = plan_new_objects(engine, process, &scene, only_loader, out);
        out->has_libraries =
            moment != MOMENT_EXEC || !engine->client.wants_libraries || !program.loader;
    }
    out->executable = scene.objects.items[0];
    vector_deinit(&scene.objects);
    return error;
}

struct error *process_share_counters(struct probe_engine *engine, struct probed_process *process,
                                     struct injector *injector, const struct memory_layout *layout)
{
    const struct address_span old = layout->counters;
    uint64_t libraries = 0;
    vector_for_each (module, &process->space.modules)
        if (module->file && module->start < INT64_MAX)
            libraries = module->start;
    injector->detour = injector_find_slack(&process->space);
    TRY(counters_create(injector, &engine->settings,
                        old.start ?: libraries - MIN(libraries, COUNTERS_DISTANCE),
                        old.end - old.start, &process->counters));
    process->mapped_blocks = process->counters->first_mapped;
    const struct process_watcher *const watcher = process->watcher = &engine->options.processes;
    return watcher->begun
               ? watcher->begun(watcher->context, injector, process->counters, &process->watched)
               : NULL;
}

static const struct module *module_at_code_of(const struct probed_process *process,
                                              const struct probe_object *object)
{
    return address_space_find(&process->space,
                              object->bias + image_info(object->file->image)->text_start);
}

static struct error *end_break(struct probe_engine *engine, struct held_process *held,
                               const struct probe_object *object)
{
    TRY(held_process_end_break(held));
    address_space_load(&held->process->space, &engine->files, held->injector.thread->tid);
    const struct module *const module = module_at_code_of(held->process, object);
    return module && is_at(object, module) ? NULL : error_new("it has been unloaded");
}

/* No thread can reach the stubs yet, so those of a large object are written during a break. */
static struct error *patch_object(struct probe_engine *engine, struct held_process *held,
                                  const struct region *region, const struct planned_object *planned)
{
    const bool has_break = held->may_have_breaks && held_process_needs_break(region);
    if (has_break) {
        held->process->is_partly_probed = true;
        held_process_begin_break(held);
    }
    CLEANUP(patch_deinit) struct patch patch;
    patch_place(planned->patch, planned->object.bias, region_stubs(region), &patch);
    struct error *const unfilled = region_fill(&held->injector, region, &patch);
    struct error *const unheld = has_break ? end_break(engine, held, &planned->object) : NULL;
    if (unheld)
        error_destroy(unfilled);
    TRY(unheld ?: unfilled);
    positions_divert(&held->injector, &held->positions, &patch.diversions);
    return writes_apply(&held->injector, &patch.writes)
               ? NULL
               : error_errno(errno, "cannot write to its code");
}

static struct error *install_object(struct probe_engine *engine, struct held_process *held,
                                    const struct planned_object *planned, size_t *index)
{
    struct probed_process *const process = held->process;
    const struct probe_object *const object = &planned->object;
    const struct image_info *const info = image_info(object->file->image);
    const struct address_span *const text =
        memory_layout_find(&held->layout, object->bias + info->text_start);
    if (!text || text->is_shared)
        return error_new(text ? "its code is in shared memory" : "it has been unloaded");
    const struct address_span near = {object->bias + info->start, object->bias + info->end};
    TRY(regions_take(&held->injector, &held->layout, &process->regions, near,
                     region_size_for(planned->patch), index));
    const struct region *const region = &process->regions.items[*index];
    if (!process->detour)
        held->injector.detour = process->detour = region_detour(region);
    if (object->is_loader)
        process->notified_at = region_stubs(region) + runtime_offset(runtime_notified);
    return patch_object(engine, held, region, planned);
}

/* Other code in an object's place may be a copy of it, as on huge pages, so its stubs stay. */
static void forget_unloaded(struct probed_process *process, const struct injector *injector)
{
    size_t kept = 0;
    vector_for_each (known, &process->objects) {
        const struct module *const module = module_at_code_of(process, &known->object);
        if (module && is_at(&known->object, module))
            process->objects.items[kept++] = *known;
        else if (!module && known->region != NO_REGION)
            region_retire(injector, &process->regions.items[known->region]);
    }
    process->objects.count = kept;
}

static bool is_unpatched(const struct injector *injector, const struct known_object *known)
{
    const struct patch_write *const write = known->patch->writes.items;
    uint8_t now[LONGEST_PATCH];
    return injector_read(injector, known->object.bias + write->address, now, write->size) &&
           memcmp(now, write->before, write->size) == 0;
}

void process_forget_reloaded(struct held_process *held)
{
    struct probed_process *const process = held->process;
    size_t kept = 0;
    vector_for_each (known, &process->objects) {
        if (known->region != NO_REGION && is_unpatched(&held->injector, known))
            region_retire(&held->injector, &process->regions.items[known->region]);
        else
            process->objects.items[kept++] = *known;
    }
    process->objects.count = kept;
}

struct error *process_install(struct probe_engine *engine, struct held_process *held,
                              const struct process_work *work)
{
    struct probed_process *const process = held->process;
    forget_unloaded(process, &held->injector);
    held->injector.detour = process->detour ?: held->injector.detour;
    if (process->watched)
        process->watcher->surveyed(process->watcher->context, process->watched, &held->injector,
                                   &process->space);
    vector_for_each (planned, &work->objects) {
        size_t region = NO_REGION;
        struct error *const error =
            planned->patch ? install_object(engine, held, planned, &region) : NULL;
        /* Only now, or a child that was born in a break would take it for patched. */
        vector_push(&process->objects, {planned->object, region, planned->patch});
        TRY(held->injector.thread ? excuse(engine, &planned->object, error) : error);
    }
    vector_for_each (planned, &work->objects)
        if (!planned->object.is_executable && !planned->object.is_loader)
            process->batches = planned->object.batch + 1;
    return NULL;
}

const struct known_object *process_object_with_stub(const struct probed_process *process,
                                                    uint64_t pc)
{
    vector_for_each (known, &process->objects) {
        if (known->region == NO_REGION)
            continue;
        const struct region *const region = &process->regions.items[known->region];
        if (pc - region->address < region->size)
            return known;
    }
    return NULL;
}

uint64_t process_origin_of(const struct probed_process *process, const struct known_object *known,
                           uint64_t pc)
{
    const uint64_t offset = pc - region_stubs(&process->regions.items[known->region]);
    return diversion_find(&known->patch->origins, known->patch->stubs.address + offset);
}
