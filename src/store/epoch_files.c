#include "store/epoch_files.h"

#include "base/file.h"
#include "base/gzip.h"
#include "profile/epoch_keys.h"
#include "profile/events.h"
#include "profile/extract.h"
#include "profile/pprof/pprof.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

struct group {
    const char *name;
    VECTOR(uint32_t) samples;
    bool has_changed;
};

struct grouping {
    struct string_pool names;
    struct map by_image_and_labels, by_name; /* -> index + 1 */
    VECTOR(struct group) groups;
};

static struct group *group_of(struct grouping *grouping, const struct profile *profile,
                              size_t sample)
{
    const uint32_t mapping = profile_leaf(profile, sample)->mapping;
    const uint32_t labels = profile->samples.items[sample].labels;
    struct map_entry *const known =
        map_insert(&grouping->by_image_and_labels, map_pair(mapping, labels));
    if (!known->value) {
        AUTO_FREE char *text = database_file_name(&profile->mappings.items[mapping],
                                                  profile_label_text(profile, labels, LABEL_RUN));
        const char *const name = string_pool_intern(&grouping->names, text);
        struct map_entry *const named = map_insert(&grouping->by_name, (uintptr_t)name);
        if (!named->value) {
            vector_push(&grouping->groups, {.name = name});
            named->value = grouping->groups.count;
        }
        known->value = named->value;
    }
    return &grouping->groups.items[known->value - 1];
}

static struct batch_file encode_group(const struct profile *profile, size_t columns,
                                      const struct group *group)
{
    AUTO_PROFILE struct profile *part =
        profile_extract_columns(profile, columns, group->samples.items, group->samples.count);
    struct batch_file file = {.name = string_copy(group->name)};
    file.bytes = pprof_compress(part, &file.size);
    return file;
}

void epoch_files_encode_header(const struct profile *profile, size_t columns, struct batch *batch)
{
    AUTO_PROFILE struct profile *header = profile_extract_columns(profile, columns, NULL, 0);
    profile_set_property(header, PROPERTY_DATABASE_VERSION, "%d", DATABASE_VERSION);
    batch->header.name = string_copy(DATABASE_HEADER);
    batch->header.bytes = pprof_compress(header, &batch->header.size);
    batch->time_ns = profile->time_ns;
    batch->duration_ns = profile->duration_ns;
}

void epoch_files_encode(const struct profile *profile, size_t columns, const int64_t *flushed,
                        size_t flushed_count, struct batch *batch)
{
    epoch_files_encode_header(profile, columns, batch);
    struct grouping grouping = {0};
    const size_t width = profile->value_types.count;
    AUTO_FREE struct sample_list samples = {0};
    profile_list_nonzero(profile, profile->values.items, columns, &samples);
    vector_for_each (sample, &samples) {
        const uint32_t i = *sample;
        struct group *const group = group_of(&grouping, profile, i);
        vector_push(&group->samples, i);
        group->has_changed |=
            i >= flushed_count || memcmp(profile_sample_values(profile, i), flushed + i * width,
                                         columns * sizeof *flushed) != 0;
    }
    vector_for_each (group, &grouping.groups) {
        if (group->has_changed)
            vector_push(&batch->files, encode_group(profile, columns, group));
        vector_deinit(&group->samples);
    }
    vector_deinit(&grouping.groups);
    map_deinit(&grouping.by_image_and_labels);
    map_deinit(&grouping.by_name);
    string_pool_deinit(&grouping.names);
}

static struct error *check(const struct profile *profile)
{
    const uint64_t version = profile_property_number(profile, PROPERTY_DATABASE_VERSION);
    if (!version)
        return error_new("dcpid did not write it");
    if (version > DATABASE_VERSION)
        return error_new("it is of database version %" PRIu64 ", which needs a newer profkit",
                         version);
    int64_t sum = 0;
    vector_for_each (value, &profile->values)
        if (*value < 0 || __builtin_add_overflow(sum, *value, &sum))
            return error_new("its counts are impossible");
    return profile->duration_ns < 0 ? error_new("its duration is impossible") : NULL;
}

struct error *epoch_file_read(int directory, const char *name, struct profile **out)
{
    AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "it cannot be opened");
    uint8_t start[2];
    const ssize_t size = pread(fd, start, sizeof start, 0);
    if (size > 0 && !gzip_is_compressed(start, (size_t)size))
        return error_new("it is not a compressed profile");
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(pprof_read_fd(fd, &profile));
    TRY(check(profile));
    *out = TAKE(profile);
    return NULL;
}

void epoch_file_keep_newer_header(struct profile **header, const struct profile *file)
{
    if (*header && (*header)->duration_ns >= file->duration_ns)
        return;
    profile_destroy(*header);
    *header = profile_extract(file, NULL, NULL, 0);
}
