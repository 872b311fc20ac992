/* Runs a command under a placement. */
#pragma once

#include "place/placement.h"
#include "target/launch.h"

/* `launch` is prepared and not yet released; it has ended on return. What could not be placed is
 * told in notices, and does not fail the run. */
MUST_USE struct error *placement_apply(const struct placement *placement, struct launch *launch,
                                       bool is_verbose);
