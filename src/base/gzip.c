/* libdeflate compresses, and expands a sound file three times as fast as zlib. zlib takes the rest:
 * it reads joined files, and tells a truncated file from a corrupt one. */
#include "base/gzip.h"

#include "base/cursor.h"
#include "base/vector.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <limits.h>
#include <zlib.h>

enum {
    GZIP_ONLY = 16 + MAX_WBITS,
    HIGHEST_COMPRESSION = 1032, /* of the deflate format */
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

static struct error *expand_stepwise(const uint8_t *bytes, size_t size, size_t limit, uint8_t **out,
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

/* Trusts the size in the file's last four bytes. False if anything is amiss. */
static bool expand_at_once(const uint8_t *bytes, size_t size, size_t limit, uint8_t **out,
                           size_t *out_size)
{
    struct cursor trailer = cursor_over(bytes, size);
    cursor_bytes(&trailer, size - sizeof(uint32_t));
    const size_t promised = cursor_u32(&trailer);
    if (trailer.failed || promised > MIN(limit, size * HIGHEST_COMPRESSION))
        return false;
    struct libdeflate_decompressor *const decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        memory_exhausted();
    AUTO_FREE uint8_t *expanded = memory_resize(NULL, promised, 1);
    size_t used = 0;
    const enum libdeflate_result result =
        libdeflate_gzip_decompress_ex(decompressor, bytes, size, expanded, promised, &used, NULL);
    libdeflate_free_decompressor(decompressor);
    if (result != LIBDEFLATE_SUCCESS || used != size)
        return false;
    *out = TAKE(expanded);
    *out_size = promised;
    return true;
}

struct error *gzip_expand(const uint8_t *bytes, size_t size, size_t limit, uint8_t **out,
                          size_t *out_size)
{
    if (expand_at_once(bytes, size, limit, out, out_size))
        return NULL;
    return expand_stepwise(bytes, size, limit, out, out_size);
}

uint8_t *gzip_compress(const uint8_t *bytes, size_t size, size_t *compressed_size)
{
    struct libdeflate_compressor *const compressor =
        libdeflate_alloc_compressor(size > LARGE_INPUT ? FAST_LEVEL : USUAL_LEVEL);
    if (!compressor)
        memory_exhausted();
    const size_t room = libdeflate_gzip_compress_bound(compressor, size);
    uint8_t *const compressed = memory_resize(NULL, room, 1);
    *compressed_size = libdeflate_gzip_compress(compressor, bytes, size, compressed, room);
    libdeflate_free_compressor(compressor);
    return memory_resize(compressed, *compressed_size, 1);
}
