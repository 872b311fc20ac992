/* The saved format: gzip-compressed pprof. docs/format.md describes what profkit puts in it. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* Serialises `profile`, uncompressed. The caller frees `*bytes`. */
void pprof_encode(const struct profile *profile, uint8_t **bytes, size_t *size);
/* Writes it compressed. A failure shows in the stream's error flag. */
void pprof_write(const struct profile *profile, FILE *stream);

/* Both take compressed or plain pprof from any tool. The caller destroys `*out`. */
MUST_USE struct error *pprof_decode(const uint8_t *bytes, size_t size, struct profile **out);
MUST_USE struct error *pprof_read(const char *path, struct profile **out);
