#include "image/demangle.h"

#include "base/memory.h"
#include "base/text.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

/* Back-references let a short name expand without bound. */
enum { LONGEST_NAME = 16384 };

typedef int (*demangler)(const char *, int, demangle_callbackref, void *);

struct demangled {
    char text[LONGEST_NAME + 1];
    size_t length;
    jmp_buf too_long;
};

static void append(const char *text, size_t length, void *context)
{
    struct demangled *const name = context;
    if (length > LONGEST_NAME - name->length)
        longjmp(name->too_long, 1);
    if (length)
        memcpy(name->text + name->length, text, length);
    name->length += length;
}

static bool run(demangler function, const char *mangled, struct demangled *out)
{
    out->length = 0;
    if (setjmp(out->too_long))
        return false;
    const bool is_done = function(mangled, DMGL_PARAMS | DMGL_ANSI, append, out);
    out->text[out->length] = '\0';
    return is_done && out->length;
}

char *demangle(const char *name)
{
    if (!text_starts_with(name, "_Z") && !text_starts_with(name, "_R"))
        return string_copy(name);
    /* What follows ".llvm." only keeps the linker's names apart. */
    const char *const suffix = strstr(name, ".llvm.") ?: strchrnul(name, '@');
    AUTO_FREE char *mangled = string_format("%.*s", (int)(suffix - name), name);
    struct demangled result;
    /* Rust's older names are valid C++ names too, so Rust goes first. */
    if (run(rust_demangle_callback, mangled, &result) ||
        run(cplus_demangle_v3_callback, mangled, &result))
        return string_format("%s%s", result.text, strchrnul(suffix, '@'));
    return string_copy(name);
}
