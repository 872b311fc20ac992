/* The names in the profiles of `profkit heap`. They are part of the saved format.
 *
 * A sample's innermost frame is the caller of the allocator. Its values are estimates: each sampled
 * block counts 1 / (1 - e^(-size / every)) times. The blocks of one sample are of one size class,
 * so its values and labels also give its variance (profile/heap/sampling.h), and that stays true
 * when profiles are filtered, added up or rewritten by pprof. */
#pragma once

#include "profile/keys.h"

#define TOOL_HEAP "heap"

/* The first four are Go's. "In use" is at the end of the run, or of the process. */
#define VALUE_ALLOC_OBJECTS "alloc_objects"
#define VALUE_ALLOC_SPACE "alloc_space"
#define VALUE_INUSE_OBJECTS "inuse_objects"
#define VALUE_INUSE_SPACE "inuse_space"
#define VALUE_PEAK_SPACE "peak_space" /* held when all processes together held the most */
/* The program's own anonymous mappings, which are no part of the five above. A profile has these
 * columns only if there were any. */
#define VALUE_MMAP_ALLOC_SPACE "mmap_alloc_space"
#define VALUE_MMAP_INUSE_SPACE "mmap_inuse_space"

/* Labels, beside LABEL_PID, LABEL_PROCESS and LABEL_THREAD. Mappings have neither of these. */
#define LABEL_SIZE_CLASS "size_class"   /* a power of two: the blocks are above half of it */
#define LABEL_EVERY "every"             /* the mean bytes between samples; 1 is exact */
#define OTHER_THREADS "[other threads]" /* the name of those beyond the limit of names */

/* Properties. Records that were lost are under PROPERTY_LOST_PREFIX, with a warning. */
#define PROPERTY_PEAK_NS "peak_ns" /* when the peak was, from the run's start */
