/* The names of the threads that allocate. A block is heard of late, when its thread may be gone, so
 * the tracer notes each thread's name as it ends. */
#pragma once

#include "base/vector.h"
#include "target/proc.h"

#include <pthread.h>

struct ended_thread {
    pid_t tid;
    uint64_t until_ns;
    char name[THREAD_NAME_SIZE];
};

/* All zeroes is an empty one. */
struct thread_names {
    pthread_mutex_t lock;
    VECTOR(struct ended_thread) ended; /* oldest first */
};

/* For the tracer's thread, while `tid` is still there. */
void thread_names_note_end(struct thread_names *names, pid_t tid);
/* The latest name of the thread that had this id at that time, or "". */
void thread_names_find(struct thread_names *names, pid_t tid, uint64_t time_ns,
                       char out[THREAD_NAME_SIZE]);
/* No earlier time will be asked about. */
void thread_names_pass(struct thread_names *names, uint64_t time_ns);
void thread_names_deinit(struct thread_names *names);
