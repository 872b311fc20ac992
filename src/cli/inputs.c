#include "cli/inputs.h"

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/input_file.h"
#include "profile/columns_and_labels.h"
#include "profile/epoch_keys.h"
#include "profile/import/perf_columns.h"
#include "report/report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

static struct error *read_directory(const char *path, const struct selection_settings *within,
                                    struct profile **out)
{
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(selection_load_directory(path, "all", selection_from(within), &profile));
    if (!profile->samples.count && (within->label || within->process || within->cgroup))
        return error_new("no samples of %s match the selection", path);
    *out = TAKE(profile);
    return NULL;
}

struct error *inputs_read(const char *path, const struct selection_settings *within,
                          struct profile **out)
{
    struct stat status;
    const bool is_directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (is_directory && !input_file_is_perf_directory(path))
        return read_directory(path, within, out);
    if (within->epochs.count || within->label || within->process || within->cgroup || within->host)
        return error_usage("--epoch, --label, --process, --cgroup and --host select from a "
                           "database, and %s is not one",
                           path);
    if (text_equal(path, "-"))
        return error_wrap(input_file_read(STDIN_FILENO, out), "cannot read standard input");
    if (is_directory)
        return error_wrap(input_file_read_perf_directory(path, out), "cannot read %s", path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_errno(errno, "cannot read %s", path);
    TRY(error_wrap(input_file_read(fd, out), "cannot read %s", path));
    store_update_file(path, *out);
    return NULL;
}

struct error *inputs_protect(const struct text_list *paths, const char *output)
{
    struct stat old, input;
    if (!output || stat(output, &old) != 0 || !S_ISREG(old.st_mode) || !old.st_size)
        return NULL;
    bool is_profile = selection_is_profile_file(output);
    vector_for_each (path, paths)
        is_profile |=
            stat(*path, &input) == 0 && input.st_dev == old.st_dev && input.st_ino == old.st_ino;
    if (is_profile)
        return error_remedy(error_usage("the report would replace the profile %s", output),
                            "Name another file for it.");
    return NULL;
}

struct error *inputs_check_whole(const struct profile *profile)
{
    if (profile_property_number(profile, PROPERTY_CUT_SHORT))
        return error_new("the recording is cut short or damaged, so its end is missing");
    const uint64_t damaged = profile_property_number(profile, PROPERTY_DAMAGED);
    if (!damaged)
        return NULL;
    return error_new("%" PRIu64 " damaged file%s of the database had to be left out", damaged,
                     text_plural(damaged));
}

struct error *inputs_choose_metric(const struct profile *profile, const char *metric,
                                   struct profile_filter *filter, size_t *column)
{
    *column = profile->default_value;
    if (!metric || profile_find_value_type(profile, metric, column))
        return NULL;
    const char *const event = perf_columns_of_event(profile, metric);
    if (event && profile_find_value_type(profile, event, column))
        return NULL;
    if (text_equal(metric, VALUE_CPU) && text_equal(profile_tool(profile), "sample") &&
        profile_find_value_type(profile, VALUE_WALL, column)) {
        if (filter->state && !text_equal(filter->state, STATE_RUNNING))
            return error_usage("--metric cpu leaves nothing for --state %s", filter->state);
        filter->state = STATE_RUNNING;
        return NULL;
    }
    return profile_require_column(profile, metric, column);
}

struct error *inputs_parse_limit(const char *text, uint64_t *rows)
{
    *rows = REPORT_USUAL_ROWS;
    if (text && !number_parse(text, rows))
        return error_usage("--limit takes a whole number, not '%s'", text);
    return NULL;
}
