/* A call that a stop cut short is finished in profkit's stub, and belongs where it was made. */
#pragma once

#include "events/threads/sink.h"

bool snapshot_is_in_call_stub(const struct snapshot *snapshot);
/* The snapshot as it would be in the call itself. */
struct snapshot snapshot_without_call_stub(struct snapshot snapshot);
