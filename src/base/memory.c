#include "base/memory.h"

#include <stdio.h>
#include <string.h>

void memory_exhausted(void)
{
    fputs("profkit: out of memory\n", stderr);
    abort();
}

static void *checked(void *block)
{
    if (!block)
        memory_exhausted();
    return block;
}

void *memory_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *memory_resize(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, MAX(count, 1), MAX(size, 1)));
}

void *memory_copy(const void *bytes, size_t size)
{
    void *const copy = memory_resize(NULL, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *string_copy(const char *text)
{
    return checked(strdup(text));
}

char *string_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *string_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *const text = string_vformat(format, arguments);
    va_end(arguments);
    return text;
}
