/* A stack that was seen, and the time that it can explain. */
#pragma once

#include "events/threads/sink.h"

struct sighting {
    struct activity activity;
    uint64_t time_ns;
    uint64_t known_ns;  /* it is known to have lasted this long from then */
    uint64_t weight_ns; /* the unseen time that it stands for: the rarer the looks, the more */
    bool is_fallback;   /* it counts only if the account has no better one */
    bool is_estimate;   /* the stack was seen at another time */
    bool is_in_burst; /* the timer is off between bursts, and this stands for a part of that too */
    bool is_in_heap;  /* as in `struct capture`: a fallback then has no frame of the script's */
    uint64_t call_address; /* of the system call that it is in, if it is in one */
    double user_part;      /* of what it is paid, this much goes to ACCOUNT_USER instead */
    uint64_t run_since_ns; /* unless 0, its run has gone on unseen since then */
    /* Unless 0, how far a watched wait probably reached beyond its first and its last look. */
    uint64_t lead_ns, tail_ns;
};
