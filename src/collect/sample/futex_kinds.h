/* Tells what a futex is part of, by the functions that wait for it. An owner is believed only below
 * one of glibc's locking functions. */
#pragma once

#include "collect/sample/wait_objects.h"
#include "symbolize/symbolizer.h"

/* Notes that the object is to be sorted, and returns false if there is no need. It is quick. */
bool futex_kinds_ask(struct wait_objects *objects, uint32_t index, const struct thread *waiter);
/* These set objects' kinds. They may load symbols, so no thread should be held. */
void futex_kinds_sort_asked(struct wait_objects *objects, struct symbolizer *symbolizer);
void futex_kinds_sort(struct wait_objects *objects, struct symbolizer *symbolizer,
                      struct wait_object *object);
