/* From addresses and snapshots in a live process to the locations and stacks of a profile. */
#pragma once

#include "collect/runtimes/runtime_stacks.h"
#include "collect/runtimes/script_homes.h"
#include "events/threads/thread_sampler.h"
#include "symbolize/symbolizer.h"

struct stack_walker;

/* It caches unwind rules in the `data` of the tree's files, so there is one walker for a tree, and
 * the tree outlives it. */
struct stack_walker *stack_walker_create(struct process_tree *tree);
/* The same for the processes of a recording: their ids are not looked up, nor their memory read. */
struct stack_walker *stack_walker_create_for_replay(struct process_tree *tree);
void stack_walker_destroy(struct stack_walker *walker);
/* Frames in code with a jitdump file are then named by their snapshot's time, as
 * `symbolizer_locate_at_time` tells. Otherwise only an address that was used once has a name. */
void stack_walker_follow_jit_dumps(struct stack_walker *walker);
/* From now on stacks have the frames of Python, Java and JavaScript, unless that is turned off.
 * `homes` may be NULL. */
void stack_walker_use_runtimes(struct stack_walker *walker, struct runtime_options options,
                               struct script_homes *homes);
/* The stacks of the current profile that lack such frames. */
const struct runtime_gaps *stack_walker_gaps(const struct stack_walker *walker);
/* Sets, or changes, the profile that receives locations and stacks. */
void stack_walker_write_to(struct stack_walker *walker, struct profile *profile,
                           struct symbolizer *symbolizer);

/* The location of a run-time address in user code. */
uint32_t stack_walker_locate(struct stack_walker *walker, struct process *process, uint64_t address,
                             enum address_kind kind);
/* The same for a sampled address, whose time may matter. */
uint32_t stack_walker_locate_sample(struct stack_walker *walker, struct process *process,
                                    uint64_t address, uint64_t time_ns);
/* Unwinds the snapshot, kernel frames included. The token is a stack of the profile; one that does
 * not reach the thread's entry hangs under `[truncated]`. */
struct capture stack_walker_capture(struct stack_walker *walker, const struct snapshot *snapshot);
