#include "base/error.h"

#include "base/memory.h"

#include <string.h>

#define FORMAT_INTO(text, format) \
    do { \
        va_list arguments; \
        va_start(arguments, format); \
        (text) = string_vformat(format, arguments); \
        va_end(arguments); \
    } while (0)

static struct error *error_create(enum error_kind kind)
{
    struct error *const error = memory_zeroed(1, sizeof *error);
    error->kind = kind;
    return error;
}

struct error *error_new(const char *format, ...)
{
    struct error *const error = error_create(ERROR_FAILURE);
    FORMAT_INTO(error->message, format);
    return error;
}

struct error *error_usage(const char *format, ...)
{
    struct error *const error = error_create(ERROR_USAGE);
    FORMAT_INTO(error->message, format);
    return error;
}

struct error *error_errno(int errnum, const char *format, ...)
{
    AUTO_FREE char *what = NULL;
    FORMAT_INTO(what, format);
    struct error *const error = error_new("%s: %s", what, strerror(errnum));
    error->errnum = errnum;
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    AUTO_FREE char *prefix = NULL;
    FORMAT_INTO(prefix, format);
    AUTO_FREE char *cause = error->message;
    error->message = string_format("%s: %s", prefix, cause);
    return error;
}

struct error *error_remedy(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    free(error->remedy);
    FORMAT_INTO(error->remedy, format);
    return error;
}

void error_destroy(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->remedy);
    free(error);
}
