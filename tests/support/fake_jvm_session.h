#pragma once

#include "fake_jvm.h"
#include "runtimes/hotspot/hotspot.h"

/* The runtime, at work on a fake JVM. */
struct fake_jvm_session {
    struct runtime_host host;
    void *state;
    struct fake_jvm *jvm;
    struct runtime_edits edits;
    uint64_t notes[RUNTIME_THREAD_NOTES];
    struct runtime_sample sample;
};

void fake_jvm_session_begin(struct fake_jvm_session *session, struct fake_jvm *jvm);
void fake_jvm_session_end(struct fake_jvm_session *session);
/* Unwinds and describes one sample; an `age_ns` of 0 is that of a still thread. The result is in
 * `edits`, and the caller frees its text: "NAME FILE:LINE;" for each frame, innermost first. */
char *fake_jvm_sample(struct fake_jvm_session *session, const struct registers *registers,
                      uint64_t age_ns);
