/* Runs a program, or follows one that runs, with probes in it. docs/probes.md tells how.
 *
 * The engine knows where and when code may be patched. What to probe is up to its client, which
 * fills one plan for each object and numbers the counters. */
#pragma once

#include "probe/engine/client.h"

struct probe_engine;

struct probe_engine *probe_engine_create(const struct probe_options *options,
                                         const struct probe_client *client);
/* After an error the target is as it was; a launched one has not run. */
MUST_USE struct error *probe_engine_run(struct probe_engine *engine);
const struct probe_result *probe_engine_result(const struct probe_engine *engine);
void probe_engine_destroy(struct probe_engine *engine);
