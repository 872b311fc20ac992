/* Java's frames, for HotSpot 17, 21 and 25.
 *
 * tables.h reads how the JVM describes itself. walk.h steps through its frames, with the blobs of
 * code_cache.h, the inlined calls of sites.h and the names of methods.h. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime_class hotspot_runtime;
