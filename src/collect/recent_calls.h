/* The kernel's frames for stacks that need a stop. A stop has the user's frames and never the
 * kernel's; perf's sample has the kernel's, and a user stack that is of no use. So a stop in a
 * system call borrows the kernel frames of a sample that the same thread has just had in the same
 * call: at the same address and depth, and with the same first argument.
 *
 * That says little of what the kernel did: descriptors are reused, and every `openat` starts alike.
 * So a call lends its frames only while all its stops find one and the same stack. */
#pragma once

#include "events/threads/sink.h"
#include "profile/profile.h"

enum { RECENT_CALLS = 256 };

/* All zeroes is empty. */
struct recent_calls {
    struct recent_call {
        uint64_t key;
        /* Of perf's latest sample. */
        uint64_t time_ns;
        uint32_t stack, kernel_depth;
        /* The stack of the latest stop, how many in a row found it, and how often it has changed.
         */
        uint32_t caller;
        uint64_t streak, changes;
    } items[RECENT_CALLS];
};

/* `stack` is that of perf's snapshot, with its kernel frames. */
void recent_calls_note(struct recent_calls *calls, const struct snapshot *snapshot, uint32_t stack);
/* `stack`, which is that of a stop, with kernel frames; 0 if there are none for it. */
uint32_t recent_calls_complete(struct recent_calls *calls, struct profile *profile,
                               const struct snapshot *snapshot, uint32_t stack);
