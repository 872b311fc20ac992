/* The processes of a heap profile, each with its part of the samples. */
#pragma once

#include "profile/heap/sites.h"

#include <stdio.h>

/* For each of the profile's processes. The caller frees it. */
NEVER_NULL struct heap_sum *heap_process_sums(const struct heap_sites *sites);
/* A table, in the order of their starts. With a limit, only those with the largest heaps. */
void heap_write_processes(const struct heap_sites *sites, size_t most_rows, bool with_commands,
                          FILE *stream);
