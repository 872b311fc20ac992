#include "report/format.h"

#include "base/text.h"
#include "profile/keys.h"
#include "report/short_name.h"

#include <math.h>
#include <sys/ioctl.h>

static struct formatted scaled(double value, double step, const char *const units[4])
{
    size_t index = 0;
    for (; index < 3 && fabs(value) >= step - 0.5; index++)
        value /= step;
    const int decimals = !index || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[index]);
    return result;
}

struct formatted format_value(double value, const char *unit)
{
    if (value != 0 && text_equal(unit, UNIT_NANOSECONDS))
        return scaled(value, 1000, (const char *const[]){"ns", "us", "ms", "s"});
    if (value != 0 && text_equal(unit, "bytes"))
        return scaled(value, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB"});
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.*f",
             value != round(value) && fabs(value) < 100 ? 1 : 0, value);
    return result;
}

void format_short_function(const struct named_function *function, size_t width, FILE *stream)
{
    format_short_name(function->name, width, stream);
    format_image(function, stream);
}

void format_short_name(const char *name, size_t width, FILE *stream)
{
    AUTO_FREE char *escaped = text_escaped(name, NULL);
    AUTO_FREE char *shown = short_name(escaped, width ?: SIZE_MAX);
    fputs(shown, stream);
}

void format_image(const struct named_function *function, FILE *stream)
{
    if (!*function->image && !text_equal(function->name, UNKNOWN_FUNCTION))
        return;
    fputs("  (in ", stream);
    text_write_escaped(stream, *function->image ? function->image : "<unknown binary>", NULL);
    fputc(')', stream);
}

char *format_metric(const struct profile_value_type *type)
{
    const char *const plain[] = {UNIT_NANOSECONDS, "bytes", "count", "", type->name};
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (text_equal(type->unit, plain[i]))
            return string_copy(type->name);
    return string_format("%s (%s)", type->name, type->unit);
}

size_t format_terminal_width(FILE *stream)
{
    struct winsize terminal = {0};
    return ioctl(fileno(stream), TIOCGWINSZ, &terminal) == 0 ? terminal.ws_col : 0;
}

void format_field(FILE *stream, const char *label, const char *format, ...)
{
    enum { LABEL_WIDTH = 16 };
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_vformat(format, arguments);
    va_end(arguments);
    fprintf(stream, "%s:%*s", label, MAX(LABEL_WIDTH - (int)strlen(label), 1), "");
    text_write_escaped(stream, text, NULL);
    fputc('\n', stream);
}
