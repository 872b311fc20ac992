/* Samples the threads of a process and its descendants, through perf where it can and ptrace where
 * it must.
 *
 * Time is accounted first, and explained afterwards. The kernel says how long each thread ran,
 * waited for a CPU and slept: through perf's switch records (switch_time.h), or through `schedstat`
 * alone (polled_time.h). Those totals are debts in the thread's ledger (ledger.h). A stack that is
 * seen, in a timer sample, a switch sample, /proc (waits.h) or a stop (stops.h), is a sighting, and
 * the sightings of one state divide that state's debt. So the totals do not depend on how many
 * stacks are taken, and a budget (budget.h) can thin them out when the target is busy. */
#pragma once

#include "events/threads/options.h"
#include "events/threads/sink.h"
#include "target/launch.h"

/* Samples process `pid` until it ends, the duration is over or a signal asks for the end. With
 * `launch` (else NULL), it releases and confirms the command unless that is delayed,
 * and leaves `launch_wait` to the caller. Every thread in `tree` has ended, through the
 * sink, on return; the tree's open files stay for another run. The sink is called on a thread of
 * the source's own while the caller waits. */
MUST_USE struct error *thread_sampler_run(const struct source_options *options,
                                          const struct sample_sink *sink, struct process_tree *tree,
                                          pid_t pid, struct launch *launch,
                                          struct source_result *out);
