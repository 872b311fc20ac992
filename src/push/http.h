/* HTTP POSTs to one URL. libcurl is loaded only here, so that it slows no other command's start. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct http_options {
    const char *url;
    const char *ca_file; /* NULL for the system's certificates */
    uint64_t timeout_ns; /* for a whole request */
    /* A request is given up within a second of this time on `clock_now_ns`. */
    const _Atomic uint64_t *deadline_ns;
};

struct http_reply {
    long status;           /* 0 if none came */
    bool was_sent;         /* false if no connection came about */
    int64_t retry_after;   /* seconds, or 0 */
    char description[320]; /* the status and the start of the body, or why none came */
};

struct http_client;

/* Call it before other threads use the network. Certificates are always checked. */
MUST_USE struct error *http_client_create(const struct http_options *options,
                                          struct http_client **out);
void http_client_destroy(struct http_client *client);
/* `headers` is NULL-terminated. A redirection is not followed. */
struct http_reply http_post(struct http_client *client, const char *const *headers,
                            const char *body, size_t size);
