#include "store/load.h"

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "profile/ending.h"
#include "profile/epoch_keys.h"
#include "profile/events.h"
#include "profile/pprof/pprof.h"
#include "store/epoch_files.h"
#include "store/epoch_range.h"
#include "store/summary_sum.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

struct loader {
    struct selection_matcher matcher;
    struct summary_sum sum; /* holds the profile and its merger */
    const char *epoch, *host;
    const char *place;             /* the directory being read, for messages */
    bool is_closed;                /* nobody writes to this epoch any more */
    int64_t start_ns, duration_ns; /* of this epoch so far */
    VECTOR(bool) takes_image;      /* by the mappings of the file being added */
};

static void loader_init(struct loader *loader, const struct store_selection *selection)
{
    *loader = (struct loader){0};
    selection_matcher_init(&loader->matcher, selection);
    struct profile *const profile = profile_create();
    loader->sum = (struct summary_sum){profile, profile_merger_create(profile), &loader->matcher};
}

static void loader_deinit(struct loader *loader)
{
    profile_merger_destroy(loader->sum.merger);
    profile_destroy(loader->sum.profile);
    summary_sum_deinit(&loader->sum);
    selection_matcher_deinit(&loader->matcher);
    vector_deinit(&loader->takes_image);
}

static void add_to_property(struct profile *profile, const char *key, uint64_t amount)
{
    profile_set_property(profile, key, "%" PRIu64, profile_property_number(profile, key) + amount);
}

/* A file that has gone since it was listed was removed for its age. */
static void note_damage(void *context, const char *name, struct error *error)
{
    const struct loader *const loader = context;
    if (error && (error->errnum != ENOENT || !loader->place)) {
        profile_warn(loader->sum.profile, DAMAGE_WARNING_PREFIX "%s%s%s: %s", loader->place ?: "",
                     loader->place ? "/" : "", name, error->message);
        add_to_property(loader->sum.profile, PROPERTY_DAMAGED, 1);
    }
    error_destroy(error);
}

static bool is_figure(const char *key)
{
    return text_starts_with(key, PROPERTY_LOST_PREFIX) || text_equal(key, PROPERTY_STOPS) ||
           text_equal(key, PROPERTY_RUNNING_NS) || text_equal(key, PROPERTY_KERNEL_CPU_NS) ||
           text_starts_with(key, PROPERTY_ENABLED_PREFIX) ||
           text_starts_with(key, PROPERTY_COUNTED_PREFIX);
}

static int64_t add_durations(int64_t a, int64_t b)
{
    return b < 0 ? a : b > INT64_MAX - a ? INT64_MAX : a + b;
}

static void add_header(struct loader *loader, const struct profile *header)
{
    struct profile *const profile = loader->sum.profile;
    vector_for_each (type, &header->value_types)
        if (loader->epoch && !text_equal(type->name, VALUE_SAMPLES))
            profile_add_property(profile, PROPERTY_EPOCH_VALUE, "%s %s", loader->epoch, type->name);
    vector_for_each (property, &header->properties) {
        uint64_t amount = 0;
        if (text_equal(property->key, PROPERTY_WARNING))
            profile_warn(profile, "%s", property->value);
        else if (text_equal(property->key, PROPERTY_ENDING))
            profile_add_ending(profile, property->value);
        else if (is_figure(property->key) && number_parse(property->value, &amount))
            add_to_property(profile, property->key, amount);
        else if (text_equal(property->key, PROPERTY_EPOCH_SPAN) ||
                 text_equal(property->key, PROPERTY_EPOCH_VALUE))
            profile_add_property(profile, property->key, "%s", property->value);
        else if (!text_equal(property->key, PROPERTY_EPOCH) &&
                 !text_equal(property->key, PROPERTY_DATABASE_VERSION) &&
                 !profile_property(profile, property->key))
            profile_set_property(profile, property->key, "%s", property->value);
    }
    if (!profile->period && header->period) {
        profile->period = header->period;
        profile->period_type.name = profile_string(profile, header->period_type.name);
        profile->period_type.unit = profile_string(profile, header->period_type.unit);
    }
    if (!profile->default_value && header->default_value < header->value_types.count)
        profile_find_value_type(profile, header->value_types.items[header->default_value].name,
                                &profile->default_value);
    profile->time_ns = profile->time_ns ?: header->time_ns;
    profile->duration_ns = add_durations(profile->duration_ns, header->duration_ns);
    loader->start_ns = loader->start_ns ?: header->time_ns;
    loader->duration_ns = add_durations(loader->duration_ns, header->duration_ns);
}

