/* Whether a sampled profile's totals agree with the kernel's, in words. */
#pragma once

#include "profile/profile.h"
#include "report/fact_list.h"

/* Appends each pair of totals that the profile has, and the time that profkit held the target. */
void books_add_totals(struct facts *facts, const struct profile *profile);
/* Appends a warning for each pair that differs by more than 3%. */
void books_add_warnings(struct facts *facts, const struct profile *profile);
