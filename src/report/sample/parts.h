/* The sections of `sample`'s report that have files of their own. */
#pragma once

#include "report/sample/call_graph.h"

#include <stdio.h>

void sample_write_header(const struct profile *profile, FILE *stream);
void sample_write_thread_states(const struct call_graph *graph, FILE *stream);
/* "Thread_TID: name", with " [pid]" in a child process. */
void sample_write_thread(const struct profile *profile, const struct profile_thread *thread,
                         FILE *stream);
