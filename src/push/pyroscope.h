/* Pyroscope's push protocol: JSON around pprof, within the limits that a server has by default. */
#pragma once

#include "profile/profile.h"

enum { PYROSCOPE_LONGEST_LABEL = 2048 };

struct pyroscope_series {
    const char *service, *host;
};

/* The samples for which `values`, laid out as the profile's own, are not zero, in a shape that the
 * server keeps. They cover the `duration_ns` up to now. */
NEVER_NULL struct profile *pyroscope_prepare(const struct profile *profile, const int64_t *values,
                                             int64_t duration_ns);
/* Makes the bodies of as many requests as a prepared profile needs: none if it has no samples.
 * `take` owns each body. */
void pyroscope_encode(const struct pyroscope_series *series, const struct profile *profile,
                      void (*take)(void *context, char *body), void *context);
/* The caller frees these two. The first is where to push, given the server's URL. */
char *pyroscope_url(const char *server);
/* A header line: the token as a bearer's, or as the password of `user` unless that is NULL. */
char *pyroscope_authorization(const char *user, const char *token);
