/* The fields of the kernel's records in a perf.data file. Their layout depends on the attributes of
 * their event, which here may be any. Results point into the record, and are not aligned. */
#pragma once

#include "profile/import/perf_frames.h"
#include "profile/import/perf_header.h"

struct recorded_sample {
    size_t event; /* an index into the header's */
    int32_t pid, tid;
    uint64_t ip, time_ns;
    uint64_t period;        /* the events that it stands for */
    struct cursor counters; /* for `recorded_sample_next_counter` */
    struct cursor chain;    /* addresses and perf's context marks, innermost first */
    uint64_t register_abi;
    struct cursor registers; /* of user code: a word for each bit of `sample_regs_user` */
    struct cursor stack;     /* from the stack pointer up */
};

/* A reading that came with a sample, as from the members of a group that its leader samples. */
struct recorded_counter {
    uint64_t id, value;
};

struct recorded_mapping {
    int32_t pid, tid;
    uint64_t start, end, file_offset;
    uint64_t inode; /* 0 if unknown */
    uint32_t generation;
    char build_id[2 * PERF_BUILD_ID_SIZE + 1]; /* or "" */
    bool is_code, is_kernel;
    const char *path;
};

/* Of any record of the kernel's; 0 if it has none. */
uint64_t perf_fields_time(const struct perf_header *header, const struct perf_frame *frame);
/* These two are false if the record is damaged. */
bool perf_fields_sample(const struct perf_header *header, const struct perf_frame *frame,
                        struct recorded_sample *out);
bool perf_fields_mapping(const struct perf_frame *frame, struct recorded_mapping *out);

bool recorded_sample_next_counter(const struct perf_header *header, struct recorded_sample *sample,
                                  struct recorded_counter *out);
