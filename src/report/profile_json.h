/* Parts of a profile, as members of a JSON document. */
#pragma once

#include "base/json_writer.h"
#include "profile/profile.h"

/* An object with one member for each label. */
void json_labels(struct json *json, const char *key, const struct profile_labels *labels);
/* An array of {name, unit, total}. */
void json_value_types(struct json *json, const char *key, const struct profile *profile);
/* An array of [key, value]. */
void json_properties(struct json *json, const char *key, const struct profile *profile);
