/* The latency in the two formats that are JSON. */
#pragma once

#include "base/json_writer.h"
#include "profile/latency/by_function.h"

/* Members of a function in `--format json`. */
void json_function_latency(struct json *json, const struct profile *profile,
                           const struct function_latency *latency);
/* Elements of `traceEvents`: a slice for each slow call. `profile` was the last to join `tree`. */
void json_slow_call_events(struct json *json, const struct profile *profile,
                           const struct function_tree *tree);
