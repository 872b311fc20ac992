/* Which Debian package installed a file. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

struct package_list {
    const char *name; /* of dpkg's list of a package's files */
    size_t likeness;  /* to the path being sought */
};

/* All zeroes is a finder that has read nothing yet. */
struct package_finder {
    VECTOR(struct package_list) lists;
    struct arena names;
};

/* The caller frees the name. NULL if no package is found soon. */
char *package_owning(struct package_finder *finder, const char *path);
void package_finder_deinit(struct package_finder *finder);
