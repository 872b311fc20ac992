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

struct rescue {
    int fd;                  /* wakes the watching thread; the caller closes it */
    _Atomic uint64_t due_ns; /* when the bound thread should next be running; 0 if it is free */
    atomic_bool has_happened, is_dismissed;
};

/* On failure errno tells why. */
bool rescue_init(struct rescue *rescue);
/* Until it is dismissed, gives the thread the caller's CPUs whenever that is overdue and idle. */
void rescue_watch(struct rescue *rescue, pthread_t thread);

/* On the watched thread. */
void rescue_expect(struct rescue *rescue, uint64_t due_ns);
void rescue_dismiss(struct rescue *rescue);
