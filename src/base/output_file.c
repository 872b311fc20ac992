#include "base/output_file.h"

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

/* An unnamed file leaves nothing behind when profkit is killed; not every file system has them. */
static int open_beside(struct output_file *file, mode_t mode)
{
    file->final = resolve(file->path);
    if (!file->final)
        return -1;
    AUTO_FREE char *directory = directory_of(file->final);
    if (access("/proc/self/fd", X_OK) == 0) {
        const int fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
        if (fd >= 0)
            return fd;
    }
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
    if (fd >= 0 && (out->stream = fdopen(fd, "w")))
        return NULL;
    struct error *const error = error_errno(errno, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    output_file_discard(out);
    return error_remedy(error, "Name a file in a directory that you can write to.");
}

static bool give_name(struct output_file *file)
{
    if (!file->temporary) {
        AUTO_FREE char *self = string_format("/proc/self/fd/%d", fileno(file->stream));
        file->temporary = temporary_name(file->final);
        if (linkat(AT_FDCWD, self, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) != 0)
            return false;
    }
    if (rename(file->temporary, file->final) != 0)
        return false;
    free(TAKE(file->temporary));
    return true;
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
