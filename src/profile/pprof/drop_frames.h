/* pprof's `drop_frames` and `keep_frames`, with which a profiler hides its own allocator or signal
 * handler. The decoder keeps them as properties, since they are about demangled names. */
#pragma once

#include "profile/profile.h"

#define PROPERTY_DROP_FRAMES "drop_frames"
#define PROPERTY_KEEP_FRAMES "keep_frames"

/* Ends each stack before its outermost frame whose name, without arguments, matches the first
 * pattern as a whole and not the second. Frames that begin a stack stay. The properties are used
 * up; a pattern that cannot be used becomes a warning. */
void profile_drop_frames(struct profile **profile);
