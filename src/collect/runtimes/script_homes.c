#include "collect/runtimes/script_homes.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "profile/scripts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

enum { MOST_ROOTS = 16, MOST_USERS = 16, MOST_DIRECTORIES = 16, LONGEST_COMMAND = 1 << 20 };

static const int DIRECTORY_FLAGS = O_PATH | O_DIRECTORY | O_CLOEXEC;

static uint64_t identity_of_root(pid_t id)
{
    AUTO_CLOSE int root = proc_open(id, "root", DIRECTORY_FLAGS);
    struct stat status;
    if (root < 0 || fstat(root, &status) != 0)
        return 0;
    return hash_combine(hash_combine(status.st_dev, status.st_ino), proc_namespace(id, "mnt")) >> 1;
}

static void open_root(struct script_homes *homes, pid_t id)
{
    const int root = proc_open(id, "root", DIRECTORY_FLAGS);
    if (root >= 0)
        vector_push(&homes->roots, root);
}

static void note_root(struct script_homes *homes, struct profile *profile,
                      const struct thread *thread)
{
    const uint64_t identity = identity_of_root(thread->tid);
    if (!identity || identity == identity_of_root(getpid()) ||
        homes->seen_roots.count >= MOST_ROOTS || map_insert(&homes->seen_roots, identity)->value++)
        return;
    const pid_t pid = thread->process->pid;
    profile_add_property(profile, PROPERTY_SCRIPT_ROOT, "%d %" PRId64, pid, proc_start_time(pid));
    if (!homes->holds_roots)
        return;
    open_root(homes, thread->tid);
    /* The volumes that are mounted in the root last only as long as the namespace. */
    vector_push(&homes->namespaces, proc_open(thread->tid, "ns/mnt", O_RDONLY));
}

static void note_user(struct script_homes *homes, struct profile *profile, pid_t id)
{
    struct proc_status status;
    const size_t before = profile->properties.count;
    if (homes->user_count < MOST_USERS && proc_read_status(id, &status))
        profile_add_property_once(profile, PROPERTY_SCRIPT_USER, "%u %u", status.effective_uid,
                                  status.effective_gid);
    homes->user_count += profile->properties.count - before;
}

static void note_directory(struct script_homes *homes, struct profile *profile,
                           const char *working_directory, const char *path)
{
    AUTO_FREE char *whole = *path == '/' ? string_copy(path)
                            : !*path || text_equal(path, ".")
                                ? string_copy(working_directory)
                                : string_format("%s/%s", working_directory, path);
    if (text_ends_with(whole, ".jar") || text_ends_with(whole, ".java") ||
        text_ends_with(whole, "/*"))
        *strrchr(whole, '/') = '\0';
    const size_t before = profile->properties.count;
    if (*whole && homes->directory_count < MOST_DIRECTORIES)
        profile_add_property_once(profile, PROPERTY_SCRIPT_DIRECTORY, "%s", whole);
    homes->directory_count += profile->properties.count - before;
}

static bool precedes_class_path(const char *word)
{
    return text_equal(word, "-cp") || text_equal(word, "-classpath") ||
           text_equal(word, "--class-path") || text_equal(word, "-jar");
}

static void note_class_path(struct script_homes *homes, struct profile *profile, pid_t id,
                            const char *working_directory)
{
    AUTO_CLOSE int fd = proc_open(id, "cmdline", O_RDONLY);
    AUTO_FREE char *words = NULL;
    size_t size = 0;
    if (fd >= 0)
        error_destroy(file_read_fd(fd, LONGEST_COMMAND, &words, &size));
    bool is_path = false;
    for (char *word = words, *next; words && word < words + size; word = next) {
        next = word + strlen(word) + 1;
        const bool is_wanted = is_path || text_ends_with(word, ".java");
        is_path = precedes_class_path(word);
        for (char *rest = word, *part; is_wanted && (part = strsep(&rest, ":"));)
            note_directory(homes, profile, working_directory, part);
    }
}

void script_homes_note(struct script_homes *homes, struct profile *profile,
                       const struct thread *thread)
{
    if (map_insert(&homes->seen_processes, thread->process->instance)->value++)
        return;
    note_root(homes, profile, thread);
    note_user(homes, profile, thread->tid);
    if (homes->directory_count >= MOST_DIRECTORIES)
        return;
    AUTO_FREE char *link = string_format("/proc/%d/cwd", thread->tid);
    char directory[PATH_MAX] = {0};
    if (readlink(link, directory, sizeof directory - 1) <= 0 || *directory != '/')
        return;
    note_directory(homes, profile, directory, "");
    if (!homes->skips_arguments)
        note_class_path(homes, profile, thread->tid, directory);
}

void script_homes_reopen(struct script_homes *homes, const struct profile *profile)
{
    vector_for_each (property, &profile->properties) {
        if (!text_equal(property->key, PROPERTY_SCRIPT_ROOT) || homes->roots.count >= MOST_ROOTS)
            continue;
        char *rest = NULL;
        const long pid = strtol(property->value, &rest, 10);
        const uint64_t saved_ns = strtoull(rest, NULL, 10);
        const uint64_t found_ns =
            pid > 0 && pid <= INT_MAX ? (uint64_t)proc_start_time((pid_t)pid) : 0;
        /* The clock may have been set since. */
        if (found_ns && MAX(saved_ns, found_ns) - MIN(saved_ns, found_ns) < NS_PER_SECOND)
            open_root(homes, (pid_t)pid);
    }
}

struct error *script_homes_add_root(struct script_homes *homes, const char *path)
{
    const int root = open(path, DIRECTORY_FLAGS);
    if (root < 0)
        return error_errno(errno, "cannot open the directory %s", path);
    vector_push(&homes->roots, root);
    return NULL;
}

void script_homes_deinit(struct script_homes *homes)
{
    vector_for_each (fd, &homes->roots)
        file_close(fd);
    vector_for_each (fd, &homes->namespaces)
        file_close(fd);
    vector_deinit(&homes->roots);
    vector_deinit(&homes->namespaces);
    map_deinit(&homes->seen_processes);
    map_deinit(&homes->seen_roots);
}
