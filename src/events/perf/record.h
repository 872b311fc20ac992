/* The records in a perf ring. Parsing does no I/O, and results point into the record. */
#pragma once

#include "arch/arch.h"
#include "target/process_tree.h"

#include <linux/perf_event.h>

/* The start of every event's attributes: each record then carries its thread and its time on the
 * clock of `clock_now_ns`. A caller may add ADDR, PERIOD, CALLCHAIN, REGS_USER (with
 * PERF_REGISTER_MASK), STACK_USER and CGROUP to `sample_type`. Events are told apart by their
 * rings. */
struct perf_event_attr perf_record_attributes(uint32_t type, uint64_t config);
/* Also asks for the records that `perf_record_track` reads. */
void perf_record_ask_for_tracking(struct perf_event_attr *attributes);

struct perf_origin {
    pid_t pid, tid;
    uint64_t time_ns;
};

/* Of any record. */
struct perf_origin perf_record_origin(const struct perf_event_header *record);

struct perf_sample {
    struct perf_origin origin;
    /* A virtual machine's code counts as the kernel's work for the thread that runs it: `ip` and
     * the only kernel frame are then PERF_FRAME_GUEST. */
    bool in_kernel;
    bool is_32_bit;
    uint64_t ip, address, period, cgroup;
    const uint64_t *kernel_frames; /* innermost first, without perf's context marks */
    size_t kernel_frame_count;
    struct registers registers; /* none are known for a kernel thread or a 32-bit process */
    const uint8_t *stack;       /* from the stack pointer up */
    size_t stack_size;
};

bool perf_record_parse_sample(const struct perf_event_header *record, uint64_t sample_type,
                              struct perf_sample *out);
/* How many records a PERF_RECORD_LOST stands for. */
uint64_t perf_record_lost_count(const struct perf_event_header *record);
/* Of a PERF_RECORD_MMAP2. Returns the mapping's path, which the caller frees, or NULL. */
char *perf_record_parse_mapping(const struct perf_event_header *record, struct proc_mapping *out);
/* Applies a fork, exit, comm or mmap2 record to the tree. Others are ignored. */
void perf_record_track(const struct perf_event_header *record, struct process_tree *tree);
