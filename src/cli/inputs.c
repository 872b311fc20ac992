#include "cli/inputs.h"

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "profile/epoch_keys.h"
#include "profile/meaning.h"
#include "profile/pprof.h"
#include "report/report.h"
#include "store/load.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#pragma weak store_load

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

static struct error *read_directory(const char *path, const struct text_list *epochs,
                                    struct profile **out)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return error_errno(errno, "cannot read %s", path);
    const char *const name = text_base_name(real);
    if (is_epoch_name(name) && !(epochs && epochs->count)) {
        AUTO_FREE char *database = string_format("%.*s", (int)(name - real), real);
        return store_load(database, &(struct store_selection){&name, 1}, out);
    }
    const struct store_selection selection = {epochs ? epochs->items : NULL,
                                              epochs ? epochs->count : 0};
    return store_load(path, &selection, out);
}

struct error *inputs_read(const char *path, const struct text_list *epochs, struct profile **out)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return read_directory(path, epochs, out);
    if (epochs && epochs->count)
        return error_usage("--epoch needs a database, and %s is not one", path);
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

void inputs_list(const struct arguments *arguments, struct text_list *out)
{
    for (size_t i = 0; i < arguments->operands.count; i++)
        vector_push(out, arguments->operands.items[i]);
    for (char *const *word = arguments->command; word && *word; word++)
        vector_push(out, *word);
}

struct error *inputs_parse_limit(const char *text, uint64_t *rows)
{
    *rows = REPORT_USUAL_ROWS;
    if (text && !number_parse(text, rows))
        return error_usage("--limit takes a whole number, not '%s'", text);
    return NULL;
}
