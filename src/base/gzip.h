/* gzip, from memory to memory. */
#pragma once

#include "base/intake.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool gzip_is_compressed(const uint8_t *bytes, size_t size);
/* The caller frees `*out`. More than `limit` bytes of output is an error. `check` may be NULL, and
 * is skipped where the output is cheap. */
MUST_USE struct error *gzip_expand(const uint8_t *bytes, size_t size, size_t limit,
                                   const struct intake_check *check, uint8_t **out,
                                   size_t *out_size);
/* Expands what it can of a file's start; `*room` becomes the number of bytes put in `out`. False if
 * it is corrupt. */
bool gzip_peek(const uint8_t *bytes, size_t size, uint8_t *out, size_t *room);
/* The caller frees the result. */
NEVER_NULL uint8_t *gzip_compress(const uint8_t *bytes, size_t size, size_t *compressed_size);
