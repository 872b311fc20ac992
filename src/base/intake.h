/* A buffer for input of unknown size and worth. What has arrived is shown to a check each time it
 * has doubled, so that junk is refused early, and a lack of memory is an error, not an abort. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum { INTAKE_FIRST_CHECK = 64 << 10 };

struct intake_check {
    /* Fails if no good input starts with these bytes. Each call has more of the same input. */
    struct error *(*run)(void *context, const uint8_t *bytes, size_t size);
    void *context;
};

/* Set the first three fields. The owner writes at `bytes + size`, and adds to `size`. */
struct intake {
    size_t limit;
    size_t expected;                  /* the likely size, or 0 */
    const struct intake_check *check; /* or NULL */
    uint8_t *bytes;
    size_t size, capacity, next_check;
};

/* Runs the check if it is due, and tells how much may be written now: at least a byte. More than
 * `limit` bytes is an error (EFBIG). */
MUST_USE struct error *intake_make_room(struct intake *intake, size_t *room);
void intake_deinit(struct intake *intake);
