/* A thread's time with perf. The switch records say when it was on a CPU, preempted or asleep. They
 * miss the wait from its waking to its turn, and the switches themselves, which corrections.h
 * supplies. */
#pragma once

#include "events/threads/listener.h"

/* For each record. */
void switched_begin(struct listener *listener, struct watch *watch, bool is_from_record);
void switched_change(struct listener *listener, struct watch *watch, enum phase phase, size_t cpu,
                     uint64_t time_ns);
void switched_sample(struct listener *listener, struct watch *watch, size_t cpu,
                     const struct snapshot *snapshot);
/* The stack with which the thread is about to leave its CPU. */
void switched_leaving(struct listener *listener, struct watch *watch,
                      const struct snapshot *snapshot);
void switched_exec(struct listener *listener, struct watch *watch, uint64_t time_ns);
void switched_end(struct listener *listener, struct watch *watch, uint64_t time_ns);

/* For each sweep. */
bool switched_wants_stop(const struct listener *listener, const struct watch *watch);
bool switched_wants_look(const struct listener *listener, const struct watch *watch);
/* Any thread may end meanwhile. */
void switched_look(struct listener *listener, pid_t tid, uint64_t gap_ns);
/* Of the threads that switch samples have seen to sleep, while they still do. */
void switched_name_waits(struct listener *listener);
/* Sets `needs_stops` and `is_watchful`. */
void switched_end_sweep(struct listener *listener, uint64_t gap_ns);

/* As `struct source_backend` describes them. */
const struct activity *switched_wait(const struct watch *watch);
void switched_stopped(struct listener *listener, const struct watch *watch,
                      const struct stop_finding *finding);
void switched_sighted(const struct listener *listener, struct watch *watch,
                      const struct stop_finding *finding, struct sighting sighting);
void switched_released(struct listener *listener, struct watch *watch);
void switched_settle(struct listener *listener, struct watch *watch, uint64_t now_ns);
/* Charges the threads that are on a CPU, up to `time_ns`. */
void switched_charge_running(struct listener *listener, uint64_t time_ns);
