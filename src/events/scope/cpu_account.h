/* The kernel's own count of a scope's CPU time, against which its samples can be checked. */
#pragma once

#include "events/scope/scope.h"
#include "target/cpu_time.h"

struct cpu_account {
    struct scope scope;
    struct machine_time machine; /* at the last reading that worked */
    bool has_machine;            /* the latest did */
    bool is_known;
    uint64_t reading_ns, clock_ns;     /* the latest of the scheduler's count, and of perf's */
    uint64_t scheduled_ns, clocked_ns; /* what each has gained in this span */
};

/* Call it just before the sampler starts. */
void cpu_account_init(struct cpu_account *account, const struct scope *scope);
/* Gives the CPU time of the span so far, or false if the kernel does not tell. `clock_ns` is the
 * sampler's total of a clock event, which perf counts apart from its samples. */
bool cpu_account_update(struct cpu_account *account, uint64_t clock_ns, uint64_t *span_ns);
/* Starts a new span at the latest update. */
void cpu_account_next_span(struct cpu_account *account);
