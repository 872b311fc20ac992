/* Follows every path through the code once. */
#include "arch/interface/definitions.h"
#include "arch/shared/outline_path.h"

#include <string.h>

static const uint8_t PADDING[INSTRUCTION_ALIGNMENT] = {0};

struct fork {
    uint32_t at;
    struct outline_path *path; /* owned */
};

struct builder {
    const struct outline_request *request;
    struct code_outline *outline;
    bool *is_seen; /* for each byte */
    /* A call may never return, so what follows it is left to any other path that leads there. */
    VECTOR(struct fork) branches, after_calls;
};

static bool is_new(const struct builder *builder, uint64_t at)
{
    return at < builder->request->size && !builder->is_seen[at];
}

/* Returns whether the path goes straight on. */
static bool take_transfer(struct builder *builder, const struct outline_path *path,
                          const struct outline_step *step)
{
    const struct code_transfer *const transfer = &step->transfer;
    vector_push(&builder->outline->transfers, *transfer);
    if (step->may_resume)
        vector_push(&builder->after_calls,
                    (struct fork){transfer->start + transfer->length, outline_path_copy(path)});
    else if (transfer->kind != TRANSFER_CALL && transfer->has_target &&
             is_new(builder, (uint64_t)transfer->target))
        vector_push(&builder->branches,
                    (struct fork){(uint32_t)transfer->target, outline_path_copy(path)});
    return transfer->kind == TRANSFER_BRANCH;
}

static void note_places(struct code_outline *outline, struct outline_span span, bool is_first)
{
    const struct caller_places *const now = &span.places;
    const struct caller_places *const last = is_first ? NULL : &vector_last(&outline->spans).places;
    if (!last || !same_place(last->sp, now->sp) || !same_place(last->pc, now->pc) ||
        !same_place(last->fp, now->fp) || last->has_frame_pointer != now->has_frame_pointer)
        vector_push(&outline->spans, span);
}

static void follow(struct builder *builder, struct fork fork)
{
    AUTO_FREE struct outline_path *path = fork.path;
    struct outline_step step;
    for (uint32_t at = fork.at; is_new(builder, at); at += step.transfer.length) {
        if (!outline_path_step(path, builder->request, at, &step) ||
            memchr(builder->is_seen + at, true, step.transfer.length))
            return;
        note_places(builder->outline, (struct outline_span){at, step.places}, at == fork.at);
        memset(builder->is_seen + at, true, step.transfer.length);
        if (step.is_transfer && !take_transfer(builder, path, &step))
            return;
    }
}

static void explore(struct builder *builder, uint32_t start, const struct caller_places *places)
{
    follow(builder, (struct fork){start, outline_path_create(places)});
    while (builder->branches.count || builder->after_calls.count)
        follow(builder, builder->branches.count
                            ? builder->branches.items[--builder->branches.count]
                            : builder->after_calls.items[--builder->after_calls.count]);
}

/* Transfers and spans both begin with their start. */
static int compare_starts(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void code_outline_build(const struct outline_request *request, struct code_outline *out)
{
    AUTO_FREE bool *is_seen = memory_zeroed((size_t)request->size + 1, sizeof *is_seen);
    struct builder builder = {request, out, is_seen};
    for (size_t i = 0; i < request->entry_count; i++)
        explore(&builder, request->entries[i].start, &request->entries[i].places);
    for (uint32_t at = 0; request->size - at >= INSTRUCTION_ALIGNMENT; at += INSTRUCTION_ALIGNMENT)
        if (!is_seen[at] && memcmp(request->bytes + at, PADDING, sizeof PADDING) != 0)
            explore(&builder, at, &request->elsewhere);
    vector_deinit(&builder.branches);
    vector_deinit(&builder.after_calls);
    vector_sort(&out->transfers, compare_starts);
    vector_sort(&out->spans, compare_starts);
}

void code_outline_deinit(struct code_outline *outline)
{
    vector_deinit(&outline->transfers);
    vector_deinit(&outline->spans);
}

const struct caller_places *code_outline_places(const struct code_outline *outline, uint32_t offset)
{
    size_t low = 0;
    for (size_t high = outline->spans.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (outline->spans.items[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &outline->spans.items[low - 1].places : NULL;
}

size_t code_outline_next_transfer(const struct code_outline *outline, uint32_t offset)
{
    size_t low = 0;
    for (size_t high = outline->transfers.count; low < high;) {
        const size_t middle = (low + high) / 2;
        const struct code_transfer *const transfer = &outline->transfers.items[middle];
        if (transfer->start + transfer->length <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
