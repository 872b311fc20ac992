/* Frees the sampling thread from a CPU on which it starves.
 *
 * While it is bound to one (displacement.h), anything of a higher priority can keep it waiting
 * there, and with it every thread that sits in a stop. So the thread that made it keeps watch. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a start. */
struct rescue {
    _Atomic uint64_t due_ns; /* when the bound thread should next be running; 0 if it is free */
    atomic_bool has_happened;
};

/* As `pthread_join`. The thread is given the caller's CPUs whenever it is overdue and idle. */
void *rescue_until_joined(struct rescue *rescue, pthread_t thread);