/* `epoch` may be NULL. */
static void end_span(struct loader *loader, const char *epoch)
{
    if (epoch && loader->start_ns | loader->duration_ns)
        profile_add_property(loader->sum.profile, PROPERTY_EPOCH_SPAN, "%s %" PRId64 " %" PRId64,
                             epoch, loader->start_ns, loader->duration_ns);
    loader->start_ns = loader->duration_ns = 0;
}

static bool takes_sample(const struct profile *from, size_t sample, void *context)
{
    const struct loader *const loader = context;
    const struct profile_labels labels = from->label_sets.items[from->samples.items[sample].labels];
    return loader->takes_image.items[profile_leaf(from, sample)->mapping] &&
           selection_matcher_takes_labels(&loader->matcher, labels.items, labels.count);
}

static struct error *add_samples(struct loader *loader, const struct profile *from)
{
    static const char *const dropped[] = {LABEL_EPOCH,  LABEL_HOST, LABEL_PROCESS,
                                          LABEL_CGROUP, LABEL_RUN,  NULL};
    loader->takes_image.count = 0;
    vector_for_each (mapping, &from->mappings)
        vector_push(&loader->takes_image, selection_matcher_takes_image(&loader->matcher, mapping));
    const struct profile_label added[] = {{LABEL_EPOCH, loader->epoch}, {LABEL_HOST, loader->host}};
    struct merge_options options = {added, loader->host ? 2 : 1, NULL, takes_sample, loader};
    const enum store_labels kept = loader->matcher.selection->labels;
    if (kept != STORE_ALL_LABELS) {
        options.label_count = kept == STORE_EPOCH_LABEL;
        options.dropped_labels = dropped + options.label_count;
    }
    if (!loader->epoch)
        options.label_count = 0;
    return profile_merger_add(loader->sum.merger, from, &options);
}

static void add_file(struct loader *loader, int directory, const char *name,
                     struct profile **header)
{
    AUTO_PROFILE struct profile *file = NULL;
    struct error *const error =
        epoch_file_read(directory, name, &file) ?: add_samples(loader, file);
    if (!error)
        epoch_file_keep_newer_header(header, file);
    note_damage(loader, name, error);
}

/* These two return the newest header among the profiles, or NULL.
 * The summary, where there is one, tells which files hold the wanted images. */
static struct profile *add_files(struct loader *loader, int directory,
                                 const struct directory_listing *files)
{
    CLEANUP(summary_deinit) struct summary summary = {0};
    if ((loader->matcher.images.count || !files->count) &&
        summary_read(directory, files, &summary)) {
        const char *last = "";
        for (struct summary_block block; summary_next_block(&summary.blocks, &block);)
            if (selection_matcher_takes_image(&loader->matcher, &block.image) &&
                !text_equal(block.file_name, last) && !strchr(block.file_name, '/'))
                add_file(loader, directory, last = block.file_name, &summary.header);
    } else {
        vector_for_each (file, files)
            add_file(loader, directory, file->name, &summary.header);
    }
    return TAKE(summary.header);
}

static struct profile *add_summary(struct loader *loader, int directory,
                                   const struct directory_listing *files)
{
    CLEANUP(summary_deinit) struct summary summary = {0};
    struct stat status;
    if (!summary_read(directory, files, &summary) &&
        summary_build(directory, files, note_damage, loader, &summary) && loader->is_closed &&
        files->count && fstatat(directory, files->items[0].name, &status, 0) == 0 &&
        status.st_uid == geteuid())
        summary_save(directory, status.st_mode & DEFFILEMODE, &summary);
    note_damage(loader, DATABASE_SUMMARY,
                summary_sum_add(&loader->sum, &summary, loader->epoch, loader->host));
    return TAKE(summary.header);
}

/* Chooses between the epoch's own record and the newest among its profiles. Either may be NULL. */
static const struct profile *choose_header(struct loader *loader, const struct profile *recorded,
                                           const struct profile *of_profiles)
{
    if (!recorded || !of_profiles)
        return recorded && recorded->duration_ns ? recorded : of_profiles;
    if (recorded->duration_ns >= of_profiles->duration_ns)
        return recorded->duration_ns ? recorded : of_profiles;
    profile_warn(loader->sum.profile,
                 "A flush of the epoch %s is unfinished, so some images may lack its last %.3g s.",
                 loader->epoch, (double)(of_profiles->duration_ns - recorded->duration_ns) / 1e9);
    return of_profiles;
}

