/* Brings the sums of a thread's switch records into line with its `schedstat`. */
#pragma once

#include "events/threads/listener.h"

/* The records must have been read up to `time_ns`. False if the kernel gave no counts. */
bool corrections_apply(struct listener *listener, struct watch *watch, uint64_t time_ns);
/* The same as the thread ends; without counts, its last waits are taken to be like the earlier. */
void corrections_close(struct listener *listener, struct watch *watch, uint64_t time_ns);
