#include "base/notice.h"
#include "cli/selection.h"
#include "profile/pprof/pprof.h"
#include "report/dcpi/dcpi.h"

static struct error *run(void *settings, const struct arguments *arguments, int *status)
{
    (void)settings;
    AUTO_FREE struct text_list paths = selection_words(arguments);
    if (!paths.count)
        return error_usage("name the profiles to print, such as DATABASE/EPOCH/HOST/*.pb.gz");
    bool is_first = true;
    vector_for_each (path, &paths) {
        AUTO_PROFILE struct profile *profile = NULL;
        struct error *const error = pprof_read(*path, &profile);
        if (error)
            *status = ERROR_FAILURE;
        else
            report_image_counts(profile, &is_first, stdout);
        notice_error(error);
    }
    return NULL;
}

const struct command dcpicat_command = {
    .name = "dcpicat",
    .is_tool = true,
    .summary = "Print profiles as a count for each address",
    .usage = "dcpicat FILE...",
    .description = "FILE is a file of a database, or a profile that any tool saved.",
    .examples = "dcpicat /var/lib/dcpid/202605191724/*/nginx-*.pb.gz",
    .run = run,
};
