/* The socket in a database through which its daemon is controlled. A request is one packet of text;
 * so is the reply, after a byte that tells success from failure. Only the daemon's own user and
 * root are obeyed. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

#define CONTROL_FLUSH "flush"
#define CONTROL_EPOCH "epoch"
#define CONTROL_QUIT "quit"
#define CONTROL_STATUS "status"
#define CONTROL_LABEL "label " /* + the label, for the sender and what it starts */

enum { LONGEST_LABEL = 200 };

struct control_request {
    int client; /* for `control_reply` */
    pid_t pid;  /* 0 if the sender is outside the daemon's PID namespace */
    char text[sizeof CONTROL_LABEL + LONGEST_LABEL];
};

struct control;

/* The caller holds the database's lock. */
MUST_USE struct error *control_create(const char *database, struct control **out);
void control_destroy(struct control *control);
/* Readable while there may be a request. */
int control_fd(const struct control *control);
/* Takes one request, without blocking. False if there is none. */
bool control_receive(struct control *control, struct control_request *out);
/* Sends the error, or else the text, and closes `client`. Safe on any thread. */
void control_reply(int client, const struct error *error, const char *text);

/* The other end: waits for the daemon's reply, which the caller frees. */
MUST_USE struct error *control_ask(const char *database, const char *request, char **reply);
