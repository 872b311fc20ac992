/* What a directory that a user names stands for: a database, one of its epochs, or one host's part
 * of an epoch. */
#pragma once

#include "store/database.h"

struct database_path {
    char *database;
    struct epoch epoch; /* its name is "" for the whole database */
    char *host;         /* or NULL */
};

/* False if `path` is no directory, or shows no sign of being one of those. */
bool database_path_find(const char *path, struct database_path *out);
void database_path_deinit(struct database_path *path);

/* Whether `path` is the directory of an epoch of `database`, which may be NULL. */
bool database_holds_epoch_at(const char *database, const char *path, struct epoch *out);
