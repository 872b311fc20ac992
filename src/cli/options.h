/* The command line's grammar: long options take one dash or two and match first, letters bundle,
 * and a value follows as the next word, after '=' or straight after a letter. */
#pragma once

#include "cli/command.h"

enum request { REQUEST_RUN, REQUEST_HELP, REQUEST_VERSION };

/* `argv` is NULL-terminated, without the command's name, and must outlive the results. */
MUST_USE struct error *options_parse(const struct command *command, char *const *argv,
                                     void *settings, struct arguments *arguments,
                                     enum request *request);
/* Frees the lists that parsing filled. */
void options_deinit(const struct command *command, void *settings, struct arguments *arguments);

/* A time above 0, given as a fraction of `unit_ns`. `what` names it in the error. */
MUST_USE struct error *options_parse_time(const char *what, const char *text, uint64_t unit_ns,
                                          uint64_t *ns);
