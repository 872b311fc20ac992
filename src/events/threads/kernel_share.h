/* Corrects one process's stops by the kernel's own split of its time.
 *
 * A thread on another CPU hears of a stop some microseconds late, but at once if it leaves a system
 * call before then. So the last microseconds before every call pass for time in that call, which
 * is much in a server. The scheduler's ticks have no such bias, but are too few to use alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a start. The times are weights of sightings. */
struct kernel_share {
    double seen_ns, seen_in_kernel_ns, given_back_ns;
    double user_part; /* of the next sighting in the kernel */
};

/* Returns the part of the sighting that was really user code. */
double kernel_share_add(struct kernel_share *share, bool in_kernel, uint64_t weight_ns);
/* Takes the kernel's counts since the first sighting, which it makes once every `tick_ns`. */
void kernel_share_check(struct kernel_share *share, uint64_t user_ns, uint64_t system_ns,
                        uint64_t tick_ns);
