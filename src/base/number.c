#include "base/number.h"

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
