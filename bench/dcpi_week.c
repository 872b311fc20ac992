/* Usage: dcpi_week DATABASE EPOCHS
 * Writes hourly epochs of 200 images with 1,000 addresses each, through dcpid's own store. Each
 * epoch draws its addresses, in some 200 procedures an image, from four times as many. */
#include "base/hash.h"
#include "base/notice.h"
#include "profile/epoch_keys.h"
#include "store/epoch_files.h"
#include "store/writer.h"

#include <inttypes.h>

enum { IMAGES = 200, ADDRESSES = 1000, PROCEDURES = 200, PROCEDURE_SIZE = 80, PERIOD = 1000000 };

static const int64_t HOUR_NS = INT64_C(3600000000000);

static uint32_t add_location(struct profile *profile, uint32_t image, uint64_t offset)
{
    const uint64_t procedure = offset / PROCEDURE_SIZE;
    const uint64_t noise = hash_combine(image, procedure);
    AUTO_FREE char *name =
        string_format("module%" PRIu64 "_operation_%" PRIx64, noise % 20, noise >> 40);
    AUTO_FREE char *file = string_format("src/module%" PRIu64 ".c", noise % 20);
    const struct profile_function function = {name, name,  file,
                                              1,    image, 0x1000 + procedure * PROCEDURE_SIZE};
    const struct profile_line line = {profile_intern_function(profile, &function),
                                      (uint32_t)offset / 8};
    const uint32_t location = profile_add_location(profile, image, 0x1000 + offset);
    profile_set_lines(profile, location, &line, 1);
    return location;
}

static void add_image(struct profile *profile, unsigned number, uint64_t *seed)
{
    AUTO_FREE char *path = string_format("/usr/lib/libweek%u.so", number);
    AUTO_FREE char *id = string_format("%040" PRIx64, hash_word(number));
    const uint32_t image = profile_add_mapping(
        profile, &(struct profile_mapping){.path = path, .build_id = id, .limit = 1 << 20});
    const struct profile_label labels[] = {{LABEL_PROCESS, "server"},
                                           {LABEL_CGROUP, "/system.slice/server.service"}};
    const uint32_t label_set = profile_intern_labels(profile, labels, COUNT_OF(labels));
    for (uint64_t i = 0; i < ADDRESSES; i++) {
        const uint64_t noise = hash_word(hash_word(++*seed));
        const uint64_t offset = i * (PROCEDURES * PROCEDURE_SIZE / ADDRESSES) + noise % 4 * 4;
        const uint32_t stack =
            profile_intern_stack(profile, 0, add_location(profile, image, offset));
        int64_t *const values = profile_intern_sample(profile, stack, label_set);
        values[0] = (int64_t)(1 + (noise >> 8) % 70);
        values[1] = values[0] * PERIOD + (int64_t)((noise >> 32) % (PERIOD / 20));
    }
}

static void write_epoch(struct writer *writer, const char *database, int64_t time_ns,
                        uint64_t *seed)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    struct batch batch = {epoch_next(database, NULL, time_ns / 1000000000), .closes_epoch = true};
    profile->time_ns = time_ns;
    profile->duration_ns = HOUR_NS;
    profile_add_value_type(profile, EVENT_CPU_CLOCK VALUE_SAMPLES_SUFFIX, "count");
    profile->default_value = profile_add_value_type(profile, EVENT_CPU_CLOCK, "nanoseconds");
    profile_set_property(profile, PROPERTY_TOOL, TOOL_DCPID);
    profile_set_property(profile, PROPERTY_DATABASE_VERSION, "%d", DATABASE_VERSION);
    profile_set_property(profile, PROPERTY_EPOCH, "%s", batch.epoch.name);
    for (unsigned number = 0; number < IMAGES; number++)
        add_image(profile, number, seed);
    epoch_files_encode(profile, profile->value_types.count, NULL, 0, &batch);
    writer_submit(writer, &batch);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return ERROR_USAGE;
    struct writer *writer = NULL;
    struct error *error =
        writer_create(&(struct writer_options){argv[1], 0600, INT64_MAX}, &writer);
    uint64_t seed = 0;
    for (long hour = 0; !error && hour < strtol(argv[2], NULL, 10); hour++)
        write_epoch(writer, argv[1], (490000 + hour) * HOUR_NS, &seed);
    error = error ?: writer_settle(writer);
    const int status = error ? ERROR_FAILURE : 0;
    notice_error(error);
    writer_destroy(writer);
    return status;
}
