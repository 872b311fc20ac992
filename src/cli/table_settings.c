#include "cli/table_settings.h"

#include "base/number.h"
#include "base/text.h"
#include "report/format.h"

struct error *table_parse_sort(const char *text, bool *by_total)
{
    *by_total = text && text_equal(text, "total");
    if (text && !*by_total && !text_equal(text, "self"))
        return error_usage("--sort takes self or total, not '%s'", text);
    return NULL;
}

struct error *table_parse_percent(const char *option, const char *text, double *out)
{
    if (!text)
        return NULL;
    AUTO_FREE char *number =
        string_format("%.*s", (int)strlen(text) - text_ends_with(text, "%"), text);
    if (!number_parse_fraction(number, out))
        return error_usage("%s takes a percentage of 0 or more, not '%s'", option, text);
    return NULL;
}

size_t table_name_width(FILE *stream, size_t otherwise)
{
    enum { NUMBERS_AND_IMAGE = 64, NARROWEST = 48 };
    const size_t width = format_terminal_width(stream);
    return width ? MAX(width, NUMBERS_AND_IMAGE + NARROWEST) - NUMBERS_AND_IMAGE : otherwise;
}
