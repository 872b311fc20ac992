/* Finds the file that a profile's source path stands for. A profile may come from anyone, so only
 * files that are named like source code are read. */
#include "base/file.h"
#include "base/text.h"
#include "report/html/page.h"

#include <ctype.h>
#include <sys/stat.h>

enum { LARGEST_FILE = 16 << 20, LONGEST_FUNCTION = 300 /* lines */ };

static bool is_named_like_source(const char *path)
{
    static const char *const endings[] = {".c",     ".h",   ".cc",  ".cpp", ".cxx", ".c++", ".C",
                                          ".hh",    ".hpp", ".hxx", ".tcc", ".inc", ".inl", ".ipp",
                                          ".def",   ".S",   ".s",   ".asm", ".rs",  ".go",  ".zig",
                                          ".d",     ".f",   ".f90", ".F90", ".adb", ".ads", ".m",
                                          ".swift", ".nim", ".pas", ".y",   ".l",   ".cu"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(path, endings[i]))
            return true;
    return text_starts_with(path, "/usr/include/"); /* C++'s headers have no ending */
}

static char *read_file(const char *path, int64_t built, bool *is_newer)
{
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat status;
    if (!real || !is_named_like_source(real) || stat(real, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return NULL;
    *is_newer = built && status.st_mtime > built;
    char *text = NULL;
    error_destroy(file_read(real, LARGEST_FILE, &text, NULL));
    return text;
}

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static bool has_word(const char *text, const char *word, size_t length)
{
    for (const char *at = text; *at; at++)
        if ((at == text || !is_in_word(at[-1])) && strncmp(at, word, length) == 0 &&
            !is_in_word(at[length]))
            return true;
    return false;
}

/* Whether a word of `name` comes before a list of parameters in the line, in any language. */
static bool declares(const char *line, const char *name)
{
    for (const char *at = line; *at && *at != '\n';) {
        size_t length = 0;
        while (is_in_word(at[length]))
            length++;
        const char *const next = length ? at + length + strspn(at + length, " ") : "";
        if (*next && strchr("(<[", *next) && has_word(name, at, length))
            return true;
        at += MAX(length, 1);
    }
    return false;
}

/* Whether the text has every counted line, and its functions start where the profile says. Half of
 * them are enough, since lambdas, operators and what macros define do not show their names. */
static bool fits_profile(const char *text, const struct html_source *source)
{
    VECTOR(const char *) lines = {0};
    for (const char *at = text; *at; at += *at == '\n') {
        vector_push(&lines, at);
        at += strcspn(at, "\n");
    }
    CLEANUP(map_deinit) struct map seen = {0};
    size_t checked = 0, found = 0;
    for (size_t i = 0; i < source->site_count; i++) {
        const uint32_t id = source->sites[i].function, line = source->sites[i].line;
        const struct named_function *const function = &source->names->functions.items[id];
        if (!line || !text_equal(function->file, source->file->path) ||
            map_insert(&seen, id)->value++)
            continue;
        checked++;
        /* Go before 1.20 gives no start, which then lies somewhere above the first counted line. */
        const size_t last = MIN(function->line ?: line, lines.count);
        size_t at = function->line ?: line - MIN(line - 1, LONGEST_FUNCTION);
        while (at <= last && !declares(lines.items[at - 1], function->name))
            at++;
        found += at <= last;
    }
    const bool fits =
        found && 2 * found >= checked && source->sites[source->site_count - 1].line <= lines.count;
    vector_deinit(&lines);
    return fits;
}

/* The build has hidden its directory. The program usually lies in it or below it, but an unrelated
 * file may have the same name there, so a file must prove itself. */
static char *read_near_image(const char *path, const struct html_source *source)
{
    AUTO_FREE char *directory = string_copy(source->file->image);
    for (char *slash; *directory == '/' && (slash = strrchr(directory, '/'));) {
        *slash = '\0';
        AUTO_FREE char *candidate = string_format("%s/%s", directory, path);
        bool is_newer = false;
        char *const text = read_file(candidate, source->file->built, &is_newer);
        if (text && !is_newer && fits_profile(text, source))
            return text;
        free(text);
    }
    return NULL;
}

char *html_read_source(const struct html_source *source, bool *is_newer)
{
    static const char bazel_prefix[] = "/proc/self/cwd/";
    const char *const path = source->file->path;
    *is_newer = false;
    if (text_starts_with(path, bazel_prefix))
        return read_near_image(path + strlen(bazel_prefix), source);
    if (!*path || text_starts_with(path, "/proc/"))
        return NULL;
    return *path == '/' ? read_file(path, source->file->built, is_newer)
                        : read_near_image(path, source);
}
