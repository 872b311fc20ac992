/* profkit counts time in nanoseconds and size in bytes. Other profilers choose their own units. */
#pragma once

#include "profile/profile.h"

/* Converts every column, and the period, that is in a known unit of time or size. Fails if the
 * values no longer fit, and the profile is then of no more use. */
MUST_USE struct error *profile_convert_units(struct profile *profile);
