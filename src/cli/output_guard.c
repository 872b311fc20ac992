#include "cli/output_guard.h"

#include "base/file.h"
#include "base/text.h"
#include "store/database.h"
#include "target/launch.h"
#include "target/proc.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>

/* What sets a file's name apart within an argument: --in=FILE, @FILE, A,B or a shell's script. */
#define SEPARATORS " \t\n=,:;@<>|&()'\"`"

enum { LONGEST_COMMAND_LINE = 16 << 20 };

static bool is_named_in(const struct output_file *file, int directory, const char *argument)
{
    const char *const equals = strchr(argument, '=');
    const bool is_short_option = argument[0] == '-' && argument[1] && argument[1] != '-';
    if (output_file_is_at(file, directory, argument) ||
        (equals && output_file_is_at(file, directory, equals + 1)) ||
        (is_short_option && output_file_is_at(file, directory, argument + 2)))
        return true;
    AUTO_FREE char *words = strpbrk(argument, SEPARATORS) ? string_copy(argument) : NULL;
    for (char *rest = words; rest;) {
        const char *const word = strsep(&rest, SEPARATORS);
        if (*word && output_file_is_at(file, directory, word))
            return true;
    }
    return false;
}

static bool is_named_by_command(const struct output_file *file, char *const *command)
{
    for (char *const *argument = command; argument && *argument; argument++)
        if (is_named_in(file, AT_FDCWD, *argument))
            return true;
    return false;
}

static bool is_named_by_process(const struct output_file *file, pid_t pid)
{
    AUTO_CLOSE int directory = proc_open(pid, "cwd", O_PATH);
    AUTO_CLOSE int fd = proc_open(pid, "cmdline", O_RDONLY);
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    error_destroy(file_read_fd(fd, LONGEST_COMMAND_LINE, &line, &size));
    for (size_t at = 0; at < size; at += strlen(line + at) + 1)
        if (is_named_in(file, directory, line + at))
            return true;
    return false;
}

static bool is_open_in(const struct output_file *file, pid_t pid)
{
    AUTO_FREE char *path = string_format("/proc/%d/fd", pid);
    DIR *const descriptors = opendir(path);
    if (!descriptors)
        return false;
    bool is_open = false;
    for (const struct dirent *entry; !is_open && (entry = readdir(descriptors));)
        is_open = output_file_is_at(file, dirfd(descriptors), entry->d_name);
    closedir(descriptors);
    return is_open;
}

static bool is_standard_stream_of(const struct output_file *file, pid_t pid)
{
    AUTO_CLOSE int descriptors = proc_open(pid, "fd", O_PATH);
    return file->final &&
           (output_file_is_at(file, descriptors, "1") || output_file_is_at(file, descriptors, "2"));
}

static bool is_mapped_in(const struct output_file *file, pid_t pid)
{
    AUTO_FREE char *maps = proc_read(pid, "maps");
    struct proc_mapping mapping;
    for (char *rest = maps; rest && proc_next_mapping(&rest, &mapping);)
        if (mapping.path[0] == '/' && output_file_is_at(file, AT_FDCWD, mapping.path))
            return true;
    return false;
}

/* No output is one of these, and which of them a command will load is not known beforehand. */
static bool is_code(const struct output_file *file)
{
    AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    char start[SELFMAG + 1] = {0};
    return fd >= 0 && read(fd, start, SELFMAG) > 0 &&
           (text_equal(start, ELFMAG) || text_starts_with(start, "#!"));
}

static bool is_program_of(const struct output_file *file, char *const *command)
{
    AUTO_FREE char *program = command ? launch_find_command(command[0]) : NULL;
    return program && output_file_is_at(file, AT_FDCWD, program);
}

static bool is_among_others(const struct output_file *file, const struct files_in_use *in_use)
{
    for (size_t i = 0; i < in_use->other_count; i++)
        if (in_use->others[i] && output_file_is_at(file, AT_FDCWD, in_use->others[i]))
            return true;
    return false;
}

/* What the existing file is, if it must stay; else NULL. */
static const char *reason_to_keep(const struct output_file *file, const struct files_in_use *in_use)
{
    if (is_program_of(file, in_use->command) || is_code(file))
        return "the program or library";
    if (file->final && database_owns_path(file->final))
        return "the database's file";
    if (is_named_by_command(file, in_use->command))
        return "the command's argument";
    /* A command inherits profkit's descriptors. */
    if (in_use->command && file->final && is_open_in(file, getpid()))
        return "the command's redirected input or output";
    const pid_t thread = in_use->pid ? proc_live_thread(in_use->pid) : 0;
    /* A program may make a temporary file for its own profile, and hold that open. */
    if (thread && !file->old.st_size && !is_named_by_process(file, thread))
        return is_standard_stream_of(file, thread) ? "the process's file" : NULL;
    if (thread && (is_named_by_process(file, thread) || (file->final && is_open_in(file, thread)) ||
                   is_mapped_in(file, thread)))
        return "the process's file";
    return NULL;
}

struct error *output_guard_open(const char *path, mode_t mode, const struct files_in_use *in_use,
                                struct output_file *out)
{
    TRY(output_file_open(path, mode, out));
    if (output_file_is_standard(out) || (out->old.st_mode && !S_ISREG(out->old.st_mode)))
        return NULL;
    const char *const reason = is_among_others(out, in_use) ? "profkit's own input"
                               : out->old.st_mode           ? reason_to_keep(out, in_use)
                                                            : NULL;
    if (reason) {
        output_file_discard(out);
        return error_remedy(error_usage("an output would replace %s %s", reason, path),
                            "Name another file for it, or remove that one if it is not needed.");
    }
    out->gives_way = !out->old.st_mode && (is_named_by_command(out, in_use->command) ||
                                           (in_use->pid && is_named_by_process(out, in_use->pid)));
    return NULL;
}

static bool are_one_file(const struct output_file *a, const struct output_file *b)
{
    if (!b->old.st_mode)
        return b->final && output_file_is_at(a, AT_FDCWD, b->final);
    /* A shell's 2>&1 and a terminal join the two standard streams on purpose. */
    if (output_file_is_standard(a) && output_file_is_standard(b))
        return text_equal(a->path, "/dev/stderr") == text_equal(b->path, "/dev/stderr");
    if (S_ISCHR(b->old.st_mode))
        return text_equal(a->path, b->path) && !text_equal(a->path, "/dev/null");
    return a->old.st_dev == b->old.st_dev && a->old.st_ino == b->old.st_ino;
}

struct error *output_guard_check_pair(const struct output_file *a, const struct output_file *b)
{
    return a->stream && b->stream && are_one_file(a, b)
               ? error_usage("two outputs cannot both go to '%s'", b->path)
               : NULL;
}
