/* From an address in a compiled method to its Java frames, and to the place of its caller. */
#pragma once

#include "runtimes/hotspot/chain.h"

/* Whether a call can return to `offset`. */
bool jvm_site_follows_call(struct jvm_code *code, struct jvm_blob *blob, uint32_t offset);
/* False if nothing can be at `offset`. A site has no frames if they fail their checks. */
bool jvm_site_find(struct jvm_code *code, struct jvm_blob *blob, uint32_t offset, bool is_return,
                   struct jvm_site *out);
