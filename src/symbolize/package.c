/* dpkg keeps a list of each package's files. `dpkg -S` takes the better part of a second over them,
 * so they are read here, the likeliest first, and only for a moment. */
#include "symbolize/package.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>

#define LIST_DIRECTORY "/var/lib/dpkg/info"
#define SEARCH_CPU_NS (3 * NS_PER_MS)

enum { LARGEST_LIST = 1 << 20 };

static int compare_lists(const void *left, const void *right)
{
    const struct package_list *const a = left, *const b = right;
    return COMPARE(b->likeness, a->likeness) ?: COMPARE(strlen(a->name), strlen(b->name));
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
static bool lists_path(const char *list, const char *path)
{
    AUTO_FREE char *file = string_format(LIST_DIRECTORY "/%s", list);
    AUTO_FREE char *text = NULL;
    struct error *const error = file_read(file, LARGEST_LIST, &text, NULL);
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

static void find_lists(struct package_finder *finder)
{
    DIR *const directory = opendir(LIST_DIRECTORY);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (text_ends_with(entry->d_name, ".list"))
            vector_push(&finder->lists,
                        {arena_string(&finder->names, entry->d_name, strlen(entry->d_name))});
    closedir(directory);
}

char *package_owning(struct package_finder *finder, const char *path)
{
    if (!is_packaged_place(path))
        return NULL;
    if (!finder->lists.count)
        find_lists(finder);
    vector_for_each (list, &finder->lists)
        list->likeness = likeness(list->name, path);
    vector_sort(&finder->lists, compare_lists);
    const uint64_t deadline = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + SEARCH_CPU_NS;
    vector_for_each (list, &finder->lists) {
        const size_t length = MIN(strlen(list->name) - strlen(".list"), strcspn(list->name, ":"));
        if (lists_path(list->name, path))
            return string_format("%.*s", (int)length, list->name);
        if (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) > deadline)
            break;
    }
    return NULL;
}

void package_finder_deinit(struct package_finder *finder)
{
    vector_deinit(&finder->lists);
    arena_deinit(&finder->names);
}
