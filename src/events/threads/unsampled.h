/* Time on a CPU that brought no timer sample, and the stops that are needed to explain it. */
#pragma once

#include "events/threads/listener.h"

void unsampled_add(struct listener *listener, struct watch *watch, int64_t ns);
/* How much may be missing only because a timer has yet to fire. */
int64_t unsampled_slack(const struct listener *listener, const struct watch *watch);
/* Moves what is missing beyond that to the account of its cause. */
void unsampled_explain(struct listener *listener, struct watch *watch);
/* The same for the rest, as the thread ends. */
void unsampled_close(struct listener *listener, struct watch *watch);

bool unsampled_may_stop(const struct listener *listener, const struct watch *watch);
/* Whether the thread's running time needs stops, and whether it needs one at every tick. */
bool unsampled_needs_stops(const struct listener *listener, const struct watch *watch);
bool unsampled_is_recent(const struct listener *listener, const struct watch *watch);
/* For time on a CPU that a hypervisor took since the last correction. Returns how much of it this
 * thread had put down to the kernel. */
int64_t unsampled_take_back(struct listener *listener, struct watch *watch, int64_t stolen_ns);
void unsampled_note_correction(struct watch *watch);
