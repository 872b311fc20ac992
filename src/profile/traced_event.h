/* One line of a trace. These are too many to keep, so they go from the collector to the report one
 * at a time, while the target runs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum traced_kind {
    TRACED_START,
    TRACED_START_ONLY, /* the call is only counted, so no end follows */
    TRACED_RETURN,
    TRACED_TAIL_CALL,
    TRACED_LEFT,       /* by an exception, a longjmp or a switch of stacks */
    TRACED_UNFINISHED, /* open when its thread, its program or the run ended */
    TRACED_END_UNSEEN,
    TRACED_DROPPED,
};

enum { TRACED_ARGUMENT_COUNT = 3, TRACED_UNKNOWN = -1 };

/* The strings may hold any bytes. */
struct traced_function {
    uint32_t id; /* they are numbered from 0 */
    const char *module;
    char name[];
};

struct traced_event {
    enum traced_kind kind;
    int32_t pid, tid;                       /* 0 if unknown */
    uint32_t depth;                         /* how many probed calls are open around it */
    const struct traced_function *function; /* NULL for dropped calls */
    const uint64_t *arguments;              /* of a start; NULL if they are lost */
    uint64_t number;                        /* the result, or how many calls were dropped */
    int64_t time_ns, elapsed_ns, cpu_ns;    /* each may be TRACED_UNKNOWN */
    bool is_resumed;                        /* it ends a call that had seemed to be left */
};

/* Its calls come from one thread, which is not the tracer's, and they may block. */
struct traced_sink {
    void *context;
    void (*write)(void *context, const struct traced_event *event);
    /* There is no more for now. False asks for the end of the run. */
    bool (*flush)(void *context);
};
