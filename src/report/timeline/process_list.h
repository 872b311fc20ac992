/* A timeline's processes as a tree, with their times. */
#pragma once

#include "profile/timeline/tracks.h"
#include "report/format.h"

struct process_row {
    const struct timed_process *process;
    size_t depth;
    double cpu_ns, waiting_ns; /* of its own threads, as far as the filters have chosen them */
};

/* Each process stands after its parent and its elder siblings' descendants. */
struct process_list {
    struct process_row *items;
    size_t count, capacity;
};

void process_list_init(struct process_list *list, const struct tracks *tracks);

/* Its title, else its command line, else its name. */
const char *process_caption(const struct timed_process *process);
/* The same for a narrow place: a long command line keeps its program and the files that it names.
 * The caller frees it. */
NEVER_NULL char *process_short_caption(const struct timed_process *process);
/* "exit 0", "SIGKILL", "running", or "unknown". */
struct formatted process_status(const struct timed_process *process);
