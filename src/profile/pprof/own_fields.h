/* What profkit's own fields of a saved profile, such as the timeline, have in common. */
#pragma once

#include "profile/pprof/protobuf.h"
#include "profile/profile.h"

/* What the encoder lends. Both calls write a field to `out`. */
struct own_field_writer {
    struct protobuf_writer *out;
    void *context;
    void (*put_row)(void *context, unsigned field, struct profile_sample row);
    void (*put_string)(void *context, unsigned field, const char *interned);
};

/* What the decoder lends. */
struct own_field_reader {
    void *context;
    struct error *(*read_row)(void *context, struct cursor message, struct profile_sample *out);
    const char *(*string_at)(void *context, uint64_t index);
};

/* Of the samples' values. These fields mean nothing once another tool has changed those. */
uint64_t own_field_checksum(const struct profile *profile);
/* Ends the field that was `begun` and begins another, if it is large. A reader refuses a very large
 * field, and very many. */
void own_field_split_if_full(struct protobuf_writer *out, unsigned field, size_t *begun);
