#include "cli/selection.h"

#include "base/file.h"
#include "base/gzip.h"
#include "base/notice.h"
#include "base/text.h"
#include "cli/input_file.h"
#include "image/image.h"
#include "profile/epoch_keys.h"
#include "store/database_path.h"

#include <fcntl.h>
#include <sys/stat.h>

struct store_selection selection_from(const struct selection_settings *settings)
{
    return (struct store_selection){.epochs = settings->epochs.items,
                                    .epoch_count = settings->epochs.count,
                                    .label = settings->label,
                                    .process = settings->process,
                                    .cgroup = settings->cgroup,
                                    .host = settings->host};
}

struct error *selection_database(const struct selection_settings *settings, const char **out)
{
    *out = settings->database ?: getenv(DATABASE_VARIABLE);
    if (*out && **out)
        return NULL;
    return error_remedy(error_usage("no database is named"),
                        "Name its directory, give -db DIR, or set " DATABASE_VARIABLE ".");
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool selection_has_default_database(void)
{
    return *(getenv(DATABASE_VARIABLE) ?: "");
}

bool selection_is_database(const struct selection_settings *settings, const char *word)
{
    CLEANUP(database_path_deinit) struct database_path path = {0};
    struct stat status;
    if (settings->database || stat(word, &status) != 0 || !S_ISDIR(status.st_mode))
        return false;
    /* No image is a directory, so such a path is taken for a database even if it is empty. */
    return database_path_find(word, &path) || strchr(word, '/');
}

struct error *selection_take_database(struct selection_settings *settings, struct text_list *words)
{
    const struct selection_settings given = *settings;
    size_t kept = 0;
    vector_for_each (word, words) {
        const bool is_database = selection_is_database(&given, *word);
        if (is_database && !settings->database)
            settings->database = *word;
        else if (is_database && !text_equal(*word, settings->database))
            return error_remedy(
                error_usage("one database is read at a time, and both %s and %s are named",
                            settings->database, *word),
                "For several of its epochs, repeat -epoch, or give -epoch FROM..TO.");
        else
            words->items[kept++] = *word;
    }
    words->count = kept;
    return NULL;
}

bool selection_is_profile_file(const char *word)
{
    if (text_ends_with(word, ".pb.gz") || text_ends_with(word, ".pprof") ||
        text_ends_with(word, ".pb") || input_file_is_perf(word))
        return true;
    AUTO_CLOSE int fd = is_file(word) ? open(word, O_RDONLY | O_CLOEXEC) : -1;
    uint8_t start[32];
    const ssize_t size = fd < 0 ? 0 : read(fd, start, sizeof start);
    return size > 0 && gzip_is_compressed(start, (size_t)size);
}

/* A file stands also for every copy of its build, wherever that ran. NULL if it is no image. */
static char *pattern_of_build(const char *path)
{
    struct image *image = NULL;
    struct error *const error = image_open(path, &image);
    if (error) {
        error_destroy(error);
        return NULL;
    }
    const char *const build_id = image_info(image)->build_id;
    char *const pattern = string_format("@%s", *build_id ? build_id : image_content_hash(image));
    image_release(image);
    return pattern;
}

struct error *selection_load_directory(const char *directory, const char *usual_epochs,
                                       struct store_selection selection, struct profile **out)
{
    CLEANUP(database_path_deinit) struct database_path path = {0};
    database_path_find(directory, &path);
    if (*path.epoch.name && selection.epoch_count)
        return error_usage("--epoch selects from a database, and %s is one epoch", directory);
    if (path.host && selection.host && !text_equal(path.host, selection.host))
        return error_usage("%s holds only the host %s", directory, path.host);
    const char *const epoch = *path.epoch.name ? path.epoch.name : usual_epochs;
    if (!selection.epoch_count) {
        selection.epochs = &epoch;
        selection.epoch_count = 1;
    }
    selection.host = path.host ?: selection.host;
    return store_load(path.database ?: directory, &selection, out);
}

static struct error *load(const struct selection_settings *settings, struct text_list *files,
                          struct store_selection selection, struct profile **out)
{
    const char *database = NULL;
    CLEANUP(database_path_deinit) struct database_path of_epoch = {0};
    if (!files->count && !settings->database && !selection_has_default_database() &&
        selection.epoch_count && database_path_find(selection.epochs[0], &of_epoch) &&
        *of_epoch.epoch.name)
        database = of_epoch.database;
    else if (!files->count)
        TRY(selection_database(settings, &database));
    if (database && is_file(database))
        vector_push(files, database);
    if (files->count && (selection.host || selection.epoch_count))
        return error_usage("-epoch and --host select from a database, not from saved profiles");
    vector_for_each (file, files)
        if (input_file_is_perf(*file))
            return error_remedy(error_usage("%s is a recording of perf", *file),
                                "Save it as a profile first: 'profkit report %s --out run.pb.gz'.",
                                *file);
    if (files->count)
        return store_load_files(files->items, files->count, &selection, out);
    return selection_load_directory(database, settings->defaults_to_all ? "all" : "latest",
                                    selection, out);
}

static void tell_of_damage(const struct profile *profile, int *status)
{
    if (!profile_property(profile, PROPERTY_DAMAGED))
        return;
    *status = ERROR_FAILURE;
    vector_for_each (property, &profile->properties)
        if (text_equal(property->key, PROPERTY_WARNING) &&
            text_starts_with(property->value, DAMAGE_WARNING_PREFIX))
            notice("skipped %s", property->value + strlen(DAMAGE_WARNING_PREFIX));
}

static struct error *load_images(const struct selection_settings *settings,
                                 const struct text_list *words, enum store_detail detail,
                                 enum store_labels labels, struct profile **out, int *status)
{
    AUTO_FREE struct text_list files = {0};
    AUTO_FREE struct text_list images = {0};
    CLEANUP(string_pool_deinit) struct string_pool builds = {0};
    vector_for_each (word, words) {
        if (selection_is_profile_file(*word)) {
            vector_push(&files, *word);
            continue;
        }
        vector_push(&images, *word);
        AUTO_FREE char *build = is_file(*word) ? pattern_of_build(*word) : NULL;
        if (build)
            vector_push(&images, string_pool_intern(&builds, build));
    }
    const char *const only_image = words->count - files.count == 1 ? images.items[0] : NULL;
    struct store_selection selection = selection_from(settings);
    selection.images = images.items;
    selection.image_count = images.count;
    selection.detail = detail;
    selection.labels = labels;
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(load(settings, &files, selection, &profile));
    tell_of_damage(profile, status);
    if (!profile->samples.count)
        return error_remedy(error_new("no samples%s%s match the selection",
                                      only_image ? " of " : "", only_image ?: ""),
                            "'dcpiprof -i%s' lists the images that have some.",
                            files.count ? " FILE" : " -epoch all");
    *out = TAKE(profile);
    return NULL;
}

struct error *selection_load(const struct selection_settings *settings,
                             const struct text_list *words, enum store_detail detail,
                             enum store_labels labels, struct profile **out, int *status)
{
    struct selection_settings own = *settings;
    AUTO_FREE struct text_list rest = {0};
    vector_for_each (word, words)
        vector_push(&rest, *word);
    TRY(selection_take_database(&own, &rest));
    if (rest.count == words->count)
        return load_images(settings, words, detail, labels, out, status);
    /* A bare name is first of all an image of $DCPIDB, which is often named after its program. */
    if (selection_has_default_database() && !strchr(own.database, '/')) {
        const char *name = own.database;
        AUTO_PROFILE struct profile *of_image = NULL;
        error_destroy(load_images(settings, &(struct text_list){&name, 1}, STORE_PROCEDURES,
                                  STORE_NO_LABELS, &of_image, &(int){0}));
        if (of_image)
            return load_images(settings, words, detail, labels, out, status);
    }
    vector_for_each (word, &rest)
        if (selection_is_profile_file(*word))
            return error_usage("name either a database or saved profiles, not both %s and %s",
                               own.database, *word);
    return load_images(&own, &rest, detail, labels, out, status);
}

struct text_list selection_words(const struct arguments *arguments)
{
    struct text_list words = {0};
    vector_for_each (operand, &arguments->operands)
        vector_push(&words, *operand);
    for (char *const *word = arguments->command; word && *word; word++)
        vector_push(&words, *word);
    return words;
}
