/* Which object a dynamic binding leads to, even before the loader has bound it. */
#pragma once

#include "image/dynamic.h"
#include "probe/engine/engine.h"

/* The exports of each image, indexed on first use. All zeroes is an empty one. */
struct binder {
    struct map tables; /* by image */
};

/* NULL if no loaded object defines the symbol. */
const struct probe_object *binder_resolve(struct binder *binder, const struct probe_scene *scene,
                                          const struct probe_object *from,
                                          const struct image_import *import);
void binder_deinit(struct binder *binder);
