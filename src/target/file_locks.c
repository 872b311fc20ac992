#include "target/file_locks.h"

#include "base/text.h"
#include "target/memory.h"
#include "target/proc.h"

#include <fcntl.h>

/* "lock:\t1: POSIX  ADVISORY  WRITE 4242 08:01:1234 0 EOF" */
static bool is_conflict(char *line, const struct file_lock *wanted)
{
    enum { FAMILY = 2, ACCESS = 4, FIRST = 7, LAST, WORD_COUNT };
    const char *words[WORD_COUNT];
    char *rest = NULL;
    for (size_t i = 0; i < WORD_COUNT; i++)
        if (!(words[i] = strtok_r(i ? NULL : line, " \t", &rest)))
            return false;
    const bool is_flock = text_equal(words[FAMILY], "FLOCK");
    const uint64_t last =
        text_equal(words[LAST], "EOF") ? UINT64_MAX : strtoull(words[LAST], NULL, 10);
    return (is_flock || text_equal(words[FAMILY], "POSIX") ||
            text_equal(words[FAMILY], "OFDLCK")) &&
           is_flock == wanted->is_flock &&
           (wanted->is_exclusive || text_equal(words[ACCESS], "WRITE")) &&
           strtoull(words[FIRST], NULL, 10) <= wanted->last && last >= wanted->first;
}

bool file_locks_parse_conflict(const char *text, const struct file_lock *wanted)
{
    AUTO_FREE char *copy = string_copy(text);
    for (char *rest = copy; rest;) {
        char *const line = strsep(&rest, "\n");
        if (text_starts_with(line, "lock:") && is_conflict(line, wanted))
            return true;
    }
    return false;
}

static char *read_info(pid_t tid, int fd)
{
    AUTO_FREE char *name = string_format("fdinfo/%d", fd);
    return proc_read(tid, name);
}

char *file_locks_read(pid_t tid, int fd)
{
    AUTO_FREE char *text = read_info(tid, fd);
    return text && strstr(text, "\nlock:") ? TAKE(text) : NULL;
}

struct file_lock file_locks_request(pid_t tid, int fd, uint64_t address)
{
    const struct file_lock unknown = {.first = UINT64_MAX};
    struct flock request;
    if (!address || target_read(tid, address, &request, sizeof request) != sizeof request ||
        request.l_len < 0)
        return unknown;
    uint64_t first = (uint64_t)request.l_start;
    if (request.l_whence != SEEK_SET) {
        AUTO_FREE char *text = request.l_whence == SEEK_CUR ? read_info(tid, fd) : NULL;
        if (!text || !text_starts_with(text, "pos:"))
            return unknown;
        first += strtoull(text + strlen("pos:"), NULL, 10);
    }
    return (struct file_lock){false, request.l_type == F_WRLCK, first,
                              request.l_len ? first + (uint64_t)request.l_len - 1 : UINT64_MAX};
}
