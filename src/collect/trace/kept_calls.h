/* Keeps the longest calls of a trace, in bounded memory, for the profile's timeline. A call is
 * never longer than its caller, so what is kept nests as the calls did. */
#pragma once

#include "collect/calls/calls.h"
#include "target/proc.h"

/* A chain of callers, numbered from 1; 0 is none. */
#define PATH_LEFT_OUT UINT32_MAX
/* In place of a counter, for callers that the trace lacks. */
#define COUNTER_DROPPED UINT32_MAX

struct kept_path {
    uint32_t caller, counter, depth;
};

struct kept_call {
    uint64_t start_ns, length_ns;
    uint32_t path;
    pid_t pid, tid;
};

struct kept_thread {
    pid_t pid, tid;
    char name[THREAD_NAME_SIZE];
};

/* All zeroes is an empty one. */
struct kept_calls {
    VECTOR(struct kept_call) calls;
    VECTOR(struct kept_path) paths;
    struct map path_index;
    VECTOR(struct kept_thread) threads;
    uint64_t shortest_ns; /* no shorter call is kept any more */
    uint64_t too_short, without_path;
};

/* Whether a call of that length is to be added. If not, it is counted as left out. */
bool kept_calls_admit(struct kept_calls *kept, uint64_t length_ns);
/* PATH_LEFT_OUT if it is too deep, or there is no room. */
uint32_t kept_calls_path(struct kept_calls *kept, uint32_t caller, uint32_t counter);
void kept_calls_add(struct kept_calls *kept, struct kept_call call);
void kept_calls_name_thread(struct kept_calls *kept, const struct kept_thread *thread);
/* Makes the profile's timeline, and says what it lacks. */
void kept_calls_write(struct kept_calls *kept, const struct calls_writer *writer);
void kept_calls_deinit(struct kept_calls *kept);
