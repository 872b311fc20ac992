/* What a runtime makes of one native stack. Native frames are known by their index in the walk, in
 * which 0 is the innermost. Those that no call here mentions stay as they are. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

enum { RUNTIME_MOST_FRAMES = 16384, RUNTIME_THREAD_NAME_SIZE = 128 };

enum native_fate { NATIVE_KEPT, NATIVE_FOLDED, NATIVE_REPLACED };

struct runtime_frame {
    uint32_t native;   /* the frame that runs it */
    uint32_t function; /* 0 is shown as `[unnamed]` */
    uint32_t line;     /* 0 if unknown */
};

/* A wait for a lock of the runtime's own. */
struct runtime_wait {
    const char *name; /* static text, such as "GIL"; NULL if there is no such wait */
    uint64_t lock;    /* what `read_holder` is asked about */
};

/* All zeroes is ready for `runtime_edits_begin`. */
struct runtime_edits {
    VECTOR(uint8_t) fates;               /* an enum native_fate for each native frame */
    VECTOR(struct runtime_frame) frames; /* innermost first */

    /* The runtime sets the rest directly. */
    /* Some of these frames are in the heap, and so can be read only while the thread is still. Set
     * it for such a stack whether the thread is still or not, and if it is not, do no more. Time is
     * then divided by stops, as for a stack that is deeper than perf's copy. */
    bool needs_stillness;
    /* A stop would give a better answer than this sleeper's few registers or this copy did. */
    bool wants_stop;
    /* The stack failed its checks: all edits are dropped, and the native frames stay. */
    bool has_failed;
    /* Frames that are the runtime's but failed their checks, and so were left native. A warning
     * tells of these and of failed stacks once they are common. */
    uint32_t unnamed;
    /* Outer frames of the runtime's are missing, so the stack goes under `[truncated]`. */
    bool is_truncated;
    struct runtime_wait wait;
    char thread_name[RUNTIME_THREAD_NAME_SIZE]; /* it lasts until another is given */
};

void runtime_edits_begin(struct runtime_edits *edits, size_t native_count);
void runtime_edits_deinit(struct runtime_edits *edits);

/* Adds a frame that `native` runs: it is shown inside that frame, and outside the next inner one.
 * Add them innermost first, so `native` never falls; that goes for a chain of inlined calls too.
 * `native` may be the number of native frames, for frames beyond the end of a broken walk.
 * False, with the stack marked as truncated, beyond RUNTIME_MOST_FRAMES. */
bool runtime_insert(struct runtime_edits *edits, size_t native, uint32_t function, uint32_t line);

/* The frame is the interpreter's own, and shown only with --runtime-frames. */
static inline void runtime_fold(struct runtime_edits *edits, size_t native)
{
    edits->fates.items[native] = NATIVE_FOLDED;
}

/* The frame is never shown: it is generated code, and the frames inserted at it are its names. */
static inline void runtime_replace(struct runtime_edits *edits, size_t native)
{
    edits->fates.items[native] = NATIVE_REPLACED;
}
