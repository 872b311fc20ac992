/* Finds the process at the other end of a pipe or a Unix socket, and the one that holds a file
 * lock, by going through the descriptors of the profiled tree now and then. It names sockets too.
 */
#pragma once

#include "collect/sample/wait_objects.h"

struct peer_watch {
    uint32_t object;
    const char *peer_link; /* what the other end's descriptor reads as; NULL until it is known */
    struct holder holder;
    pid_t holder_pid;  /* its real id */
    uint64_t since_ns; /* of that holder */
};

/* All zeroes but the objects is a new one. */
struct peers {
    struct wait_objects *objects;
    VECTOR(struct peer_watch) watched;
    size_t objects_seen;
    bool are_too_many;              /* the descriptors, so that only sockets are still named */
    bool has_held_lock;             /* the last scan found a file lock in the way */
    uint64_t scanned_ns, rested_ns; /* the last scan, and when all will have been paid for */
    uint64_t news_ns;               /* when one last found a change */
    uint64_t instance;              /* the tree's last at that scan */
};

/* Scans if that is due. No thread should be held. */
void peers_tend(struct peers *peers, uint64_t now_ns);
void peers_end_run(struct peers *peers);
