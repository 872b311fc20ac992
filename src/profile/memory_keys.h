/* The names in dprof's profiles. They are part of the saved format; profile/memory_view.h reads
 * them for the reports.
 *
 * A sample's stack is one frame: the instruction that made the access, or the sampled one where no
 * access was found. There are three kinds of sample:
 *
 *   an access        LABEL_ADDRESS is its bucket; it counts in VALUE_SAMPLES, _READS and _WRITES
 *   no address       no LABEL_ADDRESS; LABEL_FOUND says why; it counts in VALUE_SAMPLES alone
 *   shared line use  LABEL_LINE is set. It repeats accesses of the first kind byte by byte, so it
 *                    counts in VALUE_SHARED alone
 *
 * Numeric labels may be absent where they are 0. */
#pragma once

#include "profile/keys.h"

#define TOOL_DPROF "dprof"

enum { CACHE_LINE_SIZE = 64 };

/* A read-modify-write is one sample, one read and one write. A copy from memory to memory is a read
 * at one address and a write at another, and its samples go to the two in turn. */
#define VALUE_READS "reads"
#define VALUE_WRITES "writes"
#define VALUE_SHARED "false_sharing"

/* Labels of every sample, beside LABEL_PID and LABEL_THREAD. */
#define LABEL_THREAD_NUMBER "thread_number" /* from 0, in order of creation */

/* Labels of an access and of a shared line use. */
#define LABEL_OBJECT "object"             /* "table", "[heap]", "[stack:2]", a file's path */
#define LABEL_OBJECT_START "object_start" /* only of variables, files and heap blocks */
#define LABEL_FIELD "field"               /* "table[*].key", "pair.left"; only from DWARF */

#define LABEL_ADDRESS "address"
#define LABEL_FOUND "found" /* one of FOUND_*; not on a shared line use */

/* Labels of a shared line use. */
#define LABEL_LINE "cache_line"             /* its address */
#define LABEL_INTERLEAVINGS "interleavings" /* of the whole line; see struct memory_shared_line */
#define LABEL_OFFSET "offset"               /* of the first byte used, in the line */
#define LABEL_SIZE "size"                   /* bytes used, within the line */
#define LABEL_ACCESS "access"               /* one of the next three */
#define ACCESS_NAME_READ "read"
#define ACCESS_NAME_WRITE "write"
#define ACCESS_NAME_MODIFY "modify"

/* Values of LABEL_FOUND, with an address. The first two are exact. */
#define FOUND_EVENT "given by the event"
#define FOUND_REGISTERS "from the registers"
#define FOUND_REPLAY "by replaying the code before the sample"
#define FOUND_NEXT "by running on to the next execution"
/* Without one. */
#define FOUND_NO_MEMORY "touching no memory"
#define FOUND_KERNEL "in the kernel"
#define FOUND_PROBES "in the heap probes"
#define FOUND_FILTERED "outside the bounds"
#define FOUND_LOST_PREFIX "lost: " /* + a cause in words */

/* Properties. */
#define PROPERTY_BUCKET_SIZE "bucket_size" /* bytes; a power of two */
#define PROPERTY_TRIGGER "trigger"         /* in words: "every 1 ms of a thread's CPU time" */
#define PROPERTY_THREAD_COUNT "threads"    /* all that were seen, sampled or not */
/* Of the samples with an address, those that came a few quick instructions after the access. */
#define PROPERTY_NEARBY_SAMPLES "nearby_samples"
