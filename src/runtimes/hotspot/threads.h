/* The JVM's record of a thread, and the thread's name in the Java heap. */
#pragma once

#include "base/map.h"
#include "runtimes/hotspot/vm.h"

#include <sys/types.h>

/* All zeroes is ready for use. */
struct jvm_threads {
    struct map by_id;
    uint64_t scanned_list, scanned_ns; /* of the latest scan that found nothing */
    /* How objects are laid out. `name_field` is 0 until that is known. */
    uint32_t name_field, value_field, coder_field;
    bool has_colours, has_narrow_references;
    uint64_t reference_base, reference_shift;
};

void jvm_threads_deinit(struct jvm_threads *threads);
/* The address of its JavaThread; 0 for one that does not run Java, as the collector's do not. */
uint64_t jvm_threads_find(struct jvm_threads *threads, const struct jvm *jvm, pid_t inner_tid);
/* The address of the string that names a thread; 0 if it has none yet. */
uint64_t jvm_threads_find_name(struct jvm_threads *threads, const struct jvm *jvm, uint64_t thread);
/* False if a collection is moving it. */
bool jvm_threads_read_name(struct jvm_threads *threads, const struct jvm *jvm, uint64_t thread,
                           uint64_t string, char *out, size_t size);
/* The frame pointer that a thread noted on leaving Java with its stack pointer at `sp`, or 0. */
uint64_t jvm_threads_last_frame(const struct jvm *jvm, uint64_t thread, uint64_t sp);
