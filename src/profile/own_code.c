#include "profile/own_code.h"

#include "base/text.h"
#include "profile/keys.h"

static const char *const SYSTEM_IMAGES[] = {
    "libc.so",  "libc-2.",   "libpthread", "libm.so",   "libm-2.", "librt.so", "libdl.so", "libc++",
    "libgcc_s", "libstdc++", "ld-",        "libatomic", "libgomp", "[vdso]",   NULL};
static const char *const SYSTEM_NAMES[] = {"__",       "_start",    "_IO_",     "pthread_",
                                           "std::",    "<std::",    "runtime.", "sync.",
                                           "syscall.", "internal/", NULL};
static const char *const RUST_NAMES[] = {"core::", "<core::", "alloc::", "<alloc::", NULL};
/* Anywhere in a path, since toolchains are installed anywhere. */
static const char *const SYSTEM_DIRECTORIES[] = {"/usr/include/",
                                                 "/include/c++/",
                                                 "/lib/gcc/",
                                                 "/lib/clang/",
                                                 "/usr/lib/llvm",
                                                 "/rustc/",
                                                 "/rustlib/src/",
                                                 "/src/sync/atomic/",
                                                 "/src/runtime/internal/atomic/",
                                                 "/src/internal/runtime/atomic/"};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}

/* The name of a C++ template begins with the type that it returns. */
static const char *skip_return_type(const char *name)
{
    const char *start = name;
    int depth = 0;
    for (const char *at = name; *at && (depth || *at != '('); at++) {
        if (!depth && text_starts_with(at, "::operator"))
            break;
        depth += (*at == '<') - (*at == '>');
        if (!depth && *at == ' ')
            start = at + 1;
    }
    return start;
}

/* C++ programs have namespaces of those names too, but their functions list their parameters. */
static bool is_of_rust(const struct named_function *function)
{
    if (!starts_with_any(function->name, RUST_NAMES))
        return false;
    return *function->file
               ? text_ends_with(function->file, ".rs")
               : !text_ends_with(function->name, ")") && !text_ends_with(function->name, " const");
}

bool own_code_is_runtime(const char *image_name)
{
    return starts_with_any(image_name, SYSTEM_IMAGES);
}

bool own_code_is_system_source(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(SYSTEM_DIRECTORIES); i++)
        if (strstr(path, SYSTEM_DIRECTORIES[i]))
            return true;
    return false;
}

bool own_code_has(const struct named_function *function)
{
    if (function->is_script || function->is_of_runtime)
        return !function->is_of_runtime;
    return !function->is_kernel && *function->name && *function->name != '[' &&
           !own_code_is_runtime(function->image) && !own_code_is_system_source(function->file) &&
           !is_of_rust(function) &&
           !starts_with_any(skip_return_type(function->name), SYSTEM_NAMES);
}

bool own_code_is_nameless(const struct named_function *function)
{
    return text_equal(function->name, UNKNOWN_FUNCTION) ||
           (text_starts_with(function->name, function->image) &&
            text_starts_with(function->name + strlen(function->image), "+0x"));
}

uint32_t *own_code_nearest(const struct function_tree *tree)
{
    enum { SYSTEM, NAMELESS, NAMED };
    AUTO_FREE uint8_t *kinds = memory_zeroed(tree->functions.count, sizeof *kinds);
    for (size_t id = 1; id < tree->functions.count; id++)
        if (own_code_has(&tree->functions.items[id]))
            kinds[id] = own_code_is_nameless(&tree->functions.items[id]) ? NAMELESS : NAMED;
    const struct function_node *const nodes = tree->nodes.items;
    uint32_t *const nearest = memory_zeroed(tree->nodes.count, sizeof *nearest);
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const uint32_t above = nearest[nodes[id].parent];
        const uint8_t kind = kinds[nodes[id].function];
        nearest[id] = kind != SYSTEM && kind >= kinds[nodes[above].function] ? id : above;
    }
    return nearest;
}
