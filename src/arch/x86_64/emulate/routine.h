/* Decoded functions, with the jumps that lead to each instruction. Machine code cannot be read
 * backwards, so what comes before an address is found by decoding from its function's start. */
#pragma once

#include "arch/x86_64/emulate/operation.h"
#include "arch/x86_64/emulate/shadow_memory.h"
#include "base/map.h"
#include "base/vector.h"

enum { COMPUTED_TARGET = 0 }; /* stands for the target of an indirect jump */

struct routine_jump {
    uint64_t target;
    uint32_t from; /* an index of `operations` */
    bool closes_loop;
};

struct routine {
    struct code_span span; /* without bytes if it is only the code around an address */
    VECTOR(struct operation) operations;
    VECTOR(struct routine_jump) jumps; /* by target */
};

/* One instruction. Both are NULL for none. */
struct code_place {
    const struct routine *routine;
    const struct operation *operation;
};

/* All zeroes is an empty cache. One serves any number of processes. */
struct routine_cache {
    struct map functions; /* -> struct routine */
    VECTOR(struct routine *) windows;
    size_t operation_count;
};

/* Places stay valid until the cache is trimmed. `near` (or NULL) is tried first. */
struct code_place routine_cache_find(struct routine_cache *cache, const struct code_source *source,
                                     const struct routine *near, uint64_t address);
/* Drops code that may have changed, and everything if the cache has grown large. */
void routine_cache_trim(struct routine_cache *cache);
void routine_cache_deinit(struct routine_cache *cache);

/* The instruction that runs into `operation` without a jump, or NULL. */
const struct operation *routine_previous(const struct routine *routine,
                                         const struct operation *operation);
/* The jumps to `address`. Returns their number. */
size_t routine_jumps_to(const struct routine *routine, uint64_t address,
                        const struct routine_jump **out);
