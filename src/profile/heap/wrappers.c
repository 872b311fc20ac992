#include "profile/heap/wrappers.h"

#include "base/text.h"
#include "profile/own_code.h"

#include <strings.h>

static const char *const ALLOCATING_WORDS[] = {
    "malloc", "calloc",  "realloc", "reallocarray",  "memalign",
    "strdup", "strndup", "memdup",  "aligned_alloc", "posix_memalign"};
static const char *const ALLOCATOR_IMAGES[] = {"libjemalloc", "libtcmalloc", "libmimalloc"};
static const char *const ALLOCATOR_PREFIXES[] = {"operator new", "je_", "tcmalloc::", "_mi_",
                                                 "mi_new"};

/* A word counts with one letter before it too, as in `xmalloc`. */
static bool is_allocator(const struct named_function *function)
{
    for (size_t i = 0; i < COUNT_OF(ALLOCATOR_IMAGES); i++)
        if (text_starts_with(function->image, ALLOCATOR_IMAGES[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(ALLOCATOR_PREFIXES); i++)
        if (text_starts_with(function->name, ALLOCATOR_PREFIXES[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(ALLOCATING_WORDS); i++)
        if (text_equal(function->name, ALLOCATING_WORDS[i]) ||
            text_equal(function->name + 1, ALLOCATING_WORDS[i]))
            return true;
    return false;
}

/* Parameters and a compiler's suffix say nothing of the function. */
static bool is_named_like_allocator(const char *name)
{
    const size_t length = strcspn(name, "(."), ending = strlen("alloc");
    AUTO_FREE char *bare = string_format("%.*s", (int)length, name);
    for (size_t i = 0; i < COUNT_OF(ALLOCATING_WORDS); i++)
        if (strcasestr(bare, ALLOCATING_WORDS[i]))
            return true;
    return length >= ending && strcasecmp(bare + length - ending, "alloc") == 0;
}

enum heap_role heap_role_of(const struct named_function *function)
{
    if (!own_code_has(function) || is_allocator(function))
        return HEAP_ROLE_SYSTEM;
    return !own_code_is_nameless(function) && is_named_like_allocator(function->name)
               ? HEAP_ROLE_HELPER
               : HEAP_ROLE_OWN;
}
