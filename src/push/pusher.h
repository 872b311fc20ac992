/* Sends profiles to a Pyroscope server from a thread of its own, through a bounded queue. A slow or
 * absent server costs the oldest profiles in the queue, and never the caller's time. */
#pragma once

#include "profile/profile.h"

#define PUSH_TOKEN_VARIABLE "DCPID_PUSH_TOKEN"

struct pusher_options {
    const char *url;
    const char *service, *host;
    const char *tenant, *ca_file; /* these may be NULL */
    const char *token_file;       /* read for each request; NULL: PUSH_TOKEN_VARIABLE, if set */
    const char *user;             /* makes the token this user's password; or NULL */
    uint64_t timeout_ns;
    uint64_t queue_bytes;
    uint64_t most_series; /* sets of sample labels in use at a time; at least 1 */
};

/* Counts are of requests. */
struct pusher_status {
    uint64_t sent, waiting;
    uint64_t retried; /* attempts that failed in a way that may pass */
    uint64_t refused; /* by the server, for good or for an hour */
    uint64_t dropped; /* from a full queue */
    char last_retry[320], last_refusal[320];
};

struct pusher;

/* The options' strings must outlive the pusher. */
MUST_USE struct error *pusher_create(const struct pusher_options *options, struct pusher **out);
/* Goes on sending for a few seconds at most, and tells of what is then left. */
void pusher_destroy(struct pusher *pusher);
/* `values` has the layout of the profile's own, and holds what to send for the `duration_ns`
 * up to now. */
void pusher_submit(struct pusher *pusher, const struct profile *profile, const int64_t *values,
                   int64_t duration_ns);
struct pusher_status pusher_status(struct pusher *pusher);
