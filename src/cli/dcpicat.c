#include "base/file.h"
#include "base/notice.h"
#include "cli/selection.h"
#include "profile/pprof/pprof.h"
#include "report/dcpi/dcpi.h"
#include "store/database_path.h"
#include "store/summary.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { EPOCH_DEPTH = 2 }; /* below a database: an epoch, and then a host */

static void print_file(const char *path, bool *is_first, int *status)
{
    AUTO_PROFILE struct profile *profile = NULL;
    struct error *const error = pprof_read(path, &profile);
    if (error)
        *status = ERROR_FAILURE;
    else
        report_image_counts(profile, is_first, stdout);
    notice_error(error);
}

/* Prints the profiles that lie `depth` directories below `path`. */
static struct error *print_below(const char *path, int depth, bool *is_first, int *status)
{
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_LISTING struct directory_listing entries = {0};
    if (directory < 0 || !(depth ? directory_list(directory, S_IFDIR, &entries)
                                 : summary_list_files(directory, &entries)))
        return error_errno(errno, "cannot read %s", path);
    vector_for_each (entry, &entries) {
        AUTO_FREE char *inner = string_format("%s/%s", path, entry->name);
        if (!depth)
            print_file(inner, is_first, status);
        else if (depth < EPOCH_DEPTH || epoch_parse(entry->name, &(struct epoch){0}))
            TRY(print_below(inner, depth - 1, is_first, status));
    }
    return NULL;
}

static struct error *run(void *settings, const struct arguments *arguments, int *status)
{
    (void)settings;
    AUTO_FREE struct text_list words = selection_words(arguments);
    if (!words.count)
        return error_usage("name the profiles to print, such as DATABASE/EPOCH/HOST/*.pb.gz");
    bool is_first = true;
    vector_for_each (word, &words) {
        CLEANUP(database_path_deinit) struct database_path path = {0};
        if (database_path_find(*word, &path))
            TRY(print_below(*word,
                            path.host          ? 0
                            : *path.epoch.name ? 1
                                               : EPOCH_DEPTH,
                            &is_first, status));
        else
            print_file(*word, &is_first, status);
    }
    return NULL;
}

const struct command dcpicat_command = {
    .name = "dcpicat",
    .is_tool = true,
    .summary = "Print profiles as a count for each address",
    .usage = "dcpicat FILE...",
    .description = "FILE is a file of a database, or a profile that any tool saved. A database,\n"
                   "or a directory in one, stands for all its files.",
    .examples = "dcpicat /var/lib/dcpid/202605191724/*/nginx-*.pb.gz",
    .run = run,
};
