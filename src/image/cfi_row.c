#include "image/cfi_row.h"

static void keep_expression(struct cfi_expression *expression, struct arena *arena)
{
    expression->operations =
        arena_copy(arena, expression->operations, expression->count * sizeof(Dwarf_Op));
}

const struct cfi_row *cfi_row_keep(const struct cfi_row *row, unsigned register_count,
                                   struct arena *arena)
{
    /* The copy ends with its last register. */
    struct cfi_row *const copy =
        arena_copy(arena, row,
                   offsetof(struct cfi_row, registers) + register_count * sizeof row->registers[0]);
    keep_expression(&copy->cfa, arena);
    for (unsigned i = 0; i < register_count; i++)
        keep_expression(&copy->registers[i].expression, arena);
    return copy;
}
