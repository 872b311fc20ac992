/* Finds the source of a frame of Python, Java or JavaScript. Its path is as the target knew it: it
 * may lie in a container, and Java's is relative to a directory that nobody has recorded. Where a
 * file of that name could be a stranger, it must prove itself. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "profile/keys.h"
#include "profile/scripts.h"
#include "report/html/page.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

enum {
    LARGEST_FILE = 32 << 20,
    NEAR_LINES = 20, /* decorators and parameters lie between a function's start and its name */
    LONGEST_FUNCTION = 300,
    MOST_PARENTS = 3,
    MOST_DIRECTORIES = 16,
    MOST_USERS = 16,
    MOST_CHECKED = 64,
};

enum proof { PROOF_NONE, PROOF_NOT_WRONG, PROOF_RIGHT };

struct search {
    const struct profile *profile;
    const struct html_source *source;
    int root;
    enum proof needed;
    int64_t started; /* the target, in seconds */
    bool *is_newer;
};

static bool is_named_like_script(const char *path)
{
    static const char *const endings[] = {".py",  ".pyw", ".js",   ".mjs", ".cjs",   ".jsx",
                                          ".ts",  ".mts", ".cts",  ".tsx", ".java",  ".kt",
                                          ".kts", ".clj", ".wsgi", ".pyx", ".scala", ".groovy"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(path, endings[i]))
            return true;
    return false;
}

/* A command has no ending, and names its interpreter instead. */
static bool starts_like_script(int fd)
{
    char line[128] = {0};
    if (pread(fd, line, sizeof line - 1, 0) <= 0)
        return false;
    line[strcspn(line, "\n")] = '\0';
    return text_starts_with(line, "#!") && (strstr(line, "python") || strstr(line, "node"));
}

/* By the name that the file has once links are followed. */
static bool is_script(int fd)
{
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", fd);
    char real[PATH_MAX] = {0};
    return (readlink(link, real, sizeof real - 1) > 0 && is_named_like_script(real)) ||
           starts_like_script(fd);
}

/* The last part of a qualified name, or NULL if the source would not spell it. */
static const char *spelled_name(const char *name)
{
    const char *const dot = strrchr(name, '.');
    const char *const last = dot ? dot + 1 : name;
    return *last && !last[strcspn(last, "<>()[]$ ")] ? last : NULL;
}

static enum proof proof_in(const char *text, const struct html_source *source)
{
    AUTO_VECTOR(const char *) lines = {0};
    const char *at = text;
    for (; *at; at += *at == '\n') {
        vector_push(&lines, at);
        at += strcspn(at, "\n");
    }
    const size_t count = lines.count;
    vector_push(&lines, at);
    CLEANUP(map_deinit) struct map seen = {0};
    size_t checked = 0, found = 0;
    for (size_t i = 0; i < source->site_count && checked < MOST_CHECKED; i++) {
        const struct html_site site = source->sites[i];
        const struct named_function *const function =
            &source->names->functions.items[site.function];
        const char *const name = spelled_name(function->name);
        if (!site.line || !name || map_insert(&seen, site.function)->value++)
            continue;
        const size_t start = function->line ?: site.line;
        const size_t first = start - MIN(start, function->line ? NEAR_LINES : LONGEST_FUNCTION);
        const size_t end = MIN(start + NEAR_LINES, count);
        checked++;
        found += first < end &&
                 memmem(lines.items[first], (size_t)(lines.items[end] - lines.items[first]), name,
                        strlen(name));
    }
    if (2 * found < checked || source->sites[source->site_count - 1].line > count)
        return PROOF_NONE;
    return found ? PROOF_RIGHT : PROOF_NOT_WRONG;
}

/* A script may give any path as its own, and root must not read for it what it could not. */
static int open_as_target(const struct search *search, const char *path)
{
    int fd = -1;
    size_t tried = 0;
    vector_for_each (property, &search->profile->properties) {
        if (fd >= 0 || !text_equal(property->key, PROPERTY_SCRIPT_USER) || tried++ >= MOST_USERS)
            continue;
        char *group = NULL;
        const uid_t user = (uid_t)strtoul(property->value, &group, 10);
        fd = file_open_regular_as(search->root, path, user, (gid_t)strtoul(group, NULL, 10));
    }
    return tried ? fd : file_open_regular(search->root, path);
}

static char *read_script(const struct search *search, const char *path)
{
    AUTO_CLOSE int fd = open_as_target(search, path);
    struct stat status;
    AUTO_FREE char *text = NULL;
    if (fd >= 0 && fstat(fd, &status) == 0 && is_script(fd))
        error_destroy(file_read_fd(fd, LARGEST_FILE, &text, NULL));
    if (!text)
        return NULL;
    /* A file that has not changed and still does not fit is not what ran: a loader has translated
     * it, or code was compiled under its name. */
    const bool is_newer = search->started && status.st_mtime > search->started;
    if (proof_in(text, search->source) <
        MAX(search->needed, is_newer ? PROOF_NONE : PROOF_NOT_WRONG))
        return NULL;
    *search->is_newer = is_newer;
    return TAKE(text);
}

/* Classes lie beside their sources, or in a directory of the same project. */
static char *read_near(const struct search *search, const char *start)
{
    static const char *const below[] = {"", "src/", "src/main/java/", "src/test/java/",
                                        "src/main/kotlin/"};
    AUTO_FREE char *directory = string_copy(start);
    char *text = NULL;
    for (size_t up = 0; !text && up <= MOST_PARENTS && *directory == '/'; up++) {
        for (size_t i = 0; !text && i < COUNT_OF(below); i++) {
            AUTO_FREE char *path =
                string_format("%s/%s%s", directory, below[i], search->source->file->path);
            text = read_script(search, path);
        }
        *strrchr(directory, '/') = '\0';
    }
    return text;
}

static char *read_in_root(struct search search)
{
    const char *path = search.source->file->path;
    path += text_starts_with(path, "file:///") ? strlen("file://") : 0;
    if (*path == '/')
        return text_starts_with(path, "/proc/") ? NULL : read_script(&search, path);
    if (!is_named_like_script(path))
        return NULL;
    search.needed = PROOF_RIGHT;
    char *text = NULL;
    size_t tried = 0;
    vector_for_each (property, &search.profile->properties)
        if (!text && text_equal(property->key, PROPERTY_SCRIPT_DIRECTORY) &&
            tried++ < MOST_DIRECTORIES)
            text = read_near(&search, property->value);
    return text;
}

char *html_read_script(const struct html_source *source, const struct profile *profile,
                       const struct source_access *access, bool *is_newer)
{
    const uint64_t started_ns =
        profile_property_number(profile, PROPERTY_LAUNCH_TIME) ?: (uint64_t)profile->time_ns;
    struct search search = {
        profile, source, AT_FDCWD, PROOF_NOT_WRONG, (int64_t)(started_ns / NS_PER_SECOND),
        is_newer};
    char *text = NULL;
    for (size_t i = 0; !text && source->site_count && i < access->root_count; i++) {
        search.root = access->roots[i];
        text = read_in_root(search);
    }
    /* Only `sample` notes which processes had a root of their own. */
    const bool is_of_this_root = text_equal(profile_tool(profile), "sample") &&
                                 !profile_property(profile, PROPERTY_SCRIPT_ROOT);
    search.root = AT_FDCWD;
    search.needed = is_of_this_root ? PROOF_NONE : PROOF_RIGHT;
    return text || !source->site_count ? text : read_in_root(search);
}
