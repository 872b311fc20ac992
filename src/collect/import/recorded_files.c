#include "collect/import/recorded_files.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

/* What `perf inject --jit` gives to the files that it writes. */
enum { MADE_UP_GENERATION = 1 };

char *recorded_files_cached_path(const char *build_id, const char *name)
{
    const char *const chosen = getenv("PERF_BUILDID_DIR"), *const home = getenv("HOME");
    if (strlen(build_id) <= 2 || (!chosen && !home))
        return NULL;
    return string_format("%s%s/.build-id/%.2s/%s/%s", chosen ?: home, chosen ? "" : "/.debug",
                         build_id, build_id + 2, name);
}

bool recorded_files_is_same_build(const char *recorded, const char *found)
{
    const size_t length = MIN(strlen(found), 2 * (size_t)PERF_BUILD_ID_SIZE);
    return length && strncmp(recorded, found, length) == 0 &&
           !recorded[length + strspn(recorded + length, "0")];
}

bool recorded_files_are_local(const struct perf_header *header)
{
    struct utsname system = {0};
    uname(&system);
    return header->host && text_equal(header->host, system.nodename) && header->release &&
           text_equal(header->release, system.release);
}

/* To open a device can have effects, and the path comes from the input. */
static struct error *open_regular(const char *path, struct stat *status, int *fd)
{
    if (stat(path, status) == 0 && !S_ISREG(status->st_mode))
        return error_new("%s is not a regular file", path);
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (*fd < 0 || fstat(*fd, status) != 0)
        return error_errno(errno, "cannot read %s", path);
    return NULL;
}

/* Keeps the image only if it is of that build. */
static bool keep_if_build(struct mapped_file *file, const char *build_id)
{
    if (file->image && !recorded_files_is_same_build(build_id, image_info(file->image)->build_id))
        image_release(TAKE(file->image));
    return file->image;
}

static struct error *open_build(struct mapped_file *file, const char *path, const char *build_id)
{
    struct stat status;
    AUTO_CLOSE int fd = -1;
    TRY(open_regular(path, &status, &fd));
    TRY(image_open_fd(fd, file->path, NULL, &file->image));
    if (!keep_if_build(file, build_id))
        return error_new("%s has changed since the recording, which needs the build %s", path,
                         build_id);
    return NULL;
}

static bool open_cached(struct mapped_file *file, const char *build_id, const char *name)
{
    AUTO_FREE char *path = recorded_files_cached_path(build_id, name);
    if (path)
        error_destroy(open_build(file, path, build_id));
    return file->image;
}

/* Of the number only the low half is compared, as for live processes. */
static bool is_other_inode(const struct mapped_file *file, int fd, const struct stat *status)
{
    long generation = 0;
    return (file->inode && (uint32_t)status->st_ino != (uint32_t)file->inode) ||
           (file->generation > MADE_UP_GENERATION &&
            ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 && generation &&
            (uint32_t)generation != file->generation);
}

static double modified_ns(const struct stat *status)
{
    return (double)status->st_mtim.tv_sec * NS_PER_SECOND + (double)status->st_mtim.tv_nsec;
}

/* perf reads build ids as it ends, so a file that was rebuilt by then has its successor's. */
static bool was_replaced_meanwhile(const struct recorded_files *files,
                                   const struct mapped_file *file)
{
    struct stat status = {0};
    AUTO_CLOSE int fd = -1;
    error_destroy(open_regular(file->path, &status, &fd));
    return fd >= 0 && files->times.created_ns > 0 &&
           modified_ns(&status) > files->times.created_ns &&
           modified_ns(&status) <= files->times.written_ns && is_other_inode(file, fd, &status);
}

static struct error *open_by_inode(const struct recorded_files *files, struct mapped_file *file)
{
    struct stat status = {0};
    AUTO_CLOSE int fd = -1;
    TRY(open_regular(file->path, &status, &fd));
    if (is_other_inode(file, fd, &status) ||
        (files->times.written_ns > 0 && modified_ns(&status) > files->times.written_ns))
        return error_new("%s has changed since the recording, or is another machine's. With "
                         "`perf record --buildid-mmap`, any copy of the same build will do",
                         file->path);
    return image_open_fd(fd, file->path, NULL, &file->image);
}

/* Without a build id, the running kernel's serves unless the recording names another. */
static struct error *open_vdso(const struct recorded_files *files, struct mapped_file *file,
                               const char *build_id)
{
    const Elf64_Ehdr *const own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (own && (*build_id || !files->header->release || recorded_files_are_local(files->header)))
        TRY(image_open_bytes(own, own->e_shoff + (size_t)own->e_shnum * own->e_shentsize,
                             file->path, &file->image));
    if (*build_id && !keep_if_build(file, build_id))
        open_cached(file, build_id, "vdso");
    return file->image ? NULL : error_new("it is that of another kernel");
}

static struct error *open_image(const struct recorded_files *files, struct mapped_file *file,
                                const char *build_id)
{
    if (text_equal(file->path, "[vdso]"))
        return open_vdso(files, file, build_id);
    if (!*build_id)
        return open_by_inode(files, file);
    if (was_replaced_meanwhile(files, file))
        return error_new("%s was replaced during the recording", file->path);
    struct error *const error = open_build(file, file->path, build_id);
    if (!error || !open_cached(file, build_id, "elf"))
        return error;
    error_destroy(error);
    return NULL;
}

static bool is_file(const struct recorded_mapping *mapping)
{
    if (text_equal(mapping->path, "[vdso]"))
        return mapping->start > UINT32_MAX;
    return mapping->path[0] == '/' && !text_starts_with(mapping->path, "//anon") &&
           !file_cache_is_shared_memory(mapping->path);
}

struct mapped_file *recorded_files_open(struct recorded_files *files,
                                        const struct recorded_mapping *mapping)
{
    if (!is_file(mapping))
        return NULL;
    AUTO_FREE char *identity = string_format("%" PRIu64 " %" PRIu32 " %s %s", mapping->inode,
                                             mapping->generation, mapping->build_id, mapping->path);
    struct map_entry *const known =
        map_insert(&files->by_identity, (uintptr_t)string_pool_intern(&files->strings, identity));
    if (known->pointer)
        return known->pointer;
    AUTO_FREE char *path = string_copy(mapping->path);
    proc_strip_deleted(path);
    struct mapped_file *const file = known->pointer = memory_zeroed(1, sizeof *file);
    *file = (struct mapped_file){string_pool_intern(&files->strings, path), .inode = mapping->inode,
                                 .generation = mapping->generation};
    struct error *const error =
        open_image(files, file,
                   *mapping->build_id ? mapping->build_id
                                      : perf_header_build_id(files->header, mapping->path));
    file->failure = error ? string_copy(error->message) : NULL;
    error_destroy(error);
    return file;
}

void recorded_files_deinit(struct recorded_files *files, const struct file_cache *cache)
{
    map_for_each (entry, &files->by_identity)
        mapped_file_destroy(cache, entry->pointer);
    map_deinit(&files->by_identity);
    string_pool_deinit(&files->strings);
}
