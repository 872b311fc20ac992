/* Debug files from debuginfod. The library is loaded, and the network used, only when
 * DEBUGINFOD_URLS names a server and an image that was sampled has no debug file on this machine.
 */
#pragma once

#include "image/image.h"
#include "profile/profile.h"

/* All zeroes is a server that has not been used yet. */
struct debug_server {
    struct debuginfod_client *client;
    bool has_given_up; /* after a time-out, an interrupt or a missing library */
};

/* Gives `image` the debug files that it lacks. Failures become warnings in `profile`. */
void debug_server_complete(struct debug_server *server, struct image *image,
                           struct profile *profile);
void debug_server_deinit(struct debug_server *server);
bool debug_server_is_configured(void);
