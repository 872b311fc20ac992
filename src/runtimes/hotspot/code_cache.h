/* Finds the blob that holds an address, and keeps copies of blobs for as long as they are true. */
#pragma once

#include "runtimes/hotspot/blob.h"

struct jvm_code_heap {
    uint64_t start, end, segment_map;
    unsigned segment_shift;
};

/* All zeroes is an empty cache. */
struct jvm_code_cache {
    VECTOR(struct jvm_code_heap) heaps;
    struct map blobs;  /* by their addresses */
    struct map owners; /* a small piece of code -> the address of the blob last seen there */
    VECTOR(struct jvm_blob *) dropped;
    size_t bytes;
    uint64_t reused_ns; /* when a blob that had just run was last found to be gone */
};

void jvm_code_cache_deinit(struct jvm_code_cache *cache);
/* False until the JVM has made its code cache. */
bool jvm_code_cache_locate(struct jvm_code_cache *cache, const struct jvm *jvm);
bool jvm_code_cache_holds(const struct jvm_code_cache *cache, uint64_t address);
/* The blob whose code holds `address`, or NULL. It is valid until the cache is tidied. */
struct jvm_blob *jvm_code_cache_find(struct jvm_code_cache *cache, struct jvm *jvm,
                                     uint64_t address);
/* Whether other code may have been at its address when the sample was taken. */
bool jvm_code_cache_doubts(const struct jvm_code_cache *cache, const struct jvm *jvm,
                           const struct jvm_blob *blob);
/* Between samples: frees what is out of date, and everything if there is too much. */
void jvm_code_cache_tidy(struct jvm_code_cache *cache);
