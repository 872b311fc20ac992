#include "store/database.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define TEMPORARY_PREFIX ".writing-"
#define DIGITS "0123456789"

enum { STAMP_LENGTH = 12, LONGEST_SERIAL = 9, LONGEST_NAME_PART = 64, CHECK_LENGTH = 4 };

static struct epoch epoch_at(int64_t start, unsigned serial)
{
    struct epoch epoch = {.start = start - start % 60, .serial = serial};
    struct tm parts;
    strftime(epoch.name, sizeof epoch.name, "%Y%m%d%H%M", gmtime_r(&(time_t){start}, &parts));
    if (serial)
        snprintf(epoch.name + STAMP_LENGTH, sizeof epoch.name - STAMP_LENGTH, "-%03u", serial);
    return epoch;
}

bool epoch_parse(const char *name, struct epoch *out)
{
    struct tm parts = {0};
    if (strspn(name, DIGITS) != STAMP_LENGTH || strlen(name) > STAMP_LENGTH + 1 + LONGEST_SERIAL ||
        !strptime(name, "%Y%m%d%H%M", &parts) || parts.tm_year < 70)
        return false;
    const char *const serial = name + STAMP_LENGTH;
    *out = epoch_at(timegm(&parts), *serial ? (unsigned)strtoul(serial + 1, NULL, 10) : 0);
    return text_equal(out->name, name);
}

int epoch_compare(const struct epoch *a, const struct epoch *b)
{
    return COMPARE(a->start, b->start) ?: COMPARE(a->serial, b->serial);
}

static int compare_epochs(const void *a, const void *b)
{
    return epoch_compare(a, b);
}

struct error *database_list_epochs(const char *database, struct epoch_list *out)
{
    DIR *const directory = opendir(database);
    if (!directory)
        return error_errno(errno, "cannot read the database %s", database);
    struct epoch epoch;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (epoch_parse(entry->d_name, &epoch))
            vector_push(out, epoch);
    closedir(directory);
    vector_sort(out, compare_epochs);
    return NULL;
}

struct epoch epoch_next(const char *database, const struct epoch *previous, int64_t now)
{
    AUTO_FREE struct epoch_list taken = {0};
    error_destroy(database_list_epochs(database, &taken));
    if (previous)
        vector_push(&taken, *previous);
    struct epoch next = epoch_at(now, 0);
    vector_for_each (epoch, &taken)
        if (epoch->start == next.start && epoch->serial >= next.serial)
            next = epoch_at(now, epoch->serial + 1);
    return next;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct directory_entry *)a)->name,
                  ((const struct directory_entry *)b)->name);
}

bool directory_list(int directory, mode_t type, struct directory_listing *out)
{
    const int fd = directory_open(directory, ".");
    DIR *const stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return false;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        const char *const name = entry->d_name;
        if (text_equal(name, ".") || text_equal(name, "..") ||
            fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            (status.st_mode & S_IFMT) != type)
            continue;
        const uint64_t modified =
            (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
        vector_push(out,
                    {string_copy(name), (uint64_t)status.st_size,
                     (uint64_t)MAX(status.st_size, status.st_blocks * 512), (int64_t)modified});
    }
    closedir(stream);
    vector_sort(out, compare_entries);
    return true;
}

void directory_listing_deinit(struct directory_listing *listing)
{
    vector_for_each (entry, listing)
        free(entry->name);
    vector_deinit(listing);
}

