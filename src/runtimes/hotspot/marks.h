/* Which inlined call an instruction belongs to, where the compiler has not said.
 *
 * HotSpot keeps that only for calls and safepoints. But each check that it compiles (of a range, a
 * type or a null pointer) branches to a call that has such a record, and so inherits it. These
 * instructions are the *marks*. One that lies between two of them is in whatever both are in. */
#pragma once

#include "runtimes/hotspot/code_cache.h"

/* The scopes of the marks before and after an instruction, along the flow of control. One is 0 if
 * the method's entry or exit comes first. They are the same if the instruction is part of a mark.
 */
struct jvm_bracket {
    uint32_t before, after;
    bool is_in_bare_loop; /* one without marks, of which neither line need be a part */
};

struct jvm_bracket jvm_marks_around(struct jvm_code_cache *cache, struct jvm *jvm,
                                    struct jvm_blob *blob, uint32_t offset);
