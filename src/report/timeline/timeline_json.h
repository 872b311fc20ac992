/* What the JSON report says of a timeline; docs/report.md gives the fields. */
#pragma once

#include "base/json_writer.h"
#include "profile/function_tree.h"

/* Writes `waits`, and `timeline` if the profile has one. `tree` is of that profile. */
void json_timeline(struct json *json, const struct profile *profile,
                   const struct function_tree *tree);
