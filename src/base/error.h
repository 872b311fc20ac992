/* Errors are values: a call that can fail returns NULL or an error that its caller then owns. */
#pragma once

#include "base/attributes.h"

/* The values are the exit statuses that the command line gives them. */
enum error_kind {
    ERROR_FAILURE = 1,
    ERROR_USAGE = 2,
    ERROR_NOT_EXECUTABLE = 126,
    ERROR_NOT_FOUND = 127,
};

struct error {
    enum error_kind kind;
    int errnum;    /* the errno behind it, or 0 */
    char *message; /* what failed and why, without a full stop */
    char *remedy;  /* what to do, as a sentence; NULL if the message says it all */
};

MUST_USE struct error *error_new(const char *format, ...) PRINTF_LIKE(1);
MUST_USE struct error *error_usage(const char *format, ...) PRINTF_LIKE(1);
/* The message is "FORMAT: strerror(errnum)". */
MUST_USE struct error *error_errno(int errnum, const char *format, ...) PRINTF_LIKE(2);

/* These two change `error` and return it; NULL stays NULL. The first prefixes "FORMAT: ". */
MUST_USE struct error *error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2);
MUST_USE struct error *error_remedy(struct error *error, const char *format, ...) PRINTF_LIKE(2);

void error_destroy(struct error *error);

/* Returns from the calling function if `call` fails. */
#define TRY(call) \
    do { \
        struct error *const try_error = (call); \
        if (try_error) \
            return try_error; \
    } while (0)
