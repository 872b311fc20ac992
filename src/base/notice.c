#include "base/notice.h"

#include "base/text.h"

#include <stdatomic.h>
#include <unistd.h>

static const char *tool_name = "profkit";
static atomic_bool progress_is_shown; /* any thread may give a notice */

void notice_set_tool(const char *name)
{
    tool_name = name;
}

static bool is_capable_terminal(FILE *stream)
{
    const char *const terminal = getenv("TERM");
    return isatty(fileno(stream)) && terminal && !text_equal(terminal, "dumb");
}

bool notice_colour_allowed(FILE *stream)
{
    const char *const no_colour = getenv("NO_COLOR");
    return is_capable_terminal(stream) && !(no_colour && *no_colour);
}

void notice_progress_clear(void)
{
    if (atomic_exchange(&progress_is_shown, false))
        fputs("\r\033[K", stderr);
}

static void write_message(const char *end, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

static void write_message(const char *end, const char *format, va_list arguments)
{
    AUTO_FREE char *message = string_vformat(format, arguments);
    AUTO_FREE char *escaped = text_escaped(message, NULL);
    notice_progress_clear();
    fprintf(stderr, "%s: %s%s", tool_name, escaped, end);
}

void notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_message("\n", format, arguments);
    va_end(arguments);
}

void notice_progress(const char *format, ...)
{
    if (!is_capable_terminal(stderr))
        return;
    va_list arguments;
    va_start(arguments, format);
    write_message("", format, arguments);
    va_end(arguments);
    progress_is_shown = true;
}

void notice_error(struct error *error)
{
    if (!error)
        return;
    notice("%s.", error->message);
    for (char *rest = error->remedy; rest;) {
        AUTO_FREE char *line = text_escaped(strsep(&rest, "\n"), NULL);
        fprintf(stderr, "%*s%s\n", (int)strlen(tool_name) + 2, "", line);
    }
    error_destroy(error);
}
