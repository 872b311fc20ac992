#include "probe/plan/binder.h"

#include "base/hash.h"
#include "base/text.h"
#include "target/memory.h"

struct export_table {
    struct export_list exports;
    struct id_table index; /* 1 + a position, by name */
};

static const struct export_table *table_of(struct binder *binder, struct image *image)
{
    struct map_entry *const entry = map_insert(&binder->tables, (uintptr_t)image);
    if (entry->pointer)
        return entry->pointer;
    struct export_table *const table = entry->pointer = memory_zeroed(1, sizeof *table);
    image_exports(image, &table->exports);
    for (uint32_t i = 0; i < table->exports.count; i++) {
        const char *const name = table->exports.items[i].name;
        id_table_add(&table->index, hash_bytes(name, strlen(name)), i + 1);
    }
    return table;
}

static bool defines(struct binder *binder, const struct probe_object *object,
                    const struct image_import *import, uint64_t hash)
{
    const struct export_table *const table = table_of(binder, object->file->image);
    id_table_for_each (id, &table->index, hash) {
        const struct image_export *const export = &table->exports.items[id - 1];
        if (text_equal(export->name, import->name) &&
            (!*import->version || !*export->version ||
             text_equal(export->version, import->version)))
            return true;
    }
    return false;
}

/* What the slot holds is the truth, unless that is a PLT entry, the vDSO or nothing yet. */
static const struct probe_object *bound_object(const struct probe_scene *scene,
                                               const struct probe_object *from,
                                               const struct image_import *import)
{
    uint64_t address = 0;
    target_read(scene->tid, from->bias + import->slot, &address, sizeof address);
    vector_for_each (object, &scene->objects) {
        const struct image_info *const info = image_info(object->file->image);
        if (object != from && address - object->bias - info->text_start < info->text_size)
            return object;
    }
    return NULL;
}

/* The first objects are global. A later one sees those loaded with it and those that it needs, and
 * the rest only if they were opened as global, which cannot be told from outside. */
static bool is_surely_visible(const struct probe_object *from, const struct probe_object *object)
{
    const struct image_info *const info = image_info(object->file->image);
    return !object->batch || object->batch == from->batch ||
           image_needs_library(from->file->image, *info->soname ? info->soname : info->name);
}

const struct probe_object *binder_resolve(struct binder *binder, const struct probe_scene *scene,
                                          const struct probe_object *from,
                                          const struct image_import *import)
{
    const uint64_t hash = hash_bytes(import->name, strlen(import->name));
    const struct probe_object *found = NULL;
    size_t definitions = 0;
    bool is_sure = false;
    vector_for_each (object, &scene->objects) {
        if (!defines(binder, object, import, hash))
            continue;
        definitions++;
        const bool is_visible = !is_sure && is_surely_visible(from, object);
        found = !found || is_visible ? object : found;
        is_sure |= is_visible;
    }
    const struct probe_object *const bound =
        definitions > 1 ? bound_object(scene, from, import) : NULL;
    return bound && defines(binder, bound, import, hash) ? bound : found;
}

void binder_deinit(struct binder *binder)
{
    map_for_each (entry, &binder->tables) {
        struct export_table *const table = entry->pointer;
        vector_deinit(&table->exports);
        id_table_deinit(&table->index);
        free(table);
    }
    map_deinit(&binder->tables);
}
