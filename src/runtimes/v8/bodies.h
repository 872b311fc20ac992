/* Which body a sample ran. perf's sample is some milliseconds old, and a collection since then may
 * have moved or freed what its frames refer to, and given the place to something else.
 *
 * A body that was seen both before the sample and after it is certain. Any other needs a witness:
 * the frame's closure must belong to the body's function. And for a while after one function has
 * been caught taking another's place, no witness counts, since closures take turns at an address
 * just as bodies do. A still thread needs none of this. */
#pragma once

#include "runtimes/v8/body.h"

struct v8_bodies {
    struct v8_heap heap;
    VECTOR(struct v8_body *) known; /* rising, and apart from each other */
    struct map bare_pages;          /* of generated code that is not in the heap -> when seen so */
    uint64_t reuse_seen_ns;
};

/* What a sample says of one frame. */
struct v8_sighting {
    uint64_t time_ns;
    bool is_still;
    uint64_t closure; /* 0 if the frame has none yet */
};

/* The bodies are valid until `v8_bodies_trim`. Both give NULL if there is none, or none certain. */
const struct v8_body *v8_bodies_find_bytecode(struct v8_bodies *bodies, uint64_t bytecode,
                                              const struct v8_sighting *sighting);
/* `*is_in_heap` tells V8's own code from WebAssembly, and from other compilers' code. */
const struct v8_body *v8_bodies_find_code(struct v8_bodies *bodies, uint64_t address,
                                          const struct v8_sighting *sighting, bool *is_in_heap);
/* Only among those that have been found before, and with no witness. */
const struct v8_body *v8_bodies_recall_code(struct v8_bodies *bodies, uint64_t address,
                                            uint64_t time_ns);
/* Forgets everything if it has grown too large. */
void v8_bodies_trim(struct v8_bodies *bodies);
void v8_bodies_deinit(struct v8_bodies *bodies);
