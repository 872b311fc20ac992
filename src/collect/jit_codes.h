/* The generated code of each process, as the symbolizer knows it, and the search for its jitdump
 * file. A compiler announces that file by mapping it as if it were code. */
#pragma once

#include "symbolize/symbolizer.h"
#include "target/process_tree.h"

/* All zeroes is empty. It is for one symbolizer. */
struct jit_codes {
    bool is_replay;         /* the processes are those of a recording */
    struct map by_instance; /* -> one more than an index */
    VECTOR(struct jit_code) list;
};

struct jit_code {
    uint32_t id; /* the symbolizer's */
    pid_t inner_pid;
    bool has_dump;
    /* Of the latest search. The times are for an address space that reports no changes. */
    uint64_t space_changes, searched_ns, pause_ns;
};

/* Valid until the next call. */
const struct jit_code *jit_codes_find(struct jit_codes *codes, struct symbolizer *symbolizer,
                                      const struct process *process);
void jit_codes_clear(struct jit_codes *codes);
