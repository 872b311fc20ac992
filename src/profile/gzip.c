/* libdeflate compresses, being the faster; zlib expands, as it can stop at a limit and tells a
 * truncated file from a corrupt one. */
#include "profile/gzip.h"

#include "base/vector.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <limits.h>
#include <zlib.h>

enum {
    GZIP_ONLY = 16 + MAX_WBITS,
    LEAST_ROOM = 16384,
    /* Beyond this size, time matters more than the last tenth of the file. */
    LARGE_INPUT = 4 << 20,
    USUAL_LEVEL = 6,
    FAST_LEVEL = 2,
};

bool gzip_is_compressed(const uint8_t *bytes, size_t size)
{
    return size >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b;
}

static void stream_cleanup(z_stream *stream)
{
    inflateEnd(stream);
}

struct error *gzip_expand(const uint8_t *bytes, size_t size, size_t limit, uint8_t **out,
                          size_t *out_size)
{
    CLEANUP(stream_cleanup) z_stream stream = {.next_in = bytes, .avail_in = (uInt)size};
    if (size > UINT_MAX || limit >= UINT_MAX || inflateInit2(&stream, GZIP_ONLY) != Z_OK)
        return error_new("it is too large to expand");
    AUTO_VECTOR(uint8_t) buffer = {0};
    for (int status = Z_OK; status != Z_STREAM_END || stream.avail_in;) {
        if (status == Z_STREAM_END) /* gzip files may be joined */
            inflateReset(&stream);
        vector_reserve(&buffer, MIN(buffer.count + LEAST_ROOM, limit + 1));
        stream.next_out = buffer.items + buffer.count;
        stream.avail_out = (uInt)(MIN(buffer.capacity, limit + 1) - buffer.count);
        status = inflate(&stream, Z_NO_FLUSH);
        buffer.count = (size_t)(stream.next_out - buffer.items);
        if (buffer.count > limit)
            return error_new("it is too large: it expands beyond the limit of %zu bytes", limit);
        if (status == Z_BUF_ERROR)
            return error_new("it is truncated: the compressed data ends early");
        if (status != Z_OK && status != Z_STREAM_END)
            return error_new("it is corrupt: gzip reports '%s'", stream.msg ?: zError(status));
    }
    *out_size = buffer.count;
    *out = TAKE(buffer.items);
    return NULL;
}

void gzip_write(const uint8_t *bytes, size_t size, FILE *stream)
{
    struct libdeflate_compressor *const compressor =
        libdeflate_alloc_compressor(size > LARGE_INPUT ? FAST_LEVEL : USUAL_LEVEL);
    if (!compressor)
        abort(); /* out of memory, as in base/memory.h */
    const size_t room = libdeflate_gzip_compress_bound(compressor, size);
    AUTO_FREE uint8_t *compressed = memory_resize(NULL, room, 1);
    fwrite(compressed, 1, libdeflate_gzip_compress(compressor, bytes, size, compressed, room),
           stream);
    libdeflate_free_compressor(compressor);
}
