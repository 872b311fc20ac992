/* Which samples a selection takes. */
#pragma once

#include "store/load.h"

struct image_pattern {
    char *name;           /* a path, a base name, or a library's name without ".so" */
    const char *build_id; /* the start of one, or NULL */
    char *real_path;      /* if `name` is a file here; else NULL */
};

struct filter {
    const struct store_selection *selection;
    VECTOR(struct image_pattern) images;
};

void filter_init(struct filter *filter, const struct store_selection *selection);
void filter_deinit(struct filter *filter);
bool filter_takes_image(const struct filter *filter, const struct profile_mapping *image);
bool filter_takes_labels(const struct filter *filter, const struct profile_label *labels,
                         size_t count);
