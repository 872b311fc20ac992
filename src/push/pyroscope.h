/* Pyroscope's push protocol: JSON around pprof, within the limits that a server has by default. */
#pragma once

#include "profile/profile.h"

struct pyroscope_series {
    const struct profile *profile;
    const int64_t *values; /* in place of the profile's own */
    int64_t time_ns, duration_ns;
    const char *service, *host;
};

/* Makes the bodies of as many requests as the samples need: none if all values are zero. `take`
 * owns each body. */
void pyroscope_encode(const struct pyroscope_series *series,
                      void (*take)(void *context, char *body), void *context);
/* The caller frees these two. The first is where to push, given the server's URL. */
char *pyroscope_url(const char *server);
/* A header line: the token as a bearer's, or as the password of `user` unless that is NULL. */
char *pyroscope_authorization(const char *user, const char *token);
