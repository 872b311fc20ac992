#include "profile/pprof/own_fields.h"

#include <zlib.h>

enum { FIELD_BYTES = 1 << 20 };

uint64_t own_field_checksum(const struct profile *profile)
{
    return crc32_z(0, (const Bytef *)profile->values.items,
                   profile->values.count * sizeof *profile->values.items);
}

void own_field_split_if_full(struct protobuf_writer *out, unsigned field, size_t *begun)
{
    if (out->count - *begun < FIELD_BYTES)
        return;
    protobuf_end(out, *begun);
    *begun = protobuf_begin(out, field);
}
