/* Samples several events at once in the whole machine, a cgroup or a process tree, for as long as
 * the caller likes. It never stops a thread, and records wait in the rings until they are drained,
 * so the caller need wake only a few times a second.
 *
 * There is one ring for each event and CPU. It belongs to an event of the sampler's own that counts
 * nothing, and so outlives any thread that writes to it. In a machine or a cgroup the owners of the
 * first event's rings also report the forks, execs and mappings of every process, since any of them
 * may be moved into the cgroup. In a process tree each thread has its own events, which the threads
 * and processes that it starts inherit.
 *
 * A fixed period would fall in step with periodic work, so a counter gets a new one after every few
 * hundred samples. The kernel allows that only for counters that were opened here; an inherited one
 * keeps the period that it was born with.
 *
 * The kernel ends a CPU's events when it goes offline, as all but one do in a suspend. That is
 * noticed within seconds, and all of them are opened again. */
#pragma once

#include "events/scope/scope.h"

struct scope_sampler;

/* Sampling starts at once. What the options point at must outlive the sampler. */
MUST_USE struct error *scope_sampler_create(const struct scope_sampler_options *options,
                                            struct scope_sampler **out);
void scope_sampler_destroy(struct scope_sampler *sampler);
/* Readable when a ring is filling up. */
int scope_sampler_fd(const struct scope_sampler *sampler);
/* Handles all that has happened. Returns the ns after which to call it again at the latest. */
uint64_t scope_sampler_drain(struct scope_sampler *sampler);
struct sampler_totals scope_sampler_totals(const struct scope_sampler *sampler);
