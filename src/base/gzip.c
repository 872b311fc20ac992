/* libdeflate compresses, and expands a sound file three times as fast as zlib. zlib takes the rest:
 * it reads joined files, and tells a truncated file from a corrupt one. */
#include "base/gzip.h"

#include "base/cursor.h"
#include "base/memory.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <limits.h>
#include <zlib.h>

enum {
    GZIP_ONLY = 16 + MAX_WBITS,
    HIGHEST_COMPRESSION = 1032, /* of the deflate format */
    /* A file that promises more than both of these is checked as it expands. */
    TRUSTED_SIZE = 32 << 20,
    TRUSTED_COMPRESSION = 32,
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

static struct error *expand_stepwise(const uint8_t *bytes, size_t size, struct intake *out)
{
    CLEANUP(stream_cleanup) z_stream stream = {.next_in = bytes, .avail_in = (uInt)size};
    if (size > UINT_MAX || out->limit >= UINT_MAX || inflateInit2(&stream, GZIP_ONLY) != Z_OK)
        return error_new("it is too large to expand");
    for (int status = Z_OK;;) {
        size_t room = 0;
        TRY(intake_make_room(out, &room));
        if (status == Z_STREAM_END && !stream.avail_in)
            return NULL;
        if (status == Z_STREAM_END) /* gzip files may be joined */
            inflateReset(&stream);
        stream.next_out = out->bytes + out->size;
        stream.avail_out = (uInt)room;
        status = inflate(&stream, Z_NO_FLUSH);
        out->size += room - stream.avail_out;
        if (status == Z_BUF_ERROR)
            return error_new("it is truncated: the compressed data ends early");
        if (status != Z_OK && status != Z_STREAM_END)
            return error_new("it is corrupt: gzip reports '%s'", stream.msg ?: zError(status));
    }
}

/* Trusts the size in the file's last four bytes. False if anything is amiss. */
static bool expand_at_once(const uint8_t *bytes, size_t size, size_t limit, uint8_t **out,
                           size_t *out_size)
{
    struct cursor trailer = cursor_over(bytes, size);
    cursor_bytes(&trailer, size - sizeof(uint32_t));
    const size_t promised = cursor_u32(&trailer);
    if (trailer.failed || promised > MIN(limit, size * HIGHEST_COMPRESSION) ||
        promised > MAX(TRUSTED_SIZE, size * TRUSTED_COMPRESSION))
        return false;
    AUTO_FREE uint8_t *expanded = malloc(promised + 1);
    if (!expanded)
        return false;
    struct libdeflate_decompressor *const decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        memory_exhausted();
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

struct error *gzip_expand(const uint8_t *bytes, size_t size, size_t limit,
                          const struct intake_check *check, uint8_t **out, size_t *out_size)
{
    if (expand_at_once(bytes, size, limit, out, out_size))
        return NULL;
    CLEANUP(intake_deinit) struct intake intake = {limit, 0, check};
    TRY(expand_stepwise(bytes, size, &intake));
    *out_size = intake.size;
    *out = TAKE(intake.bytes);
    return NULL;
}

bool gzip_peek(const uint8_t *bytes, size_t size, uint8_t *out, size_t *room)
{
    CLEANUP(stream_cleanup)
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)size, .avail_out = (uInt)*room};
    stream.next_out = out;
    const bool is_corrupt =
        inflateInit2(&stream, GZIP_ONLY) == Z_OK && inflate(&stream, Z_NO_FLUSH) == Z_DATA_ERROR;
    *room -= stream.avail_out;
    return !is_corrupt;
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
