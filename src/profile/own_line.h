/* The user's own source line behind a sample, as opposed to the library code that it called. */
#pragma once

#include "profile/profile.h"

/* The index of the innermost line that is not in a header of the system or the compiler, such as
 * `std::atomic`'s. It is 0 if all are. */
uint32_t own_line_index(const struct profile *profile, const struct profile_location *location);
/* The innermost location of `stack` that has such a line and is not in the C or C++ runtime; else
 * the innermost of all. */
uint32_t own_line_location(const struct profile *profile, uint32_t stack);
