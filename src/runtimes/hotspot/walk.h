/* Steps from one frame in HotSpot's code cache to its caller, and names it on the way. */
#pragma once

#include "runtimes/hotspot/sites.h"
#include "runtimes/hotspot/threads.h"
#include "runtimes/runtime.h"

enum jvm_step_kind {
    JVM_STEP_UNNAMED,
    JVM_STEP_NAMED, /* by its frames, of which there may be none */
    JVM_STEP_STUB,  /* on the way from Java to the JVM */
    JVM_STEP_ENTRY, /* on the way from the JVM to Java */
};

/* What became of one native frame. */
struct jvm_step {
    enum jvm_step_kind kind;
    uint32_t first_frame, frame_count; /* in the walk's `frames` */
    bool is_estimate;
    bool rebuilds_callers; /* they are interpreted frames that are not filled in yet */
};

struct jvm_walk {
    struct jvm_code code;
    struct jvm_threads threads;
    uint64_t call_stub_return;

    /* Of the sample at hand. A native frame's note is one more than the index of its step. */
    VECTOR(struct jvm_step) steps;
    VECTOR(struct jvm_frame) frames;
};

void jvm_walk_deinit(struct jvm_walk *walk);
/* For a frame in the code cache. False ends the walk, for the reason in `registers`. */
bool jvm_walk_step(struct jvm_walk *walk, const struct runtime_sample *sample,
                   struct unwind_frame *frame, struct frame_state *registers);
void jvm_walk_end_sample(struct jvm_walk *walk);
