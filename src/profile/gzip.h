#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

bool gzip_is_compressed(const uint8_t *bytes, size_t size);
/* The caller frees `*out`. More than `limit` bytes of output is an error. */
MUST_USE struct error *gzip_expand(const uint8_t *bytes, size_t size, size_t limit, uint8_t **out,
                                   size_t *out_size);
/* A failure shows in the stream's error flag. */
void gzip_write(const uint8_t *bytes, size_t size, FILE *stream);
