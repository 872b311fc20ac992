/* Which samples a selection takes. */
#pragma once

#include "profile/profile.h"
#include "store/selection.h"

struct image_pattern {
    char *name;           /* a path, a base name, or a library's name without ".so" */
    const char *build_id; /* the start of one, or NULL */
    char *real_path;      /* if `name` is a file here; else NULL */
};

struct selection_matcher {
    const struct store_selection *selection;
    VECTOR(struct image_pattern) images;
};

void selection_matcher_init(struct selection_matcher *matcher,
                            const struct store_selection *selection);
void selection_matcher_deinit(struct selection_matcher *matcher);
bool selection_matcher_takes_image(const struct selection_matcher *matcher,
                                   const struct profile_mapping *image);
bool selection_matcher_takes_labels(const struct selection_matcher *matcher,
                                    const struct profile_label *labels, size_t count);
