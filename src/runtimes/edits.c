#include "runtimes/edits.h"

void runtime_edits_begin(struct runtime_edits *edits, size_t native_count)
{
    edits->fates.count = edits->frames.count = 0;
    *edits = (struct runtime_edits){edits->fates, edits->frames};
    vector_resize(&edits->fates, native_count);
}

void runtime_edits_deinit(struct runtime_edits *edits)
{
    vector_deinit(&edits->fates);
    vector_deinit(&edits->frames);
}

bool runtime_insert(struct runtime_edits *edits, size_t native, uint32_t function, uint32_t line)
{
    if (edits->frames.count >= RUNTIME_MOST_FRAMES) {
        edits->is_truncated = true;
        return false;
    }
    /* Frames out of order can only come from a stack that made no sense. */
    edits->has_failed |= native > edits->fates.count ||
                         (edits->frames.count && native < vector_last(&edits->frames).native);
    vector_push(&edits->frames, {(uint32_t)native, function, line});
    return true;
}
