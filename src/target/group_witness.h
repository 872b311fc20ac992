/* Tells a signal to profkit's whole process group, which its command has had too, from one to
 * profkit alone. The two look alike, so an idle child in the group is asked whether it had one. */
#pragma once

#include "target/signals.h"

/* All zeroes is a witness that never sees anything. */
struct group_witness {
    pid_t pid;
    int socket;
};

/* The signals that it is asked about must be blocked. It ends with profkit, however that ends. */
struct group_witness group_witness_start(void);
/* Whether it has had the signal from that sender since it was last asked. "No" takes a moment, as
 * senders such as `timeout` and systemd signal their own child first and the others next. */
bool group_witness_saw(struct group_witness *witness, struct sent_signal signal);
void group_witness_end(struct group_witness *witness);
