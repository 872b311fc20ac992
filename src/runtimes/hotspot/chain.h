/* The chain of inlined calls at an instruction of a compiled method. */
#pragma once

#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/methods.h"

enum { JVM_DEEPEST_INLINING = 256, JVM_UNKNOWN_BYTECODE = INT32_MIN };

/* What has been learnt of one JVM's code. */
struct jvm_code {
    struct jvm *jvm;
    struct jvm_code_cache cache;
    struct jvm_methods methods;
    bool has_all_positions; /* -XX:+DebugNonSafepoints */
};

struct jvm_link {
    uint64_t method;
    int32_t bytecode; /* also negative while a synchronised method takes or drops its lock */
};

struct jvm_chain {
    size_t count;
    struct jvm_link links[JVM_DEEPEST_INLINING]; /* outermost first */
};

/* Each is false if the chain fails its checks. A scope of 0 gives the compiled method alone. */
bool jvm_chain_decode(const struct jvm *jvm, const struct jvm_blob *blob, uint32_t scope,
                      struct jvm_chain *out);
/* For an instruction without a record: see marks.h. */
bool jvm_chain_estimate(struct jvm_code *code, struct jvm_blob *blob, uint32_t offset,
                        struct jvm_chain *out);
