#include "profile/pprof/screen.h"

#include "base/gzip.h"
#include "profile/pprof/pprof.h"
#include "profile/pprof/protobuf.h"

enum { LONGEST_HEAD = 2 * PROTOBUF_LONGEST_VARINT };

static uint64_t longest_record(uint64_t number)
{
    return number == PROFILE_STRING || number == PROFILE_COMMENT ? PPROF_MOST_BYTES
                                                                 : PPROF_MOST_RECORD_BYTES;
}

static struct error *screen_plain(struct pprof_screen *screen, const uint8_t *bytes, size_t size)
{
    while (screen->offset + LONGEST_HEAD <= size) {
        struct cursor head = cursor_over(bytes + screen->offset, LONGEST_HEAD);
        struct protobuf_field field;
        if (!protobuf_next_head(&head, &field) ||
            (field.number <= PROFILE_STRING && !field.is_bytes) ||
            (field.is_bytes && field.value > longest_record(field.number)))
            return error_new("it is corrupt, or not a pprof profile");
        const bool repeats = field.number <= PROFILE_STRING || field.number == PROFILE_COMMENT;
        const size_t count = ++screen->counts[field.number > PROFILE_LAST_FIELD ? 0 : field.number];
        if (!repeats && count > PPROF_MOST_OTHER_RECORDS)
            return error_new("it is not a pprof profile");
        if (count > PPROF_MOST_RECORDS)
            return error_new("it is too large: it has more than the limit of %d records of one "
                             "kind",
                             PPROF_MOST_RECORDS);
        screen->offset += LONGEST_HEAD - head.left + (field.is_bytes ? field.value : 0);
    }
    return NULL;
}

struct error *pprof_screen_run(void *screen, const uint8_t *bytes, size_t size)
{
    if (((const struct pprof_screen *)screen)->is_expanded || !gzip_is_compressed(bytes, size))
        return screen_plain(screen, bytes, size);
    if (size > INTAKE_FIRST_CHECK)
        return NULL;
    AUTO_FREE uint8_t *start = memory_resize(NULL, INTAKE_FIRST_CHECK, 1);
    size_t got = INTAKE_FIRST_CHECK;
    if (!gzip_peek(bytes, size, start, &got))
        return error_new("it is corrupt, or not a pprof profile");
    return screen_plain(&(struct pprof_screen){0}, start, got);
}
