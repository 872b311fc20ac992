#include "base/file.h"

#include "base/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { READ_SIZE = 4096 };

static struct error *too_large(size_t limit)
{
    struct error *const error = error_new("it is larger than the limit of %zu bytes", limit);
    error->errnum = EFBIG;
    return error;
}

struct error *file_read_fd(int fd, size_t limit, char **bytes, size_t *size)
{
    struct stat status;
    const size_t expected = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    if (expected > limit)
        return too_large(limit);
    AUTO_VECTOR(char) buffer = {0};
    vector_reserve(&buffer, expected + READ_SIZE);
    for (;;) {
        vector_reserve(&buffer, buffer.count + READ_SIZE);
        const ssize_t got = read(fd, buffer.items + buffer.count, buffer.capacity - buffer.count);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return error_errno(errno, "reading failed");
        buffer.count += (size_t)MAX(got, 0);
        if (buffer.count > limit)
            return too_large(limit);
    }
    buffer.items[buffer.count] = '\0';
    if (size)
        *size = buffer.count;
    *bytes = TAKE(buffer.items);
    return NULL;
}

struct error *file_read(const char *path, size_t limit, char **bytes, size_t *size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_errno(errno, "cannot read %s", path);
    return error_wrap(file_read_fd(fd, limit, bytes, size), "cannot read %s", path);
}
