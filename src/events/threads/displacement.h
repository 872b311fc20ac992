/* Finds a running thread by taking its CPU.
 *
 * A thread on another CPU is a poor sample of a server. It is seen only while profkit keeps a
 * second CPU busy, which makes its wake-ups cheaper than usual, and it hears of the stop some
 * microseconds late. So profkit goes to sleep on a CPU that the target uses. When its timer fires,
 * the thread that runs there is preempted where it is, or on leaving its system call, just as
 * perf's timer would have found it. The scheduler stamps both sides of a switch with one time,
 * which names that thread. A wake-up that did not preempt at once shows in profkit's own wait, and
 * is not used. */
#pragma once

#include "events/threads/run_state.h"

/* On the sampling thread. */
void displacement_init(struct displacement *displacement, bool is_wanted, struct rescue *rescue);
void displacement_deinit(struct displacement *displacement);

/* Round each sleep, with nothing else in between. */
void displacement_before_sleep(struct displacement *displacement, uint64_t until_ns);
void displacement_after_sleep(struct displacement *displacement, uint64_t woke_ns,
                              bool has_timed_out);

/* Whether this machine lets profkit sample so, where it is now. */
bool displacement_works(const struct displacement *displacement);
/* Whether it works, and there is only one thread to follow. */
bool displacement_is_behind_one(const struct displacement *displacement,
                                const struct sampler *sampler);
/* Whether profkit took the CPU from this thread as it woke. */
bool displacement_hit(const struct displacement *displacement, struct sampler *sampler,
                      struct watch *watch);
/* Whether profkit comes late because this thread, the only one, had their CPU. */
bool displacement_was_kept_out(const struct displacement *displacement, struct sampler *sampler,
                               struct watch *watch);
/* After each search while it works. `ran_ns` is the most that one thread has run since the last. */
void displacement_note(struct displacement *displacement, bool has_hit, uint64_t ran_ns,
                       uint64_t gap_ns);
/* Now and then, moves to the CPU of a thread that has lately run; with NULL, runs anywhere. */
void displacement_follow(struct displacement *displacement, struct sampler *sampler,
                         struct watch *watch);
