/* Fits a function's name into little space. What tells functions apart is at the end of a name. */
#pragma once

#include "base/attributes.h"

#include <stddef.h>

/* `name` in at most `width` characters (of UTF-8; 0 counts as 1), with "…" for what is left out.
 * Only as much goes as must: template and argument lists, the innermost and longest first; then the
 * modules within Rust's `<Type as Trait>`; then a `[clone …]` note, the return type and the leading
 * scopes. The end is never cut. Nothing is escaped, so pass an escaped name if the width must hold
 * for any bytes. The caller frees the result. */
NEVER_NULL char *short_name(const char *name, size_t width);
