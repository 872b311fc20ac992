/* What the heap probes tell their consumer. */
#pragma once

#include "arch/arch.h"

#include <sys/types.h>

/* The target follows its own frames for as long as their unwind rules are plain ones, and leaves
 * the rest to profkit's unwinder. */
struct heap_stack {
    const uint64_t *returns; /* innermost first: the first is in the allocator's caller */
    size_t count;            /* at least 1 */
    bool is_whole;           /* the last is in the thread's outermost frame */
    /* If it is not, the thread as it will be on returning to the last, with its stack from there
     * up. Unwinding this gives that frame again, and then its callers. `rest_size` may be 0. */
    struct registers registers;
    const uint8_t *rest;
    size_t rest_size;
};

/* Bit 1 + i is for the allocator that a run's result has at i. */
typedef uint64_t allocator_set;

enum { MOST_ALLOCATORS = 64 };

struct heap_block {
    uint64_t address;
    uint64_t size;  /* as asked for; a mapping's is in whole pages */
    uint32_t stack; /* what `name_stack` has returned */
    pid_t tid;
    uint64_t time_ns;
};

/* All calls come on one thread, which is not the caller's of `heap_probes_run`. Those for one
 * process, and for its forks, are in the order in which things happened. Times are on
 * CLOCK_MONOTONIC and never fall. Pointers last until the call returns.
 *
 * A process here is one program's memory: an exec ends one and starts another, and a vfork child
 * is part of its parent. It may be long gone when its calls come. */
struct heap_consumer {
    void *context;
    /* Returns the `process` of later calls. `parent` is NULL unless this is a fork of it, which
     * then has its code and its blocks. */
    void *(*started)(void *context, pid_t pid, const char *name, void *parent, uint64_t time_ns);
    /* The text of /proc/PID/maps, for the consumer to cut up: before a program's first block, and
     * when libraries have come or gone. */
    void (*code_changed)(void *context, void *process, char *maps);
    /* Mostly comes once for each distinct stack. The result also serves the process's forks. */
    uint32_t (*name_stack)(void *context, void *process, const struct heap_stack *stack);
    /* A block of `size` bytes is told of with the probability 1 - e^(-size / every), or always if
     * `every` is 1. A realloc that succeeds frees and then allocates. */
    void (*allocated)(void *context, void *process, const struct heap_block *block);
    /* May also come for an address that was never told of, or was freed already. */
    void (*freed)(void *context, void *process, uint64_t address, uint64_t time_ns);
    /* Every accessible, anonymous mapping that is not an allocator's. These are not sampled. */
    void (*mapped)(void *context, void *process, const struct heap_block *block);
    /* Any range, also one that a new mapping replaces. Returns whether `mapped` had told of any of
     * it; only then is the result of an mremap `mapped` in turn. */
    bool (*unmapped)(void *context, void *process, uint64_t address, uint64_t size,
                     uint64_t time_ns);
    /* By any kind of exit, an exec, or the end of the run. It is the last call for `process`.
     * `allocators` are those that gave it or its forks a block, or else all that were probed in it.
     */
    void (*ended)(void *context, void *process, allocator_set allocators, uint64_t time_ns);
    /* All up to `time_ns` has been told. Comes every few milliseconds once a process has started.
     */
    void (*caught_up)(void *context, uint64_t time_ns);
};
