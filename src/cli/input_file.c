#include "cli/input_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/gzip.h"
#include "base/number.h"
#include "base/text.h"
#include "collect/import/perf_import.h"
#include "image/file_map.h"
#include "profile/import/folded.h"
#include "profile/import/perf_header.h"
#include "profile/pprof/pprof.h"
#include "profile/pprof/screen.h"
#include "store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum format { FORMAT_PPROF, FORMAT_PERF, FORMAT_FOLDED };

static enum format plain_format(const uint8_t *bytes, size_t size, bool is_whole)
{
    if (perf_header_has_magic(bytes, size))
        return FORMAT_PERF;
    return folded_is_likely(bytes, size, is_whole) ? FORMAT_FOLDED : FORMAT_PPROF;
}

static enum format format_of(const uint8_t *bytes, size_t size, bool is_whole)
{
    if (!gzip_is_compressed(bytes, size))
        return plain_format(bytes, size, is_whole);
    AUTO_FREE uint8_t *start = memory_resize(NULL, INTAKE_FIRST_CHECK, 1);
    size_t got = INTAKE_FIRST_CHECK;
    if (!gzip_peek(bytes, size, start, &got))
        return FORMAT_PPROF;
    return plain_format(start, got, is_whole && got < INTAKE_FIRST_CHECK);
}

/* Whatever is not another format must pass for pprof, so that junk is refused early. */
static struct error *screen(void *pprof, const uint8_t *bytes, size_t size)
{
    return format_of(bytes, size, false) == FORMAT_PPROF ? pprof_screen_run(pprof, bytes, size)
                                                         : NULL;
}

static struct error *name_formats(struct error *error)
{
    if (!error || error->remedy || !strstr(error->message, "not a pprof"))
        return error;
    return error_remedy(error, "profkit reads pprof, perf.data, and folded stacks with lines like "
                               "'outer;inner;leaf 12'.");
}

static struct error *decode(const uint8_t *bytes, size_t size, struct recording_times times,
                            struct profile **out)
{
    if (format_of(bytes, size, true) == FORMAT_PPROF)
        return pprof_decode(bytes, size, out);
    AUTO_FREE uint8_t *expanded = NULL;
    const struct intake_check check = {screen, &(struct pprof_screen){.is_expanded = true}};
    if (gzip_is_compressed(bytes, size))
        TRY(gzip_expand(bytes, size, PPROF_MOST_BYTES, &check, &expanded, &size));
    bytes = expanded ?: bytes;
    if (!perf_header_has_magic(bytes, size))
        return folded_decode(bytes, size, out);
    return perf_import(&(struct perf_recording){cursor_over(bytes, size), .times = times}, out);
}

static double nanoseconds(struct statx_timestamp time)
{
    return (double)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static struct recording_times times_of(int fd)
{
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_MTIME | STATX_BTIME, &status) != 0 ||
        !S_ISREG(status.stx_mode))
        return (struct recording_times){0};
    return (struct recording_times){status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime)
                                                                  : 0,
                                    nanoseconds(status.stx_mtime)};
}

static bool starts_as_perf(int fd)
{
    uint8_t magic[PERF_MAGIC_SIZE];
    return pread(fd, magic, sizeof magic, 0) == sizeof magic &&
           perf_header_has_magic(magic, sizeof magic);
}

/* Recordings run to many gigabytes, so they are mapped and not read. */
struct mapped_recording {
    VECTOR(struct file_map) maps;
    VECTOR(struct cursor) files;
    struct recording_times times; /* of the first file, which perf also finishes last */
};

static void mapped_recording_deinit(struct mapped_recording *recording)
{
    vector_for_each (map, &recording->maps)
        file_map_deinit(map);
    vector_deinit(&recording->maps);
    vector_deinit(&recording->files);
}

static struct error *map_file(struct mapped_recording *recording, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(errno, "reading failed");
    struct file_map map = {0};
    const int failure = status.st_size ? file_map_init(&map, fd, (size_t)status.st_size) : 0;
    if (failure)
        return error_errno(failure, "it cannot be mapped");
    vector_push(&recording->maps, map);
    vector_push(&recording->files, cursor_over(map.bytes, map.size));
    if (recording->files.count == 1)
        recording->times = times_of(fd);
    return NULL;
}

static struct error *import_mapped(const struct mapped_recording *mapped, struct profile **out)
{
    const struct cursor *const files = mapped->files.items;
    return perf_import(
        &(struct perf_recording){files[0], files + 1, mapped->files.count - 1, mapped->times}, out);
}

struct error *input_file_read(int fd, struct profile **out)
{
    struct stat status = {0};
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && starts_as_perf(fd)) {
        CLEANUP(mapped_recording_deinit) struct mapped_recording recording = {0};
        TRY(map_file(&recording, fd));
        return import_mapped(&recording, out);
    }
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    const struct intake_check check = {screen, &(struct pprof_screen){0}};
    TRY(name_formats(file_read_checked(fd, PPROF_MOST_BYTES, &check, &bytes, &size)));
    return name_formats(decode((const uint8_t *)bytes, size, times_of(fd), out));
}

static int open_regular(const char *path)
{
    struct stat status;
    errno = EINVAL;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC)
                                                               : -1;
}

static bool file_starts_as_perf(const char *path)
{
    AUTO_CLOSE int fd = open_regular(path);
    return fd >= 0 && starts_as_perf(fd);
}

bool input_file_is_perf_directory(const char *path)
{
    AUTO_FREE char *first = string_format("%s/data", path);
    return file_starts_as_perf(first);
}

/* Each of perf's threads writes a part: data.0, data.1 and so on. These have no header. */
static bool is_part_name(const char *name)
{
    return text_starts_with(name, "data.") && number_parse(name + strlen("data."), &(uint64_t){0});
}

bool input_file_is_perf(const char *path)
{
    const char *const name = text_base_name(path);
    AUTO_FREE char *directory = string_format("%.*s.", (int)(name - path), path);
    return file_starts_as_perf(path) ||
           (is_part_name(name) && input_file_is_perf_directory(directory));
}

struct error *input_file_read_perf_directory(const char *path, struct profile **out)
{
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_LISTING struct directory_listing entries = {0};
    if (directory < 0 || !directory_list(directory, S_IFREG, &entries))
        return error_errno(errno, "it cannot be listed");
    size_t parts = 0;
    vector_for_each (entry, &entries)
        parts += is_part_name(entry->name);
    CLEANUP(mapped_recording_deinit) struct mapped_recording recording = {0};
    for (size_t i = 0;; i++) {
        AUTO_FREE char *name =
            i ? string_format("%s/data.%zu", path, i - 1) : string_format("%s/data", path);
        AUTO_CLOSE int fd = open_regular(name);
        if (fd < 0 && i > parts && errno == ENOENT)
            return import_mapped(&recording, out);
        if (fd < 0)
            return error_errno(errno, "%s", name);
        TRY(map_file(&recording, fd));
    }
}
