/* profkit's own signals during a run. They are held and read from a descriptor, so that a run
 * always ends in order, and a launched command still gets the state that profkit was given. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

struct sent_signal {
    int number;
    pid_t sender; /* never 0 */
};

enum { SENDER_KERNEL = -1, SENDER_OUTSIDE_NAMESPACE = -2 };

pid_t signals_sender_of(const struct signalfd_siginfo *info);

/* Holds SIGINT, SIGTERM, SIGHUP and SIGCHLD, ignores SIGPIPE and SIGXFSZ, and raises the limit on
 * descriptors. Returns a descriptor that is readable while a held signal waits. Call it before
 * making threads; later calls just return the descriptor. */
int signals_hold(void);
/* Holds one more. */
void signals_hold_also(int signal);
/* Lets such a signal act again. */
void signals_release(int signal);

/* Reads all that wait, without blocking. Returns whether a signal has asked for the end of the
 * run, now or earlier. */
bool signals_poll(void);
/* The same answer, without reading. */
bool signals_end_requested(void);
/* How often a signal of `signals_hold_also` was read since the last call. */
unsigned signals_take_count(int signal);
/* An ending signal that has been read and not yet dismissed; else zeroes. */
struct sent_signal signals_next_ending(void);
void signals_dismiss(int signal);

/* In a child before exec: puts back the mask, dispositions and limit. */
void signals_restore(void);

static inline bool signal_may_be_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL;
}
