#include "cli/inputs.h"

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "profile/epoch_keys.h"
#include "profile/meaning.h"
#include "profile/pprof.h"
#include "report/report.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

static struct error *read_standard_input(struct profile **out)
{
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    TRY(file_read_fd(STDIN_FILENO, PPROF_MOST_BYTES, &bytes, &size));
    return pprof_decode((const uint8_t *)bytes, size, out);
}

static bool is_epoch_name(const char *name)
{
    return strspn(name, "0123456789") >= strlen("YYYYMMDDhhmm");
}

static struct error *read_directory(const char *path, const struct selection_settings *within,
                                    struct profile **out)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return error_errno(errno, "cannot read %s", path);
    const char *const name = text_base_name(real);
    struct store_selection selection = selection_from(within);
    if (!is_epoch_name(name) || selection.epoch_count)
        return store_load(path, &selection, out);
    AUTO_FREE char *database = string_format("%.*s", (int)(name - real), real);
    selection.epochs = &name;
    selection.epoch_count = 1;
    return store_load(database, &selection, out);
}

struct error *inputs_read(const char *path, const struct selection_settings *within,
                          struct profile **out)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return read_directory(path, within, out);
    if (within->epochs.count || within->label || within->process || within->cgroup || within->host)
        return error_usage("--epoch, --label, --process, --cgroup and --host select from a "
                           "database, and %s is not one",
                           path);
    if (text_equal(path, "-"))
        return error_wrap(read_standard_input(out), "cannot read standard input");
    return pprof_read(path, out);
}

struct error *inputs_check_whole(const struct profile *profile)
{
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
