/* dpkg keeps a list of each package's files. `dpkg -S` takes the better part of a second over them,
 * so they are read here, the likeliest first, and only for a moment. */
#include "symbolize/package.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/vector.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>

#define LIST_DIRECTORY "/var/lib/dpkg/info"
#define SEARCH_CPU_NS (5 * NS_PER_MS)

enum { LARGEST_LIST = 1 << 20 };

struct candidate {
    char *list;
    size_t likeness;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *const a = left, *const b = right;
    return COMPARE(b->likeness, a->likeness) ?: COMPARE(strlen(a->list), strlen(b->list));
}

/* How well the package's name begins like a part of the path; the file's own name counts double. */
static size_t likeness(const char *list, const char *path)
{
    size_t best = 0;
    for (const char *part = path; (part = strchr(part, '/'));) {
        size_t length = 0;
        for (part++; list[length] && list[length] == tolower((unsigned char)part[length]);)
            length++;
        if (!text_starts_with(part, "lib") || length > strlen("lib"))
            best = MAX(best, strchr(part, '/') ? length : 2 * length);
    }
    return best;
}

/* Packages still list /bin and /lib for files that are now in /usr. */
static bool lists_path(int directory, const char *list, const char *path)
{
    AUTO_CLOSE int fd = openat(directory, list, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *text = NULL;
    struct error *const error = file_read_fd(fd, LARGEST_LIST, &text, NULL);
    if (error) {
        error_destroy(error);
        return false;
    }
    AUTO_FREE char *line = string_format("\n%s\n", path);
    if (strstr(text, line))
        return true;
    line[strlen("/usr")] = '\n';
    return text_starts_with(path, "/usr/") && strstr(text, line + strlen("/usr"));
}

static bool is_packaged_place(const char *path)
{
    static const char *const places[] = {"/usr/", "/lib", "/bin/", "/sbin/"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (text_starts_with(path, places[i]))
            return !text_starts_with(path, "/usr/local/");
    return false;
}

char *package_owning(const char *path)
{
    DIR *const directory = is_packaged_place(path) ? opendir(LIST_DIRECTORY) : NULL;
    if (!directory)
        return NULL;
    AUTO_VECTOR(struct candidate) candidates = {0};
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (text_ends_with(entry->d_name, ".list"))
            vector_push(&candidates, {string_copy(entry->d_name), likeness(entry->d_name, path)});
    vector_sort(&candidates, compare_candidates);
    char *package = NULL;
    const uint64_t deadline = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + SEARCH_CPU_NS;
    vector_for_each (candidate, &candidates) {
        if (package || clock_read_ns(CLOCK_THREAD_CPUTIME_ID) > deadline)
            break;
        if (lists_path(dirfd(directory), candidate->list, path)) {
            const size_t length = strlen(candidate->list) - strlen(".list");
            package = string_format("%.*s", (int)MIN(length, strcspn(candidate->list, ":")),
                                    candidate->list);
        }
    }
    vector_for_each (candidate, &candidates)
        free(candidate->list);
    closedir(directory);
    return package;
}
