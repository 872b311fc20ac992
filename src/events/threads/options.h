/* What a thread sampler is asked to do, and what it says of the run afterwards. */
#pragma once

#include "events/perf/event.h"

enum source_kind { SOURCE_AUTOMATIC, SOURCE_PERF, SOURCE_PTRACE };

struct source_options {
    enum source_kind kind;
    uint64_t interval_ns;
    uint64_t duration_ns; /* 0: until the process ends */
    bool cpu_only;        /* count only the time on a CPU */
    bool user_only;       /* with `cpu_only`: time in the kernel is not worth a stop */
    bool counts_at_once; /* with `cpu_only`: a token is counted right after its capture, or never */
    bool no_stop;
    /* With perf, `no_stop` and no launch: another thread of profkit's traces the target, and reads
     * profkit's signals. Only the sink, or the target's end, ends the run. */
    bool is_beside_tracer;
    bool no_children;
    bool is_short; /* its first interval matters, which a timer of that period never samples */
    bool kernel_frames;
    uint32_t stack_bytes;   /* that perf copies with each sample; at most SOURCE_MOST_STACK_BYTES */
    int intercepted_signal; /* or 0; keeps every thread traced */
    /* With `cpu_only` and perf: sample every `event_period` of these events in place of time. */
    const struct perf_event_kind *event;
    uint64_t event_period;
    uint64_t most_delay_ns; /* from a perf sample to its capture; 0 for the default */
};

enum { SOURCE_MOST_STACK_BYTES = 63 * 1024 };

/* In ns, over all threads. */
struct source_books {
    uint64_t running_ns, counted_ns; /* given out as running, and in any state */
    uint64_t estimated_ns;           /* given to a stack that was seen at another time */
    uint64_t held_ns;                /* in stops */
    uint64_t unseen_starts_ns;       /* that new threads ran before any stack could be taken */
    uint64_t kernel_cpu_ns, lifetimes_ns;
    uint64_t running_stacks; /* how many independent stacks the running time rests on */
};

struct source_result {
    const char *name; /* "perf" or "ptrace" */
    char note[256];   /* why it is not perf, or what perf may not see; or "" */
    char limit[512];  /* what could not be done for lack of permission, and the remedy; or "" */
    uint64_t elapsed_ns, interval_ns;
    uint64_t stops;
    uint64_t lost_records; /* dropped by the kernel from a full ring, or by throttling */
    uint64_t calls_cut_short;
    uint64_t naps;             /* readings that found sleeps too brief to be seen */
    bool is_skewed;            /* system calls may have too much of the running time */
    bool has_dear_switches;    /* perf's own work at them is a good part of that time */
    bool has_fleeting_holders; /* brief holds of locks get too little of the blame */
    bool has_books;            /* it sampled time, not events */
    struct source_books books;
};
