#include "runtimes/registry.h"

#include "runtimes/hotspot/hotspot.h"
#include "runtimes/python/python.h"
#include "runtimes/v8/v8.h"

static const struct runtime_class *const CLASSES[] = {
    /* CPython */
    &python_runtime,

    /* HotSpot */
    &hotspot_runtime,

    /* V8 */
    &v8_runtime,

    NULL,
};

const struct runtime_class *runtime_find_class(struct image *image)
{
    for (size_t i = 0; CLASSES[i] && image_info(image)->is_native; i++)
        if (CLASSES[i]->claims(image))
            return CLASSES[i];
    return NULL;
}