static void add_host(struct loader *loader, const char *epoch_path)
{
    AUTO_FREE char *path = string_format("%s/%s", epoch_path, loader->host);
    AUTO_CLOSE int directory = directory_open(AT_FDCWD, path);
    AUTO_LISTING struct directory_listing files = {0};
    /* Before the profiles, which are then at least as new. Version 1 has none. */
    AUTO_PROFILE struct profile *recorded = NULL;
    loader->place = path;
    if (directory >= 0)
        note_damage(loader, DATABASE_HEADER,
                    epoch_file_read(directory, DATABASE_HEADER, &recorded));
    loader->place = epoch_path;
    if (directory < 0 || !summary_list_files(directory, &files)) {
        note_damage(loader, loader->host, error_errno(errno, "it cannot be listed"));
        return;
    }
    loader->place = path;
    AUTO_PROFILE struct profile *of_profiles = loader->matcher.selection->detail == STORE_PROCEDURES
                                                   ? add_summary(loader, directory, &files)
                                                   : add_files(loader, directory, &files);
    const struct profile *const header = choose_header(loader, recorded, of_profiles);
    if (header)
        add_header(loader, header);
}

static bool list_hosts(const char *epoch_path, struct directory_listing *hosts)
{
    AUTO_CLOSE int directory = open(epoch_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory >= 0 && directory_list(directory, S_IFDIR, hosts);
}

static bool takes_host(const struct store_selection *selection, const char *host)
{
    return !selection->host || text_equal(selection->host, host);
}

static void add_epoch(struct loader *loader, const char *database, const struct epoch *epoch)
{
    AUTO_FREE char *path = string_format("%s/%s", database, epoch->name);
    AUTO_LISTING struct directory_listing hosts = {0};
    loader->epoch = epoch->name;
    loader->place = database;
    if (!list_hosts(path, &hosts))
        note_damage(loader, epoch->name, error_errno(errno, "it cannot be listed"));
    vector_for_each (host, &hosts) {
        loader->host = host->name;
        if (takes_host(loader->matcher.selection, host->name))
            add_host(loader, path);
    }
    /* The name has the last word on the time, as it has for selecting. */
    if (loader->start_ns && loader->start_ns / 1000000000 / 60 != epoch->start / 60)
        loader->start_ns = (int64_t)((uint64_t)epoch->start * 1000000000);
    end_span(loader, epoch->name);
}

/* What cannot be listed is not known to be empty. */
static bool is_empty(const char *database, const struct epoch *epoch,
                     const struct store_selection *selection)
{
    AUTO_FREE char *path = string_format("%s/%s", database, epoch->name);
    AUTO_LISTING struct directory_listing hosts = {0};
    bool is_empty = list_hosts(path, &hosts);
    vector_for_each (host, &hosts) {
        AUTO_FREE char *host_path = string_format("%s/%s", path, host->name);
        AUTO_CLOSE int directory = directory_open(AT_FDCWD, host_path);
        AUTO_LISTING struct directory_listing files = {0};
        if (takes_host(selection, host->name))
            is_empty &= summary_list_files(directory, &files) && !files.count;
    }
    return is_empty;
}

static struct error *mark_range(const char *text, const struct epoch_list *epochs,
                                const struct epoch_context *context, bool *is_selected)
{
    struct epoch_range range;
    TRY(epoch_range_parse(text, context, &range));
    bool holds_any = false;
    for (size_t i = 0; i < epochs->count; i++)
        if (epoch_range_holds(&range, &epochs->items[i]))
            is_selected[i] = holds_any = true;
    if (holds_any)
        return NULL;
    return error_remedy(error_new("no epoch matches '%s'", text),
                        "The epochs start from %s to %s (UTC); 'dcpiprof -epochs' lists them.",
                        epochs->items[0].name, vector_last(epochs).name);
}

static struct error *select_epochs(const char *database, const struct store_selection *selection,
                                   const struct epoch_list *epochs, bool *is_selected)
{
    size_t latest = epochs->count;
    while (latest && is_empty(database, &epochs->items[latest - 1], selection))
        latest--;
    if (!latest)
        return error_remedy(error_new("%s holds no samples%s%s", database,
                                      selection->host ? " of host " : "", selection->host ?: ""),
                            "dcpid writes to it once a minute, or when 'dcpiflush' asks.");
    const struct epoch_context context = {database, epochs->items[latest - 1], time(NULL)};
    for (size_t i = 0; i < selection->epoch_count; i++)
        TRY(mark_range(selection->epochs[i], epochs, &context, is_selected));
    if (!selection->epoch_count)
        memset(is_selected, true, epochs->count);
    return NULL;
}

struct error *store_load(const char *database, const struct store_selection *selection,
                         struct profile **out)
{
    AUTO_FREE struct epoch_list epochs = {0};
    TRY(database_list_epochs(database, &epochs));
    AUTO_FREE bool *is_selected = memory_zeroed(epochs.count + 1, sizeof *is_selected);
    TRY(select_epochs(database, selection, &epochs, is_selected));
    CLEANUP(loader_deinit) struct loader loader;
    loader_init(&loader, selection);
    profile_set_property(loader.sum.profile, PROPERTY_TOOL, TOOL_DCPID);
    for (size_t i = 0; i < epochs.count; i++) {
        loader.is_closed = i + 1 < epochs.count;
        if (is_selected[i])
            add_epoch(&loader, database, &epochs.items[i]);
    }
    *out = TAKE(loader.sum.profile);
    return NULL;
}

static struct error *add_held_epoch(struct loader *loader, const struct logged_epoch *held)
{
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(pprof_decode(held->bytes, held->size, &profile));
    loader->epoch = held->epoch.name;
    TRY(add_samples(loader, profile));
    add_header(loader, profile);
    end_span(loader, loader->epoch);
    return NULL;
}

struct profile *store_load_run(const char *database, const struct run_log *log)
{
    AUTO_FREE char *host = database_host_name();
    const struct store_selection selection = {.host = host};
    CLEANUP(loader_deinit) struct loader loader;
    loader_init(&loader, &selection);
    profile_set_property(loader.sum.profile, PROPERTY_TOOL, TOOL_DCPID);
    vector_for_each (logged, &log->epochs) {
        loader.host = host;
        loader.place = NULL;
        if (logged->bytes)
            note_damage(&loader, logged->epoch.name, add_held_epoch(&loader, logged));
        else
            add_epoch(&loader, database, &logged->epoch);
    }
    return TAKE(loader.sum.profile);
}

/* The files of one epoch share a header, which counts once. */
struct loose_epoch {
    char *name;
    struct profile *header;
};

void store_update_file(const char *path, struct profile *file)
{
    AUTO_FREE char *beside =
        string_format("%.*s" DATABASE_HEADER, (int)(text_base_name(path) - path), path);
    AUTO_PROFILE struct profile *header = NULL;
    if (profile_property(file, PROPERTY_DATABASE_VERSION))
        error_destroy(epoch_file_read(AT_FDCWD, beside, &header));
    if (header && header->time_ns == file->time_ns && header->duration_ns > file->duration_ns) {
        profile_set_property(header, PROPERTY_DATABASE_VERSION, "%d", DATABASE_PROFILE_VERSION);
        file->properties.count = 0;
        profile_copy_header(file, header);
    }
}

static struct error *add_loose_file(struct loader *loader, const char *path, size_t index,
                                    struct loose_epoch *epochs)
{
    AUTO_PROFILE struct profile *file = NULL;
    TRY(pprof_read(path, &file));
    store_update_file(path, file);
    const char *const tool = profile_property(file, PROPERTY_TOOL) ?: "";
    if (epochs->header && !text_equal(tool, profile_property(epochs->header, PROPERTY_TOOL) ?: ""))
        return error_new("another tool wrote it than the first file, so they do not add up");
    struct epoch epoch;
    AUTO_FREE char *name = epoch_parse(profile_property(file, PROPERTY_EPOCH) ?: "", &epoch)
                               ? string_copy(epoch.name)
                               : string_format(LOOSE_EPOCH_PREFIX "%zu", index + 1);
    loader->epoch = profile_property(file, PROPERTY_EPOCH_SPAN) ? NULL : name;
    TRY(error_wrap(add_samples(loader, file), "cannot add %s", path));
    while (epochs->name && !text_equal(epochs->name, name))
        epochs++;
    epochs->name = epochs->name ?: TAKE(name);
    epoch_file_keep_newer_header(&epochs->header, file);
    return NULL;
}

struct error *store_load_files(const char *const *paths, size_t count,
                               const struct store_selection *selection, struct profile **out)
{
    CLEANUP(loader_deinit) struct loader loader;
    loader_init(&loader, selection);
    AUTO_FREE struct loose_epoch *epochs = memory_zeroed(count + 1, sizeof *epochs);
    for (size_t i = 0; i < count; i++) {
        struct error *const error = add_loose_file(&loader, paths[i], i, epochs);
        if (error && count == 1)
            return error;
        note_damage(&loader, paths[i], error);
    }
    for (struct loose_epoch *epoch = epochs; epoch->name; epoch++) {
        loader.epoch = profile_property(epoch->header, PROPERTY_EPOCH_SPAN) ? NULL : epoch->name;
        add_header(&loader, epoch->header);
        end_span(&loader, loader.epoch);
        profile_destroy(epoch->header);
        free(epoch->name);
    }
    *out = TAKE(loader.sum.profile);
    return NULL;
}
