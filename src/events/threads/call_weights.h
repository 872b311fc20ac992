/* Among system calls, stops find some far too often: above all those in which a thread is easily
 * preempted. perf's timer is fair, and its samples of a script know the call though not the
 * script's frames. So the timer decides between the calls, and the stops only within each. */
#pragma once

#include "events/threads/sighting.h"

/* Gives the stops in each call the weight of the timer's samples there, which are the fallbacks.
 * The samples of a call that took long and was never found by a stop cease to be fallbacks, since a
 * native stack is better than another call's. */
void call_weights_match(struct sighting *sightings, size_t count, uint64_t interval_ns);
