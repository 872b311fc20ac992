#include "profile/import/perf_stream.h"

#include "profile/import/perf_fields.h"

#include <zstd.h>

/* Several times the largest record, whose size has 16 bits. */
enum { EXPANSION_ROOM = 256 << 10 };

struct held_record {
    uint64_t time_ns, ordinal;
    struct perf_frame frame;
    void *copy; /* of its body, if that was compressed */
};

struct stream {
    const struct perf_header *header;
    const struct perf_visitor *visitor;
    bool has_rounds;
    enum perf_stream_end end;
    VECTOR(struct held_record) held;
    uint64_t copied_bytes, ordinal;
    uint64_t newest_ns, newest_of_last_round_ns;
    size_t sort_at; /* the count of held records that is worth sorting */
    /* All compressed records of a part are one zstd stream, cut anywhere. */
    ZSTD_DCtx *zstd;
    ZSTD_outBuffer expanded;
};

static void stream_deinit(struct stream *stream)
{
    vector_for_each (record, &stream->held)
        free(record->copy);
    vector_deinit(&stream->held);
    ZSTD_freeDCtx(stream->zstd);
    free(stream->expanded.dst);
}

static int compare_records(const void *left, const void *right)
{
    const struct held_record *const a = left, *const b = right;
    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->ordinal, b->ordinal);
}

static uint64_t copy_cost(const struct held_record *record)
{
    return record->copy ? record->frame.body.left + sizeof *record : 0;
}

static struct error *release_until(struct stream *stream, uint64_t time_ns)
{
    vector_sort(&stream->held, compare_records);
    size_t kept = 0;
    struct error *error = NULL;
    vector_for_each (record, &stream->held) {
        if (error || record->time_ns > time_ns) {
            stream->held.items[kept++] = *record;
            continue;
        }
        error = stream->visitor->visit(stream->visitor->context, &record->frame);
        stream->copied_bytes -= copy_cost(record);
        free(record->copy);
    }
    stream->held.count = kept;
    stream->sort_at = kept + kept / 2;
    return error;
}

static struct error *end_round(struct stream *stream)
{
    const uint64_t settled_ns = stream->newest_of_last_round_ns;
    stream->newest_of_last_round_ns = stream->newest_ns;
    return stream->held.count > stream->sort_at ? release_until(stream, settled_ns) : NULL;
}

static struct error *accept(struct stream *stream, struct perf_frame frame, bool needs_copy)
{
    if (frame.type == PERF_TOOL_END_OF_ROUND && stream->has_rounds)
        return end_round(stream);
    if (frame.type >= PERF_TOOL_ATTRIBUTES)
        return NULL;
    struct held_record record = {perf_fields_time(stream->header, &frame), stream->ordinal++,
                                 frame};
    if (needs_copy)
        record.frame.body.at = record.copy = memory_copy(frame.body.at, frame.body.left);
    stream->newest_ns = MAX(stream->newest_ns, record.time_ns);
    stream->copied_bytes += copy_cost(&record);
    vector_push(&stream->held, record);
    if (stream->copied_bytes > PERF_MOST_HELD_BYTES)
        return error_remedy(error_new("it is too large: more than the limit of 2 GiB would have to "
                                      "be expanded at once, to put it in order"),
                            "Record without -z, or without --threads.");
    return NULL;
}

/* What is left of a record stays, at the start of the buffer. */
static struct error *accept_expanded(struct stream *stream, bool *is_damaged)
{
    struct cursor records = cursor_over(stream->expanded.dst, stream->expanded.pos);
    struct perf_frame frame;
    enum perf_frame_result result;
    while ((result = perf_frame_take(&records, &frame)) == PERF_FRAME_TAKEN)
        TRY(accept(stream, frame, true));
    *is_damaged = result == PERF_FRAME_INVALID || records.left == EXPANSION_ROOM;
    memmove(stream->expanded.dst, records.at, records.left);
    stream->expanded.pos = records.left;
    return NULL;
}

static struct error *expand(struct stream *stream, struct perf_frame frame, bool *is_damaged)
{
    if (frame.type == PERF_TOOL_COMPRESSED_PADDED)
        frame.body = cursor_slice(&frame.body, cursor_u64(&frame.body));
    if (!stream->zstd) {
        stream->zstd = ZSTD_createDCtx();
        if (!stream->zstd)
            memory_exhausted();
        stream->expanded = (ZSTD_outBuffer){memory_resize(NULL, EXPANSION_ROOM, 1), EXPANSION_ROOM};
    }
    ZSTD_inBuffer input = {frame.body.at, frame.body.left};
    *is_damaged = frame.body.failed;
    for (bool was_full = false; !*is_damaged && (input.pos < input.size || was_full);) {
        *is_damaged = ZSTD_isError(ZSTD_decompressStream(stream->zstd, &stream->expanded, &input));
        was_full = stream->expanded.pos == stream->expanded.size;
        if (!*is_damaged)
            TRY(accept_expanded(stream, is_damaged));
    }
    return NULL;
}

static struct error *read_part(struct stream *stream, struct cursor records)
{
    if (stream->zstd)
        ZSTD_DCtx_reset(stream->zstd, ZSTD_reset_session_only);
    stream->expanded.pos = 0;
    struct perf_frame frame;
    enum perf_frame_result result = PERF_FRAME_TAKEN;
    bool is_damaged = false;
    while (!is_damaged && (result = perf_frame_take(&records, &frame)) == PERF_FRAME_TAKEN)
        TRY(frame.type == PERF_TOOL_COMPRESSED || frame.type == PERF_TOOL_COMPRESSED_PADDED
                ? expand(stream, frame, &is_damaged)
                : accept(stream, frame, false));
    if (is_damaged || result == PERF_FRAME_INVALID)
        stream->end = PERF_STREAM_DAMAGED;
    else if (records.left || stream->expanded.pos)
        stream->end = MAX(stream->end, PERF_STREAM_CUT_SHORT);
    return NULL;
}

struct error *perf_stream_read(const struct perf_header *header, const struct cursor *parts,
                               size_t part_count, const struct perf_visitor *visitor,
                               enum perf_stream_end *end)
{
    CLEANUP(stream_deinit)
    struct stream stream = {header, visitor, .has_rounds = !part_count,
                            .end =
                                header->is_cut_short ? PERF_STREAM_CUT_SHORT : PERF_STREAM_WHOLE};
    TRY(read_part(&stream, header->records));
    for (size_t i = 0; i < part_count; i++)
        TRY(read_part(&stream, parts[i]));
    *end = stream.end;
    return release_until(&stream, UINT64_MAX);
}
