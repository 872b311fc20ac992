/* How far a JVM's memory can be believed for the sample at hand.
 *
 * perf's samples are read late. A class may be unloaded or compiled code freed in between, and
 * another take its address. So what was first read after a sample counts for that sample only if
 * nothing of its kind was freed meanwhile, which the JVM's own counts tell. */
#pragma once

#include "runtimes/hotspot/vm.h"

void jvm_begin_sample(struct jvm *jvm, uint64_t sample_ns, bool is_still);
/* Call it after reading something new. */
void jvm_count_changes(struct jvm *jvm);
/* When it was last noticed that classes may have been unloaded. */
uint64_t jvm_last_unloading_ns(const struct jvm *jvm);
/* The same for compiled code that was freed. */
uint64_t jvm_last_freeing_ns(const struct jvm *jvm);
/* False for a stripped Java 17, which may free code unnoticed. */
bool jvm_counts_freeing(const struct jvm *jvm);
