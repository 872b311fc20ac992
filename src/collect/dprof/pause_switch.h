/* Sampling that a signal switches on and off. Samples are handed over later than they were taken,
 * so the switch remembers when it was thrown. All zeroes is off. */
#pragma once

#include "base/vector.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

enum signal_receiver { RECEIVER_PROFKIT, RECEIVER_TARGET };

struct pause_switch {
    pthread_mutex_t lock;      /* under --heap, another thread throws it than asks it */
    VECTOR(uint64_t) times_ns; /* rising */
    enum signal_receiver last_receiver;
    bool expects_echo;
};

/* A signal to the whole job reaches both receivers, and counts once. Returns whether it counted. */
bool pause_switch_throw(struct pause_switch *pause, enum signal_receiver receiver, uint64_t now_ns);
bool pause_switch_is_on(struct pause_switch *pause, uint64_t time_ns);
