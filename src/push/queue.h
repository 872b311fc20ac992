/* The requests that wait for a server, and which of them to send when. It does no I/O.
 *
 * A failure may be the server's or the request's own. Requests go in order, and a failed one is
 * soon tried again. After a few tries it is set aside, so that it holds up no other; those set
 * aside take turns, with a pause that grows. One that still fails after an hour is given up. All of
 * them wait only while the server cannot be reached, or asks that of two in a row. */
#pragma once

#include "base/vector.h"
#include "push/http.h"

enum { PUSH_PROMPT_TRIES = 3 };

enum push_outcome { PUSH_ACCEPTED, PUSH_REFUSED, PUSH_TO_RETRY };

struct push_pause {
    uint64_t until_ns, delay_ns; /* 0: none */
};

struct push_request {
    char *body;
    size_t size;
    uint64_t added_ns;
    unsigned tries;          /* failures, counted until it is set aside */
    uint64_t turn;           /* when it last failed, by the queue's `turns`; 0 if it has not */
    struct push_pause pause; /* once it is set aside; the success of others does not shorten it */
    bool is_being_sent;
};

/* Set `most_bytes`, and leave the rest zero. */
struct push_queue {
    uint64_t most_bytes, bytes;
    VECTOR(struct push_request) requests; /* oldest first */
    struct push_pause of_all, of_aside;
    uint64_t asked_until_ns; /* by Retry-After; it binds those set aside */
    uint64_t turns;
    bool has_just_asked; /* the last reply had Retry-After */
    bool is_hurried;
};

/* Takes `body`. Returns how many old requests had to go to make room. */
size_t push_queue_add(struct push_queue *queue, char *body, uint64_t now_ns);
/* The body to send now, which stays the queue's until `push_queue_finish`. If that is NULL,
 * `*due_ns` is when to ask again: UINT64_MAX if the queue is empty. */
const char *push_queue_start(struct push_queue *queue, uint64_t now_ns, uint64_t *due_ns);
enum push_outcome push_queue_finish(struct push_queue *queue, const struct http_reply *reply,
                                    uint64_t now_ns);
/* For the end: cuts the pauses short, and gives every request a try before any gets another.
 * Returns whether the request that is being sent is in the way of that. */
bool push_queue_hurry(struct push_queue *queue);
void push_queue_deinit(struct push_queue *queue);