int directory_open(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int directory_make(int parent, const char *name, mode_t file_mode)
{
    const bool is_new = mkdirat(parent, name, S_IRWXU) == 0;
    if (!is_new && errno != EEXIST)
        return -1;
    const int fd = directory_open(parent, name);
    struct stat status;
    if (is_new && fd >= 0 && fstat(fd, &status) == 0) {
        /* Whoever may read the files may search the directory; an inherited group stays. */
        fchmod(fd, file_mode | (file_mode & 0444) >> 2 | (status.st_mode & S_ISGID));
        AUTO_CLOSE int above = directory_open(fd, "..");
        fsync(above);
    }
    return fd;
}

static bool write_all(int fd, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written = write(fd, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

bool directory_write(int directory, const char *name, mode_t mode, const void *bytes, size_t size)
{
    AUTO_FREE char *temporary = string_format(TEMPORARY_PREFIX "%d", gettid());
    unlinkat(directory, temporary, 0);
    int fd = file_open_unnamed(directory, ".", 0600);
    const bool is_unnamed = fd >= 0;
    if (!is_unnamed)
        fd = openat(directory, temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    fchmod(fd, mode);
    const bool is_written = write_all(fd, bytes, size) && fsync(fd) == 0 &&
                            (!is_unnamed || file_link(fd, directory, temporary)) &&
                            renameat(directory, temporary, directory, name) == 0;
    const int errnum = errno;
    close(fd);
    if (!is_written)
        unlinkat(directory, temporary, 0);
    errno = errnum;
    return is_written;
}

static bool is_temporary(const char *name)
{
    if (!text_starts_with(name, TEMPORARY_PREFIX))
        return false;
    const char *const id = name + strlen(TEMPORARY_PREFIX);
    return *id && !id[strspn(id, DIGITS)];
}

/* Not through `directory_list`, which would look at every file of the database. */
static void sweep_epoch(const char *database, const struct epoch *epoch, const char *host)
{
    AUTO_FREE char *path = string_format("%s/%s", database, epoch->name);
    AUTO_CLOSE int parent = directory_open(AT_FDCWD, path);
    const int fd = directory_open(parent, host);
    DIR *const stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return;
    for (const struct dirent *entry; (entry = readdir(stream));)
        if (is_temporary(entry->d_name))
            unlinkat(fd, entry->d_name, 0);
    closedir(stream);
}

void database_sweep(const char *database, const char *host)
{
    AUTO_FREE struct epoch_list epochs = {0};
    error_destroy(database_list_epochs(database, &epochs));
    vector_for_each (epoch, &epochs)
        sweep_epoch(database, epoch, host);
}

/* FNV-1a. */
uint64_t database_hash(uint64_t hash, const void *bytes, size_t size)
{
    hash = hash ?: 0xcbf29ce484222325U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    return hash;
}

/* A name that needs no quoting in a shell, and is neither hidden nor an option. */
static char *plain_name(const char *text)
{
    char *const name = string_format("%.*s", LONGEST_NAME_PART, *text ? text : "unknown");
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr(".+-", *at)))
            *at = '_';
    return name;
}

char *database_host_name(void)
{
    struct utsname machine = {0};
    uname(&machine);
    return plain_name(machine.nodename);
}

static char *with_checksum(const char *name, size_t length)
{
    return string_format("%.*s%04" PRIx64 DATABASE_PROFILE_SUFFIX, (int)length, name,
                         database_hash(0, name, length) >> 16 & 0xffff);
}

char *database_file_name(const struct profile_mapping *image, const char *label)
{
    const char *const id = *image->build_id       ? image->build_id
                           : *image->content_hash ? image->content_hash
                                                  : image->path;
    const uint64_t key = database_hash(database_hash(0, id, strlen(id) + 1), label, strlen(label));
    AUTO_FREE char *plain_image = plain_name(text_base_name(image->path));
    AUTO_FREE char *plain_label = plain_name(label);
    AUTO_FREE char *name = string_format("%s%s%s-%016" PRIx64, plain_image, *label ? "@" : "",
                                         *label ? plain_label : "", key);
    return with_checksum(name, strlen(name));
}

bool database_owns_file(const char *name)
{
    if (is_temporary(name) || text_equal(name, DATABASE_SUMMARY) ||
        text_equal(name, DATABASE_HEADER))
        return true;
    const size_t ending = CHECK_LENGTH + strlen(DATABASE_PROFILE_SUFFIX);
    if (strlen(name) <= ending)
        return false;
    AUTO_FREE char *expected = with_checksum(name, strlen(name) - ending);
    return text_equal(name, expected);
}

bool database_owns_path(const char *path)
{
    AUTO_FREE char *copy = string_copy(path);
    struct epoch epoch;
    return database_owns_file(text_base_name(path)) &&
           epoch_parse(text_base_name(dirname(dirname(copy))), &epoch);
}
