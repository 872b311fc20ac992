/* Numbers as people type them. Each parser takes the whole text or fails. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Decimal, or hexadecimal after 0x. No sign, no spaces, and a leading 0 does not mean octal. */
bool number_parse(const char *text, uint64_t *out);
/* A finite decimal of zero or more, such as "2", "0.5" or "1e-3". */
bool number_parse_fraction(const char *text, double *out);
/* Such a decimal and a unit, from "ns" to "d", as in "1.5s" or "100 ms". A bare number is in
 * `bare_ns`. False also beyond a century. */
bool number_parse_time(const char *text, uint64_t bare_ns, uint64_t *out_ns);
/* One byte or more, as in "4096", "512K", "1.5GB" or "2TiB". The units are powers of 1,024. */
bool number_parse_size(const char *text, uint64_t *out);
