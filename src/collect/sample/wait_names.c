#include "collect/sample/wait_names.h"

#include "image/fields.h"
#include "image/symbols.h"
#include "profile/wait_keys.h"

#include <inttypes.h>

enum {
    LARGEST_PLAIN_VARIABLE = 56, /* an rwlock; a larger one has fields */
    MUTEX_SIZE = 40,
    /* Types are dear to read in a program with more code, which is worth it only for a lock. */
    LARGE_TEXT = 8 << 20,
};

/* Whether the variable is the object itself, as far as its size tells. */
static bool is_plain(const struct wait_object *object, const struct image_symbol *variable)
{
    return variable->size <= (text_equal(object->kind, WAIT_MUTEX) ? MUTEX_SIZE
                              : object->futex.has_owner || text_equal(object->kind, WAIT_CONDITION)
                                  ? LARGEST_PLAIN_VARIABLE
                                  : sizeof(uint64_t));
}

/* `indexes` has a field index for each image. */
static char *name_futex(const struct wait_object *object, struct map *indexes)
{
    const struct futex_object *const futex = &object->futex;
    const uint64_t address = futex->lock.address - futex->bias;
    struct image_symbol variable;
    if (text_equal(object->kind, WAIT_THREAD))
        return string_copy("(unknown)");
    if (!futex->image || !image_variable_at(futex->image, address, &variable))
        return string_format("0x%" PRIx64, futex->lock.address);
    AUTO_FREE char *name = image_symbol_display_name(futex->image, &variable);
    const uint64_t offset = address - variable.address;
    if (is_plain(object, &variable))
        return TAKE(name);
    /* The C library's own locks are told apart by their variables. */
    if (!text_starts_with(image_info(futex->image)->soname, "libc.so") &&
        (wait_kind_is_lock(object->kind) || image_info(futex->image)->text_size < LARGE_TEXT)) {
        struct map_entry *const index = map_insert(indexes, (uintptr_t)futex->image);
        index->pointer = index->pointer ?: field_index_create(futex->image);
        AUTO_FREE char *path = field_index_path(
            index->pointer, &(struct field_query){variable.address, false, offset});
        if (*path)
            return string_format("%s%s", name, path);
    }
    return offset && (variable.size > LARGEST_PLAIN_VARIABLE || futex->has_owner)
               ? string_format("%s+0x%" PRIx64, name, offset)
               : TAKE(name);
}

static char *name_task(const struct wait_object *object, const struct map *task_names)
{
    const char *const name = map_pointer(task_names, (uint32_t)object->task.tid);
    if (!object->task.tid)
        return string_copy(object->is_any_child ? "(any)" : "(unknown)");
    return string_format("%s%s(%d)", name ?: "", name ? " " : "", object->task.tid);
}

static char *name_descriptor(const struct wait_object *object)
{
    const char *const link = object->descriptor.link;
    const bool is_pipe = text_equal(object->kind, WAIT_PIPE);
    const bool has_inode = *link != '/' && (is_pipe || text_equal(object->kind, WAIT_SOCKET));
    const char *const start = has_inode ? strchr(link, '[') + 1 : link;
    return string_format("%.*s%s", (int)(has_inode ? strcspn(start, "]") : strlen(start)), start,
                         !is_pipe                        ? ""
                         : object->descriptor.is_writing ? " (full)"
                                                         : " (empty)");
}

void wait_names_assign(struct wait_objects *objects, struct symbolizer *symbolizer,
                       const struct map *task_names)
{
    CLEANUP(map_deinit) struct map indexes = {0};
    for (size_t index = 1; index < objects->list.count; index++) {
        struct wait_object *const object = &objects->list.items[index];
        if (object->name)
            continue;
        futex_kinds_sort(objects, symbolizer, object);
        AUTO_FREE char *name = object->class == OBJECT_TASK         ? name_task(object, task_names)
                               : object->class == OBJECT_DESCRIPTOR ? name_descriptor(object)
                                                                    : name_futex(object, &indexes);
        object->name = string_pool_intern(&objects->names, name);
    }
    map_for_each (index, &indexes)
        field_index_destroy(index->pointer);
}
