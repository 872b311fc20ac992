#include "base/number.h"

#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

bool number_parse(const char *text, uint64_t *out)
{
    const bool is_hex = strncasecmp(text, "0x", 2) == 0;
    const char *const digits = is_hex ? text + 2 : text;
    if (!consists_of(digits, is_hex ? "0123456789abcdefABCDEF" : "0123456789"))
        return false;
    errno = 0;
    *out = strtoull(digits, NULL, is_hex ? 16 : 10);
    return errno == 0;
}

bool number_parse_fraction(const char *text, double *out)
{
    if (!consists_of(text, "0123456789.eE+-") || *text == '-')
        return false;
    char *end = NULL;
    *out = strtod(text, &end);
    return !*end && isfinite(*out);
}

bool number_parse_time(const char *text, uint64_t bare_ns, uint64_t *out_ns)
{
    static const double CENTURY_NS = 3.2e18;
    const struct {
        const char *name;
        double ns;
    } units[] = {{"", (double)bare_ns}, {"ns", 1},     {"us", 1e3}, {"µs", 1e3},
                 {"ms", 1e6},           {"s", 1e9},    {"m", 6e10}, {"min", 6e10},
                 {"h", 3.6e12},         {"d", 8.64e13}};
    const size_t length = strspn(text, "0123456789.eE+-");
    AUTO_FREE char *digits = string_format("%.*s", (int)length, text);
    const char *const unit = text + length + strspn(text + length, " ");
    double amount = 0;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) == 0 && number_parse_fraction(digits, &amount) &&
            amount * units[i].ns <= CENTURY_NS) {
            *out_ns = (uint64_t)(amount * units[i].ns + 0.5);
            return true;
        }
    }
    return false;
}

bool number_parse_size(const char *text, uint64_t *out)
{
    static const char units[] = "KMGT";
    const size_t length = strspn(text, "0123456789.");
    const char *rest = text + length;
    const char *const unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    rest += unit ? 1 + (rest[1] == 'i') : 0;
    rest += *rest == 'B';
    AUTO_FREE char *number = string_format("%.*s", (int)length, text);
    double bytes = 0;
    if (number_parse_fraction(number, &bytes) && unit)
        bytes *= (double)(UINT64_C(1024) << 10 * (unit - units));
    if (*rest || bytes < 1 || bytes > 1e18)
        return false;
    *out = (uint64_t)bytes;
    return true;
}
