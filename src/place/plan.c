/* Cuts each object into ranges, one memory to a range.
 *
 * Most pages of a large array get one sample or none, so a page's own samples say little: a stray
 * one from the thread that filled the array would claim it. The cuts are therefore chosen for the
 * whole object, to make the most accesses local less a price for each cut (Viterbi's method). */
#include "place/placement.h"

#include "image/range_index.h"
#include "profile/memory_view.h"

enum { SMALLEST_PAGE = 4096, PRICE_OF_A_CUT = 2 /* accesses */ };

/* A range as one way of cutting has it, and a link to the range before it. */
struct piece {
    uint64_t start, memory;
    uint64_t previous_end;
    size_t previous; /* 0 for none */
};

/* The best cutting so far that ends on some memory. */
struct cutting {
    int64_t score;
    size_t last_piece;
};

struct cutter {
    uint64_t unit, threads_per_memory;
    VECTOR(struct piece) pieces; /* the first holds only the object's start */
    VECTOR(struct cutting) cuttings;
    struct map by_memory; /* -> 1 + an index of `cuttings` */
    struct cutting best;
    uint64_t end; /* of the units so far */
};

/* Takes the rows of one unit. */
static void add_unit(struct cutter *cutter, const struct memory_row *rows, size_t count)
{
    const uint64_t start = rows->address - rows->address % cutter->unit;
    const struct cutting before = cutter->best;
    const int64_t after_cut = before.last_piece ? before.score - PRICE_OF_A_CUT : 0;
    for (const struct memory_row *row = rows; row < rows + count; row++) {
        const uint64_t memory = row->thread / cutter->threads_per_memory;
        struct map_entry *const entry = map_insert(&cutter->by_memory, memory);
        if (!entry->value) {
            /* It may have had everything so far, with no access to show for it. */
            vector_push(&cutter->pieces, {cutter->pieces.items[0].start, memory});
            vector_push(&cutter->cuttings, {0, cutter->pieces.count - 1});
            entry->value = cutter->cuttings.count;
        }
        struct cutting *const cutting = &cutter->cuttings.items[entry->value - 1];
        if (cutting->score < after_cut) {
            vector_push(&cutter->pieces, {start, memory, cutter->end, before.last_piece});
            *cutting = (struct cutting){after_cut, cutter->pieces.count - 1};
        }
        cutting->score += row->counts.reads + row->counts.writes;
        if (cutting->score > cutter->best.score || !cutter->best.last_piece)
            cutter->best = *cutting;
    }
    cutter->end = start + cutter->unit;
}

/* Takes units for as long as they start with the same object. Returns the number of rows taken. */
static size_t cut_object(struct cutter cutter, const struct memory_row *rows, size_t count,
                         struct placement *out)
{
    vector_push(&cutter.pieces, {rows->address - rows->address % cutter.unit});
    size_t end = 0;
    for (size_t first = 0; first < count && rows[first].object == rows->object; first = end) {
        while (end < count && rows[end].address / cutter.unit == rows[first].address / cutter.unit)
            end++;
        add_unit(&cutter, rows + first, end - first);
    }
    for (size_t id = cutter.best.last_piece; id; id = cutter.pieces.items[id].previous) {
        const struct piece *const piece = &cutter.pieces.items[id];
        vector_push(&out->ranges, {piece->start, cutter.end, piece->memory, 0, rows->object});
        cutter.end = piece->previous_end;
    }
    vector_deinit(&cutter.pieces);
    vector_deinit(&cutter.cuttings);
    map_deinit(&cutter.by_memory);
    return end;
}

void placement_plan(const struct profile *profile, uint64_t threads_per_memory,
                    struct placement *out)
{
    CLEANUP(memory_view_deinit) struct memory_view view;
    memory_view_init(&view, profile);
    *out = (struct placement){.thread_count =
                                  MAX(1, profile_property_number(profile, PROPERTY_THREAD_COUNT))};
    out->memory_count = (out->thread_count - 1) / threads_per_memory + 1;
    for (uint64_t thread = 0; thread < out->thread_count; thread++)
        vector_push(&out->threads, {thread, thread / threads_per_memory});

    const struct cutter cutter = {MAX(view.bucket_size, SMALLEST_PAGE), threads_per_memory};
    for (size_t done = 0; done < view.rows.count;)
        done += cut_object(cutter, view.rows.items + done, view.rows.count - done, out);
    vector_sort_by_address(&out->ranges);
}
