#include "cli/selection.h"

#include "base/file.h"
#include "base/gzip.h"
#include "base/notice.h"
#include "base/text.h"
#include "image/image.h"
#include "profile/epoch_keys.h"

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
                        "Give -db DIR, or set " DATABASE_VARIABLE ".");
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool selection_is_profile_file(const char *word)
{
    if (text_ends_with(word, ".pb.gz") || text_ends_with(word, ".pprof") ||
        text_ends_with(word, ".pb"))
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

static struct error *load(const struct selection_settings *settings, struct text_list *files,
                          struct store_selection selection, struct profile **out)
{
    const char *database = NULL;
    if (!files->count)
        TRY(selection_database(settings, &database));
    if (database && is_file(database))
        vector_push(files, database);
    if (files->count && (selection.host || selection.epoch_count))
        return error_usage("-epoch and --host select from a database, not from saved profiles");
    if (files->count)
        return store_load_files(files->items, files->count, &selection, out);
    if (!selection.epoch_count) {
        static const char *const latest[] = {"latest"};
        selection.epochs = latest;
        selection.epoch_count = 1;
    }
    return store_load(database, &selection, out);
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

struct error *selection_load(const struct selection_settings *settings,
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

struct text_list selection_words(const struct arguments *arguments)
{
    struct text_list words = {0};
    vector_for_each (operand, &arguments->operands)
        vector_push(&words, *operand);
    for (char *const *word = arguments->command; word && *word; word++)
        vector_push(&words, *word);
    return words;
}
