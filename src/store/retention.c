#include "store/retention.h"

#include "base/file.h"
#include "base/notice.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { EPOCHS_ALWAYS_KEPT = 3 };
enum action { MEASURE, MEASURE_PROFILES, REMOVE };

/* Returns the size of dcpid's files. */
static uint64_t visit_epoch(const struct retention *retention, int database,
                            const struct epoch *epoch, enum action action)
{
    AUTO_CLOSE int parent = directory_open(database, epoch->name);
    AUTO_CLOSE int directory = directory_open(parent, retention->host);
    AUTO_LISTING struct directory_listing files = {0};
    directory_list(directory, S_IFREG, &files);
    uint64_t size = 0;
    vector_for_each (file, &files)
        if (database_owns_file(file->name) &&
            (action != MEASURE_PROFILES || text_ends_with(file->name, DATABASE_PROFILE_SUFFIX)) &&
            (action != REMOVE || unlinkat(directory, file->name, 0) == 0))
            size += file->disk_size;
    if (action == REMOVE) {
        unlinkat(parent, retention->host, AT_REMOVEDIR);
        unlinkat(database, epoch->name, AT_REMOVEDIR);
    }
    return size;
}

/* A machine that was renamed would otherwise fill its disk without a word. */
static void tell_of_others(struct retention *retention, int database, const struct epoch *epoch)
{
    AUTO_CLOSE int directory = directory_open(database, epoch->name);
    AUTO_LISTING struct directory_listing hosts = {0};
    directory_list(directory, S_IFDIR, &hosts);
    vector_for_each (host, &hosts) {
        if (retention->has_told_of_others || text_equal(host->name, retention->host))
            continue;
        notice("the epochs of other hosts, such as %s/%s, are neither counted nor removed",
               epoch->name, host->name);
        retention->has_told_of_others = true;
    }
}

static uint64_t key_of(const struct epoch *epoch)
{
    return map_pair((uint32_t)(epoch->start / 60), epoch->serial);
}

static uint64_t size_of(struct retention *retention, int database, const struct epoch *epoch,
                        const struct epoch *open)
{
    if (!retention->max_size)
        return 0;
    if (epoch_compare(epoch, open) == 0)
        return visit_epoch(retention, database, epoch, MEASURE);
    struct map_entry *const known = map_insert(&retention->sizes, key_of(epoch));
    if (!known->value)
        known->value = visit_epoch(retention, database, epoch, MEASURE);
    return known->value;
}

/* The index of the first of the last three. Empty epochs must not push real ones out. */
static size_t first_always_kept(const struct retention *retention, int database,
                                const struct epoch_list *epochs, const struct epoch *open_epoch)
{
    size_t first = epochs->count;
    for (size_t kept = 1; first && kept < EPOCHS_ALWAYS_KEPT;) {
        const struct epoch *const epoch = &epochs->items[--first];
        kept += epoch_compare(epoch, open_epoch) != 0 &&
                visit_epoch(retention, database, epoch, MEASURE_PROFILES);
    }
    return first;
}

size_t retention_apply(struct retention *retention, const char *database,
                       const struct epoch *open_epoch, int64_t now)
{
    AUTO_FREE struct epoch_list epochs = {0};
    error_destroy(database_list_epochs(database, &epochs));
    AUTO_CLOSE int root = open(database, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    uint64_t size = 0;
    vector_for_each (epoch, &epochs)
        size += size_of(retention, root, epoch, open_epoch);

    vector_for_each (epoch, &epochs)
        if (!retention->has_applied && !retention->has_told_of_others &&
            (retention->max_size || now - epoch->start > retention->max_age))
            tell_of_others(retention, root, epoch);
    retention->has_applied = true;

    const bool has_old = epochs.count && now - epochs.items[0].start > retention->max_age;
    const size_t first_kept = has_old ? first_always_kept(retention, root, &epochs, open_epoch) : 0;
    size_t removed = 0;
    for (size_t i = 0; i < epochs.count; i++) {
        const struct epoch *const epoch = &epochs.items[i];
        const bool is_too_old = i < first_kept && now - epoch->start > retention->max_age;
        if (epoch_compare(epoch, open_epoch) == 0 || (!is_too_old && size <= retention->max_size))
            continue;
        size -= size_of(retention, root, epoch, open_epoch);
        if (visit_epoch(retention, root, epoch, REMOVE)) {
            notice("removed the epoch %s, as %s asks", epoch->name,
                   is_too_old ? "--retain" : "--max-size");
            removed++;
        }
        map_remove(&retention->sizes, key_of(epoch));
    }
    return removed;
}

void retention_deinit(struct retention *retention)
{
    map_deinit(&retention->sizes);
}
