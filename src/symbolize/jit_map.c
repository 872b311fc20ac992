#include "symbolize/jit_map.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbolize/hex_field.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    LARGEST_MAP = 1 << 30,
    CLOCK_SLACK_SECONDS = 2, /* start times are coarse */
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool parse_line(char *line, char *end, struct image_symbol *out)
{
    while (end > line && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    if (text_starts_with(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    line += strspn(line, " \t");
    if (!hex_field_read(&line, &out->address) || !hex_field_read(&line, &out->size))
        return false;
    out->name = line;
    return *line && out->address + out->size > out->address;
}

void jit_map_parse(struct jit_map *map, char *text, size_t size)
{
    *map = (struct jit_map){.text = text};
    /* A map that is written through a mapping is padded with NULs. */
    for (char *line = text, *end; line < text + size; line = end + 1) {
        end = line + strcspn(line, "\r\n");
        const bool is_ended = *end;
        struct image_symbol symbol = {0};
        if (!parse_line(line, end, &symbol))
            continue;
        if (is_ended)
            range_index_add(&map->index, symbol.address, symbol.address + symbol.size,
                            (uint32_t)(symbol.name - text));
        else
            map->unended = symbol;
    }
    range_index_seal(&map->index);
}

int jit_map_open_directory(const struct jit_process *process)
{
    AUTO_FREE char *path = string_format("/proc/%d/root/tmp", process->pid);
    const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    const int directory = open(path, flags);
    /* The id that it has in a container is another process's here. */
    const bool is_contained = process->inner_pid && process->inner_pid != process->pid;
    return directory >= 0 || is_contained ? directory : open("/tmp", flags);
}

/* Anybody may write to /tmp, and process ids are used again. */
static struct error *check_origin(int fd, const char *name, const struct jit_process *process)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return error_new("/tmp/%s is not a regular file", name);
    if (status.st_uid != process->uid && status.st_uid != 0)
        return error_new("/tmp/%s belongs to another user", name);
    if (status.st_mtime < process->start_time_ns / (int64_t)NS_PER_SECOND - CLOCK_SLACK_SECONDS)
        return error_new("/tmp/%s is older than the process", name);
    return NULL;
}

struct error *jit_map_read(struct jit_map *map, int directory, const struct jit_process *process)
{
    AUTO_FREE char *name = string_format("perf-%d.map", process->inner_pid ?: process->pid);
    if (directory < 0)
        return error_new("the /tmp of process %d cannot be opened", process->pid);
    AUTO_CLOSE int fd =
        openat(directory, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 && errno == ENOENT)
        return error_new("there is no /tmp/%s", name);
    if (fd < 0 && errno == ELOOP)
        return error_new("/tmp/%s is a symbolic link", name);
    if (fd < 0)
        return error_errno(errno, "cannot read /tmp/%s", name);
    TRY(check_origin(fd, name, process));
    char *text;
    size_t size;
    TRY(error_wrap(file_read_fd(fd, LARGEST_MAP, &text, &size), "cannot read /tmp/%s", name));
    jit_map_parse(map, text, size);
    return NULL;
}

bool jit_map_find(const struct jit_map *map, uint64_t address, struct image_symbol *out)
{
    const struct indexed_range *const range = range_index_find(&map->index, address);
    if (range)
        *out = (struct image_symbol){range->start, range->end - range->start,
                                     map->text + range->value};
    else if (address - map->unended.address < map->unended.size)
        *out = map->unended;
    else
        return false;
    return true;
}

void jit_map_deinit(struct jit_map *map)
{
    free(TAKE(map->text));
    range_index_deinit(&map->index);
}
