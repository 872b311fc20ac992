/* Messages for the person at the terminal, on standard error. What a reader of a saved profile
 * must also know is a `profile_warn` instead. Arguments are escaped, so names may be passed raw. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

/* The name that starts each message; it is not copied. */
void notice_set_tool(const char *name);
/* One line: "TOOL: message". */
void notice(const char *format, ...) PRINTF_LIKE(1);
/* The message, and its remedy on the lines below. Destroys the error; NULL prints nothing. */
void notice_error(struct error *error);
/* A line that the next message replaces. Shown only on a terminal. */
void notice_progress(const char *format, ...) PRINTF_LIKE(1);
void notice_progress_clear(void);
/* Whether `stream` is a terminal on which colour is welcome. */
bool notice_colour_allowed(FILE *stream);
