/* The parts of a blob that are entered apart, and their outlines. */
#pragma once

#include "runtimes/hotspot/blob.h"

/* The interpreter's codelet or the stub that holds `offset`, and else the whole blob. */
struct jvm_routine *jvm_routine_find(const struct jvm *jvm, struct jvm_blob *blob, uint32_t offset);
/* Its offsets count from the routine's start. It is empty if the code cannot be read. */
const struct code_outline *jvm_routine_outline(const struct jvm *jvm, const struct jvm_blob *blob,
                                               struct jvm_routine *routine);
/* The call that returns to `offset` in an outline, or NULL. */
const struct code_transfer *jvm_call_before(const struct code_outline *outline, uint32_t offset);
