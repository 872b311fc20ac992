#include "base/intake.h"

#include "base/memory.h"

#include <errno.h>

enum { LEAST_CAPACITY = 4096 };

static struct error *grow(struct intake *intake)
{
    const size_t wanted = MAX(MAX(2 * intake->size, intake->expected + 1), LEAST_CAPACITY);
    const size_t most = intake->check ? intake->next_check : SIZE_MAX;
    const size_t capacity = MIN(MIN(wanted, most) - 1, intake->limit) + 1;
    uint8_t *const bytes = realloc(intake->bytes, capacity);
    if (!bytes)
        return error_errno(ENOMEM, "it is too large for the memory at hand");
    intake->bytes = bytes;
    intake->capacity = capacity;
    return NULL;
}

struct error *intake_make_room(struct intake *intake, size_t *room)
{
    if (MAX(intake->size, intake->expected) > intake->limit) {
        struct error *const error =
            error_new("it is too large: larger than the limit of %zu bytes", intake->limit);
        error->errnum = EFBIG;
        return error;
    }
    intake->next_check = intake->next_check ?: INTAKE_FIRST_CHECK;
    if (intake->check && intake->size >= intake->next_check) {
        TRY(intake->check->run(intake->check->context, intake->bytes, intake->size));
        intake->next_check *= 2;
    }
    if (intake->size == intake->capacity)
        TRY(grow(intake));
    *room = intake->capacity - intake->size;
    return NULL;
}

void intake_deinit(struct intake *intake)
{
    free(TAKE(intake->bytes));
}
