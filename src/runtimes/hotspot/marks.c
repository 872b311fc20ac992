#include "runtimes/hotspot/marks.h"

#include "runtimes/hotspot/routines.h"

enum {
    MOST_TRANSFERS_FOLLOWED = 64,
    /* The comparison before a branch, and the arguments before a call. */
    BYTES_OF_A_MARK = 12,
};

struct marking {
    struct jvm_code_cache *cache;
    struct jvm *jvm;
    struct jvm_blob *blob;
    const struct code_outline *outline;
};

/* Marks the check at `offset` if its failure, at `target`, goes straight to the JVM. */
static void mark_check(const struct marking *marking, uint32_t offset, uint64_t target)
{
    struct jvm_blob *const blob = marking->blob;
    const size_t index = code_outline_next_transfer(marking->outline, (uint32_t)target);
    if (target >= blob->stubs || index == marking->outline->transfers.count)
        return;
    const struct code_transfer *const call = &marking->outline->transfers.items[index];
    const uint32_t scope = jvm_blob_scope_at(blob, call->start + call->length);
    if (call->kind != TRANSFER_CALL || !call->has_target || !scope)
        return;
    const struct jvm_blob *const callee =
        jvm_code_cache_find(marking->cache, marking->jvm, blob->code + (uint64_t)call->target);
    if (callee && (callee->kind == BLOB_TRAP ||
                   (callee->kind == BLOB_OTHER && !strstr(callee->name, "resolve"))))
        vector_push(&blob->marks, (struct jvm_mark){offset, scope});
}

static int compare_marks(const void *a, const void *b)
{
    const struct jvm_mark *const first = a;
    const struct jvm_mark *const second = b;
    return COMPARE(first->offset, second->offset) ?: COMPARE(first->scope, second->scope);
}

static void find_marks(const struct marking *marking)
{
    struct jvm_blob *const blob = marking->blob;
    vector_for_each (record, &blob->records) {
        const struct code_transfer *const call = jvm_call_before(marking->outline, record->offset);
        vector_push(&blob->marks,
                    (struct jvm_mark){call ? call->start : record->offset, record->scope});
    }
    vector_for_each (transfer, &marking->outline->transfers)
        if (transfer->kind == TRANSFER_BRANCH)
            mark_check(marking, transfer->start, (uint64_t)transfer->target);
    /* A count, then pairs of an instruction that may fault and the place to go on from. */
    struct cursor checks = cursor_over(blob->null_checks.items, blob->null_checks.count);
    for (uint32_t left = cursor_u32(&checks); left && checks.left >= 8; left--) {
        const uint32_t offset = cursor_u32(&checks);
        mark_check(marking, offset, cursor_u32(&checks));
    }
    vector_sort(&blob->marks, compare_marks);
}

static size_t marks_before(const struct jvm_blob *blob, uint32_t offset)
{
    size_t low = 0;
    for (size_t high = blob->marks.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (blob->marks.items[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct jvm_mark *first_mark_from(const struct jvm_blob *blob, uint32_t offset)
{
    const size_t index = marks_before(blob, offset);
    return index < blob->marks.count ? &blob->marks.items[index] : NULL;
}

static const struct jvm_mark *last_mark_before(const struct jvm_blob *blob, uint32_t offset)
{
    const size_t index = marks_before(blob, offset);
    return index ? &blob->marks.items[index - 1] : NULL;
}

/* Goes straight on, and round any loop that holds the instruction and a mark. */
static const struct jvm_mark *next_mark(const struct marking *marking, uint32_t offset,
                                        bool *is_in_bare_loop)
{
    const struct code_outline *const outline = marking->outline;
    uint32_t at = offset;
    for (size_t i = 0; i < MOST_TRANSFERS_FOLLOWED; i++) {
        const struct jvm_mark *const mark = first_mark_from(marking->blob, at);
        const size_t index = code_outline_next_transfer(outline, at);
        if (index == outline->transfers.count)
            return NULL;
        const struct code_transfer *const transfer = &outline->transfers.items[index];
        if (mark && mark->offset <= transfer->start)
            return mark;
        const uint64_t target = (uint64_t)transfer->target;
        if (transfer->kind == TRANSFER_END ||
            (transfer->kind == TRANSFER_JUMP && target >= marking->blob->stubs))
            return NULL;
        if (transfer->kind != TRANSFER_CALL && target <= offset && offset <= transfer->start) {
            const struct jvm_mark *const first = first_mark_from(marking->blob, (uint32_t)target);
            if (first && first->offset < offset && transfer->kind == TRANSFER_BRANCH)
                return first;
            *is_in_bare_loop |= !first || first->offset > transfer->start;
        }
        at =
            transfer->kind == TRANSFER_JUMP ? (uint32_t)target : transfer->start + transfer->length;
    }
    return NULL;
}

static const struct jvm_mark *previous_mark(const struct marking *marking, uint32_t offset)
{
    const struct jvm_blob *const blob = marking->blob;
    const struct jvm_mark *const above = last_mark_before(blob, offset);
    /* The code from `start` on runs into the instruction. */
    uint32_t start = above ? above->offset + 1 : 0;
    bool is_cut_off = false;
    vector_for_each (transfer, &marking->outline->transfers) {
        if (transfer->start >= start && transfer->start + transfer->length <= offset &&
            (transfer->kind == TRANSFER_JUMP || transfer->kind == TRANSFER_END)) {
            start = transfer->start + transfer->length;
            is_cut_off = true;
        }
    }
    /* The end of a loop leads there far more often than what lies before the loop. */
    const struct jvm_mark *source = NULL;
    vector_for_each (transfer, &marking->outline->transfers) {
        if (transfer->kind > TRANSFER_JUMP || transfer->target < start || transfer->target > offset)
            continue;
        const struct jvm_mark *const mark = last_mark_before(blob, transfer->start + 1);
        if (transfer->start >= offset && mark && mark->offset >= offset)
            return mark;
        if (transfer->start < start)
            source = mark;
    }
    return is_cut_off ? source : above;
}

struct jvm_bracket jvm_marks_around(struct jvm_code_cache *cache, struct jvm *jvm,
                                    struct jvm_blob *blob, uint32_t offset)
{
    const struct marking marking = {cache, jvm, blob, jvm_routine_outline(jvm, blob, &blob->whole)};
    if (!blob->has_marks)
        find_marks(&marking);
    blob->has_marks = true;
    bool is_bare = false;
    const struct jvm_mark *const after = next_mark(&marking, offset, &is_bare);
    if (after && !is_bare && after->offset - offset <= BYTES_OF_A_MARK)
        return (struct jvm_bracket){after->scope, after->scope};
    const struct jvm_mark *const before = previous_mark(&marking, offset);
    return (struct jvm_bracket){before ? before->scope : 0, after ? after->scope : 0, is_bare};
}
