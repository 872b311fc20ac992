#include "base/file.h"
#include "base/notice.h"
#include "base/text.h"
#include "cli/selection.h"
#include "image/image.h"
#include "report/dcpi/dcpi.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>

static struct error *scan_file(const char *path, bool was_named, bool with_build_id)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot read %s", path);
    Elf64_Ehdr header;
    if (!was_named && (read(fd, &header, sizeof header) != sizeof header ||
                       memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
                       (header.e_type != ET_EXEC && header.e_type != ET_DYN)))
        return NULL;
    struct image *image = NULL;
    TRY(image_open(path, &image));
    const struct image_info *const info = image_info(image);
    const char *const id = *info->build_id ? info->build_id : image_content_hash(image);
    char stamp[IMAGE_STAMP_SIZE];
    report_image_stamp(info->modified, id, stamp);
    printf("%s %s%s", stamp, with_build_id ? id : "", with_build_id ? " " : "");
    text_write_escaped(stdout, path, NULL);
    putchar('\n');
    image_release(image);
    return NULL;
}

static struct error *scan_entry(const FTSENT *entry, bool with_build_id)
{
    const bool was_named = entry->fts_level == FTS_ROOTLEVEL;
    if (entry->fts_info == FTS_F)
        return scan_file(entry->fts_path, was_named, with_build_id);
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
        return error_errno(entry->fts_errno, "cannot read %s", entry->fts_path);
    if (was_named && entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
        return error_new("%s is neither a file nor a directory", entry->fts_path);
    return NULL;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static struct error *run(void *settings, const struct arguments *arguments, int *status)
{
    AUTO_FREE struct text_list paths = selection_words(arguments);
    if (!paths.count)
        return error_usage("name the files or directories to scan");
    vector_for_each (path, &paths) {
        FTS *const walk = fts_open((char *[]){(char *)*path, NULL},
                                   FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
        if (!walk)
            return error_errno(errno, "cannot read '%s'", *path);
        for (const FTSENT *entry; (entry = fts_read(walk));) {
            struct error *const error = scan_entry(entry, *(const bool *)settings);
            *status = error ? ERROR_FAILURE : *status;
            notice_error(error);
        }
        fts_close(walk);
    }
    return NULL;
}

static const struct option options[] = {
    {"build-id", 0, OPTION_FLAG, 0, NULL, "also print the whole build id, for IMAGE@BUILDID"},
    {0},
};

const struct command dcpiscan_command = {
    .name = "dcpiscan",
    .is_tool = true,
    .summary = "Print the image id of ELF files, as dcpicat shows it",
    .usage = "dcpiscan [--build-id] PATH...",
    .description =
        "A directory is searched for programs and libraries; links in it are not followed.",
    .examples = "dcpiscan /usr/local/bin",
    .options = options,
    .settings_size = sizeof(bool),
    .run = run,
};
