#include "target/memory.h"

#include "base/file.h"
#include "target/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

/* A seccomp filter may deny the direct calls and still leave /proc open. */
static bool is_denied(int errnum)
{
    return errnum == EPERM || errnum == ENOSYS;
}

size_t target_read_ranges(pid_t tid, const struct iovec *ranges, size_t count, void *buffer)
{
    struct iovec local = {buffer, 0};
    for (size_t i = 0; i < count; i++)
        local.iov_len += ranges[i].iov_len;
    ssize_t got = process_vm_readv(tid, &local, 1, ranges, count, 0);
    if (got >= 0 || !is_denied(errno))
        return (size_t)MAX(got, 0);
    AUTO_CLOSE int fd = proc_open(tid, "mem", O_RDONLY);
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        got = pread(fd, (char *)buffer + total, ranges[i].iov_len, (off_t)ranges[i].iov_base);
        total += (size_t)MAX(got, 0);
        if (got != (ssize_t)ranges[i].iov_len)
            break;
    }
    return total;
}

size_t target_read(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    return target_read_ranges(tid, &(struct iovec){(void *)address, size}, 1, buffer);
}

static bool is_writable(pid_t tid, uint64_t address, size_t size)
{
    AUTO_FREE char *maps = proc_read(tid, "maps");
    struct proc_mapping mapping;
    for (char *at = maps; at && proc_next_mapping(&at, &mapping);)
        if (mapping.start <= address && address + size <= mapping.end)
            return mapping.is_writable;
    return false;
}

bool target_write(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    const struct iovec local = {(void *)bytes, size};
    const struct iovec remote = {(void *)address, size};
    ssize_t put = process_vm_writev(tid, &local, 1, &remote, 1, 0);
    if (put < 0 && is_denied(errno) && is_writable(tid, address, size)) {
        AUTO_CLOSE int fd = proc_open(tid, "mem", O_WRONLY);
        put = pwrite(fd, bytes, size, (off_t)address);
    }
    return put == (ssize_t)size;
}

size_t target_reader(void *tid, uint64_t address, void *buffer, size_t size)
{
    return target_read(*(const pid_t *)tid, address, buffer, size);
}
