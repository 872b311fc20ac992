#include "store/database_path.h"

#include "base/text.h"

#include <sys/stat.h>

static bool is_database(const char *path)
{
    AUTO_FREE struct epoch_list epochs = {0};
    error_destroy(database_list_epochs(path, &epochs));
    AUTO_FREE char *lock = string_format("%s/" DATABASE_LOCK, path);
    struct stat status;
    return epochs.count || stat(lock, &status) == 0;
}

/* Cuts the last part off an absolute path, and returns it. The root is left as "". */
static const char *cut_last(char *path)
{
    char *const slash = strrchr(path, '/');
    if (!slash)
        return "";
    *slash = '\0';
    return slash + 1;
}

bool database_path_find(const char *path, struct database_path *out)
{
    *out = (struct database_path){0};
    if (is_database(path)) {
        out->database = string_copy(path);
        return true;
    }
    struct stat status;
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real || stat(real, &status) != 0 || !S_ISDIR(status.st_mode))
        return false;
    const char *const last = cut_last(real);
    struct epoch epoch;
    const bool is_epoch = epoch_parse(last, &epoch);
    if (!is_epoch && !epoch_parse(cut_last(real), &epoch))
        return false;
    *out = (struct database_path){string_copy(*real ? real : "/"), epoch,
                                  is_epoch ? NULL : string_copy(last)};
    return true;
}

void database_path_deinit(struct database_path *path)
{
    free(TAKE(path->database));
    free(TAKE(path->host));
}

bool database_holds_epoch_at(const char *database, const char *path, struct epoch *out)
{
    if (!database || !epoch_parse(text_base_name(path), out))
        return false;
    AUTO_FREE char *own = string_format("%s/%s", database, out->name);
    struct stat named, held;
    return stat(path, &named) == 0 && stat(own, &held) == 0 && named.st_dev == held.st_dev &&
           named.st_ino == held.st_ino;
}
