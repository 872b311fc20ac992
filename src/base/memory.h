/* Allocation that never returns NULL, and scope-bound clean-up.
 * Running out of memory aborts, so a size taken from input must be checked before it gets here. */
#pragma once

#include "base/attributes.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for sort functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

NEVER_NULL void *memory_zeroed(size_t count, size_t size);
NEVER_NULL void *memory_resize(void *block, size_t count, size_t size);
NEVER_NULL void *memory_copy(const void *bytes, size_t size);
NEVER_NULL char *string_copy(const char *text);
NEVER_NULL char *string_format(const char *format, ...) PRINTF_LIKE(1);
NEVER_NULL char *string_vformat(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0)));

/* For when an allocation by a library fails. */
_Noreturn void memory_exhausted(void);

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(memory_cleanup)

static inline void memory_cleanup(void *variable)
{
    free(*(void **)variable);
}

/* Takes a pointer out of a variable that has a clean-up. */
#define TAKE(variable) \
    ({ \
        __typeof__(variable) taken = (variable); \
        (variable) = NULL; \
        taken; \
    })
