#include "base/output_file.h"

#include "base/file.h"
#include "base/notice.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static char *directory_of(const char *path)
{
    AUTO_FREE char *copy = string_copy(path);
    return string_copy(dirname(copy));
}

static char *temporary_name(const char *final)
{
    unsigned long long noise = (unsigned long long)getpid();
    (void)!getrandom(&noise, sizeof noise, GRND_NONBLOCK);
    AUTO_FREE char *directory = directory_of(final);
    return string_format("%s/.profkit-%016llx.tmp", directory, noise);
}

/* NULL, with errno set, if `path` cannot name a file. */
static char *resolve(const char *path)
{
    char *const existing = realpath(path, NULL);
    if (existing || errno != ENOENT || !*text_base_name(path))
        return existing;
    AUTO_FREE char *given = directory_of(path);
    AUTO_FREE char *directory = realpath(given, NULL);
    return directory ? string_format("%s/%s", directory, text_base_name(path)) : NULL;
}

static int open_beside(struct output_file *file, mode_t mode)
{
    file->final = resolve(file->path);
    if (!file->final)
        return -1;
    AUTO_FREE char *directory = directory_of(file->final);
    const int fd = file_open_unnamed(AT_FDCWD, directory, mode);
    if (fd >= 0)
        return fd;
    file->temporary = temporary_name(file->final);
    return open(file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
}

static int open_descriptor(struct output_file *file, mode_t mode)
{
    const char *const path = file->path;
    if (text_equal(path, "-") || text_equal(path, "/dev/stdout"))
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (text_equal(path, "/dev/stderr"))
        return fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
    struct stat old;
    if (stat(path, &old) != 0)
        return open_beside(file, mode);
    if (!S_ISREG(old.st_mode) || text_starts_with(path, "/dev/fd/") ||
        text_starts_with(path, "/proc/"))
        return open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    if (access(path, W_OK) != 0)
        return -1;
    const int fd = open_beside(file, mode);
    if (fd >= 0)
        fchmod(fd, old.st_mode & ACCESSPERMS);
    return fd;
}

struct error *output_file_open(const char *path, mode_t mode, struct output_file *out)
{
    *out = (struct output_file){.path = string_copy(path)};
    const int fd = open_descriptor(out, mode);
    if (fd >= 0 && (out->final ? stat(out->final, &out->old) : fstat(fd, &out->old)) != 0)
        out->old = (struct stat){0};
    if (fd >= 0 && (out->stream = fdopen(fd, "w")))
        return NULL;
    struct error *const error = error_errno(errno, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    output_file_discard(out);
    return error_remedy(error, "Name a file in a directory that you can write to.");
}

static bool is_same(const struct stat *status, int parent, const char *path)
{
    struct stat other;
    return fstatat(parent, path, &other, 0) == 0 && other.st_dev == status->st_dev &&
           other.st_ino == status->st_ino;
}

bool output_file_is_at(const struct output_file *file, int parent, const char *path)
{
    if (file->old.st_mode)
        return is_same(&file->old, parent, path);
    if (!file->final || !text_equal(text_base_name(file->final), text_base_name(path)))
        return false;
    AUTO_FREE char *own = directory_of(file->final);
    AUTO_FREE char *other = directory_of(path);
    struct stat directory;
    return stat(own, &directory) == 0 && is_same(&directory, parent, other);
}

bool output_file_is_standard(const struct output_file *file)
{
    return text_equal(file->path, "-") || text_equal(file->path, "/dev/stdout") ||
           text_equal(file->path, "/dev/stderr");
}

static void give_way(struct output_file *file)
{
    AUTO_FREE char *wanted = string_copy(file->final);
    struct stat status;
    for (unsigned serial = 1; lstat(file->final, &status) == 0; serial++) {
        free(file->final);
        file->final = string_format("%s.%u", wanted, serial);
    }
    if (!text_equal(wanted, file->final))
        notice("%s was made during the run, so it is kept, and the output goes to %s", file->path,
               file->final);
}

static bool give_name(struct output_file *file)
{
    if (file->gives_way)
        give_way(file);
    if (!file->temporary) {
        if (file_link(fileno(file->stream), AT_FDCWD, file->final))
            return true;
        file->temporary = temporary_name(file->final);
        if (!file_link(fileno(file->stream), AT_FDCWD, file->temporary))
            return false;
    }
    if (rename(file->temporary, file->final) != 0)
        return false;
    free(TAKE(file->temporary));
    return true;
}

void output_file_publish(struct output_file *file)
{
    if (file->final && !file->gives_way && give_name(file))
        free(TAKE(file->final));
}

struct error *output_file_commit(struct output_file *file)
{
    struct error *error = NULL;
    if (fflush(file->stream) != 0 || ferror(file->stream) || (file->final && !give_name(file)))
        error = error_errno(errno ? errno : EIO, "cannot write %s", file->path);
    output_file_discard(file);
    return error;
}

void output_file_discard(struct output_file *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
    free(file->final);
    free(file->path);
    *file = (struct output_file){0};
}
