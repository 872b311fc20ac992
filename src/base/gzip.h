/* gzip, from memory to memory. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool gzip_is_compressed(const uint8_t *bytes, size_t size);
/* The caller frees `*out`. More than `limit` bytes of output is an error. */
MUST_USE struct error *gzip_expand(const uint8_t *bytes, size_t size, size_t limit, uint8_t **out,
                                   size_t *out_size);
/* The caller frees the result. */
NEVER_NULL uint8_t *gzip_compress(const uint8_t *bytes, size_t size, size_t *compressed_size);
